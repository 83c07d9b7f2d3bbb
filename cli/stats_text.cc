#include <algorithm>
#include <array>
#include <functional>

#include <absl/strings/str_format.h>

#include "cli/placement_text.h"
#include "cli/stats.h"
#include "cli/units.h"

namespace graphmill::cli {
namespace {

constexpr size_t kMostRows = 10;

std::string Percent(int64_t part, int64_t whole) {
  return absl::StrFormat("%.0f%%", whole == 0 ? 0 : 100.0 * part / whole);
}
std::string Count(int64_t count, const char* noun) { return Cat(count, " ", noun, count == 1 ? "" : "s"); }

// Numbers in aligned columns, and then a name, which may be of any length.
class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(Row heading) : rows_{std::move(heading)} {}

  void Add(Row row) { rows_.push_back(std::move(row)); }

  // Nothing for a table without rows. `total` counts those that were not added too.
  std::string Text(size_t total) const {
    if (total == 0) return "";
    std::vector<int> widths(rows_[0].size() - 1);
    for (const Row& row : rows_) {
      for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
    }
    std::string text = "\n";
    for (const Row& row : rows_) {
      for (size_t i = 0; i < widths.size(); ++i) absl::StrAppendFormat(&text, "  %*s", widths[i], row[i]);
      text += Cat("  ", Escaped(row.back()), "\n");
    }
    return total < rows_.size() ? text : Cat(text, "  and ", total - rows_.size() + 1, " more\n");
  }

 private:
  std::vector<Row> rows_;
};

template <class T>
std::span<const T> FirstRows(const std::vector<T>& all) {
  return std::span(all).first(std::min(all.size(), kMostRows));
}

std::string Headline(const Report& report) {
  const Trace& trace = report.trace;
  std::string text = Cat("The step took ", Time(trace.duration()), ": ", Count(trace.runs().size(), "run"), " of ",
                         Count(trace.nodes().size(), "node"), " on ", Count(trace.devices().size(), "device"), ", and ",
                         Count(trace.transfers().size(), "transfer"), ".\n");
  for (const Trace::Device& device : trace.devices()) {
    if (device.runs_left_out == 0) continue;
    text += Cat("The trace reached its bound: ", device.runs_left_out, " later runs on ", Escaped(device.name),
                " are left out of all figures.\n");
  }
  return text;
}

std::string Describe(const Trace& trace, const CriticalPath::Stage& stage) {
  if (!stage.is_transfer) {
    const Trace::Node& node = trace.nodes()[stage.index];
    return Cat(node.name, " (", node.op, ") on ", trace.devices()[node.device].task);
  }
  const Trace::Edge& edge = trace.edges()[stage.index];
  return Cat(edge.tensor, " (", Size(stage.events.bytes), ") from ", trace.devices()[edge.from].task, " to ",
             trace.devices()[edge.to].task);
}

// The longest stages, in the order of the path.
std::string PathText(const Report& report) {
  const CriticalPath& path = report.path;
  const auto length = [](const CriticalPath::Stage* stage) { return stage->events.time + stage->waited; };
  std::vector<const CriticalPath::Stage*> stages(path.stages.size());
  std::ranges::transform(path.stages, stages.begin(), [](const auto& stage) { return &stage; });
  std::ranges::stable_sort(stages, std::greater(), length);
  stages.resize(FirstRows(stages).size());
  std::ranges::sort(stages);

  Table table({"Share", "Time", "Waited", "Times", "Node or transfer"});
  for (const CriticalPath::Stage* stage : stages) {
    table.Add({Percent(length(stage), report.trace.duration()), Time(stage->events.time), Time(stage->waited),
               Cat(stage->events.count), Describe(report.trace, *stage)});
  }
  return Cat("\nCritical path: ", Time(path.computing), " computing, ", Time(path.transferring), " transferring, ",
             Time(path.waiting), " waiting", table.Text(path.stages.size()));
}

std::string DevicesText(const Report& report) {
  Table table({"Share", "Busy", "Idle", "Peak memory", "Runs", "Device"});
  for (size_t index = 0; const TraceSummary::Device& use : report.summary.devices) {
    const Trace::Device& device = report.trace.devices()[index++];
    table.Add({Percent(use.busy, report.trace.duration()), Time(use.busy), Time(use.idle),
               device.peak_bytes == 0 ? "-" : Size(device.peak_bytes), Cat(use.runs), Cat(device.name)});
  }
  return table.Text(report.summary.devices.size());
}

std::string GroupsText(const std::vector<TraceSummary::Group>& groups, const char* kind, int64_t total_time) {
  Table table({"Share", "Time", "Runs", kind});
  for (const auto& [name, runs] : FirstRows(groups)) {
    table.Add({Percent(runs.time, total_time), Time(runs.time), Cat(runs.count), name.empty() ? "(none)" : Cat(name)});
  }
  return table.Text(groups.size());
}

std::string FlowsText(const std::vector<TraceSummary::Flow>& flows) {
  Table table({"Bytes", "Time", "Transfers", "Tasks"});
  for (const auto& [from, to, transfers] : FirstRows(flows)) {
    table.Add({Size(transfers.bytes), Time(transfers.time), Cat(transfers.count), Cat(from, " to ", to)});
  }
  return table.Text(flows.size());
}

}  // namespace

std::string StatsText(const Report& report) {
  const TraceSummary& summary = report.summary;
  Tally all_runs;
  for (const TraceSummary::Group& op : summary.ops) all_runs += op.runs;
  return Cat(Headline(report), PathText(report), DevicesText(report), FlowsText(summary.flows),
             GroupsText(summary.ops, "Op", all_runs.time), GroupsText(summary.scopes, "Name scope", all_runs.time),
             PlacementText(report.trace, summary));
}

}  // namespace graphmill::cli
