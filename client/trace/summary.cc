#include <algorithm>
#include <functional>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "client/trace/analysis.h"

namespace graphmill {
namespace {

template <class Event>
Tally TallyOf(const Event& event) {
  return {1, event.end - event.start, event.bytes};
}

// Adds up runs by a name.
class Groups {
 public:
  void Add(std::string_view name, const Tally& runs) {
    const auto [entry, is_new] = indices_.try_emplace(name, groups_.size());
    if (is_new) groups_.push_back({name});
    groups_[entry->second].runs += runs;
  }

  std::vector<TraceSummary::Group> LongestFirst() && {
    std::ranges::stable_sort(groups_, std::greater(), [](const TraceSummary::Group& group) { return group.runs.time; });
    return std::move(groups_);
  }

 private:
  absl::flat_hash_map<std::string_view, int> indices_;
  std::vector<TraceSummary::Group> groups_;
};

void AddRuns(const Trace& trace, TraceSummary& summary) {
  summary.devices.resize(trace.devices().size());
  summary.nodes.resize(trace.nodes().size());
  std::vector<int64_t> busy_until(trace.devices().size());
  for (const Trace::Run& run : trace.runs()) {
    const int index = trace.nodes()[run.node].device;
    TraceSummary::Device& device = summary.devices[index];
    if (summary.nodes[run.node].count == 0) device.nodes.push_back(run.node);
    summary.nodes[run.node] += TallyOf(run);
    ++device.runs;
    if (run.end > busy_until[index]) {
      device.busy += run.end - std::max(run.start, busy_until[index]);
      busy_until[index] = run.end;
    }
  }
  for (TraceSummary::Device& device : summary.devices) device.idle = trace.duration() - device.busy;
}

void AddGroups(const Trace& trace, TraceSummary& summary) {
  Groups ops;
  Groups scopes;
  for (int index = 0; index < trace.nodes().size(); ++index) {
    const Trace::Node& node = trace.nodes()[index];
    ops.Add(node.op, summary.nodes[index]);
    size_t slash = node.name.find('/', 1);
    if (slash == std::string_view::npos) scopes.Add("", summary.nodes[index]);
    for (int depth = 0; depth < TraceSummary::kMaxScopeDepth && slash != std::string_view::npos; ++depth) {
      scopes.Add(node.name.substr(0, slash), summary.nodes[index]);
      slash = node.name.find('/', slash + 1);
    }
  }
  summary.ops = std::move(ops).LongestFirst();
  summary.scopes = std::move(scopes).LongestFirst();
}

void AddTransfers(const Trace& trace, TraceSummary& summary) {
  summary.edges.resize(trace.edges().size());
  for (const Trace::Transfer& transfer : trace.transfers()) summary.edges[transfer.edge] += TallyOf(transfer);

  std::map<std::pair<std::string_view, std::string_view>, Tally> flows;
  for (int index = 0; index < trace.edges().size(); ++index) {
    const Trace::Edge& edge = trace.edges()[index];
    flows[{trace.devices()[edge.from].task, trace.devices()[edge.to].task}] += summary.edges[index];
  }
  for (const auto& [tasks, transfers] : flows) summary.flows.push_back({tasks.first, tasks.second, transfers});
  std::ranges::stable_sort(summary.flows, std::greater(),
                           [](const TraceSummary::Flow& flow) { return flow.transfers.bytes; });
}

}  // namespace

TraceSummary Summarize(const Trace& trace) {
  TraceSummary summary;
  AddRuns(trace, summary);
  AddGroups(trace, summary);
  AddTransfers(trace, summary);
  for (const Trace::Device& device : trace.devices()) summary.runs_left_out += device.runs_left_out;
  return summary;
}

}  // namespace graphmill
