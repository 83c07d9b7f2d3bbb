#include <algorithm>
#include <numeric>
#include <optional>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/strings/str_split.h>

#include "client/trace/analysis.h"
#include "client/trace/labels.h"
#include "common/text.h"

namespace graphmill {
namespace {

// A run or a transfer. A series is all the events of one node or, numbered after the nodes, of one edge.
struct Event {
  int series;
  int index;
  int64_t start;
  int64_t end;
};

// Walks from the end of a step to its beginning.
class BackwardWalk {
 public:
  explicit BackwardWalk(const Trace& trace)
      : trace_(trace), nodes_(trace.nodes().size()), series_(nodes_ + trace.edges().size()) {
    SortEvents();
    for (int index = 0; index < trace.edges().size(); ++index) {
      received_.try_emplace({trace.edges()[index].to, trace.edges()[index].tensor}, nodes_ + index);
    }
  }

  std::vector<Event> Walk() {
    const auto order = [](const Event& event) { return std::tie(event.end, event.start, event.index); };
    const Event* event = events_.empty() ? nullptr : &*std::ranges::max_element(events_, {}, order);
    std::vector<Event> path;
    for (; event != nullptr; event = Predecessor(*event)) {
      path.push_back(*event);
      // Events that take no time could otherwise lead round a loop for ever.
      std::span<Event>& unvisited = series_[event->series].events;
      unvisited = unvisited.first(event - unvisited.data());
    }
    std::ranges::reverse(path);
    return path;
  }

 private:
  using Inputs = absl::InlinedVector<int, 4>;
  struct Series {
    std::span<Event> events;  // By end.
    std::optional<Inputs> inputs;
  };

  void SortEvents() {
    std::vector<int> next(series_.size());
    for (const Trace::Run& run : trace_.runs()) ++next[run.node];
    for (const Trace::Transfer& transfer : trace_.transfers()) ++next[nodes_ + transfer.edge];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);

    events_.resize(trace_.runs().size() + trace_.transfers().size());
    for (int index = 0; const Trace::Run& run : trace_.runs()) {
      events_[next[run.node]++] = {run.node, index++, run.start, run.end};
    }
    for (int index = 0; const Trace::Transfer& transfer : trace_.transfers()) {
      events_[next[nodes_ + transfer.edge]++] = {nodes_ + transfer.edge, index++, transfer.start, transfer.end};
    }
    for (int index = 0, begin = 0; index < series_.size(); begin = next[index++]) {
      series_[index].events = std::span(events_).subspan(begin, next[index] - begin);
      std::ranges::sort(series_[index].events, {}, [](const Event& event) { return std::tie(event.end, event.index); });
    }
  }

  std::optional<int> FindEdge(int to, std::string_view tensor) const {
    const auto found = received_.find(std::pair(to, tensor));
    return found == received_.end() ? std::nullopt : std::optional(found->second);
  }

  // An input that was fed has no series.
  std::optional<int> FindInput(int device, std::string_view input) const {
    if (const std::optional<int> edge = FindEdge(device, input)) return edge;
    if (const std::optional<int> node = trace_.FindNode(device, client::NodeOfTensor(input))) return node;
    return FindEdge(device, client::WithoutReceiverNumber(client::NodeOfTensor(input)));
  }

  Inputs FindInputs(int series) const {
    if (series >= nodes_) {
      const Trace::Edge& edge = trace_.edges()[series - nodes_];
      const std::optional<int> producer = trace_.FindNode(edge.from, client::NodeOfTensor(edge.tensor));
      return producer ? Inputs{*producer} : Inputs();
    }
    const Trace::Node& node = trace_.nodes()[series];
    Inputs inputs;
    for (const absl::string_view name : absl::StrSplit(ToAbsl(node.inputs), ", ", absl::SkipEmpty())) {
      if (const std::optional<int> input = FindInput(node.device, ToStd(name))) inputs.push_back(*input);
    }
    return inputs;
  }

  // The last event to end by `time`. Failing that, the first may have begun by then, since clocks are not exact.
  const Event* LastBefore(int series, int64_t time) const {
    const std::span<const Event> events = series_[series].events;
    const auto after = std::ranges::upper_bound(events, time, {}, &Event::end);
    if (after != events.begin()) return &*std::prev(after);
    return !events.empty() && events.front().start <= time ? &events.front() : nullptr;
  }

  // TensorFlow hides the control input that holds a constant back in a loop, so the path would end there too soon.
  bool IsDeadEnd(int series) const {
    return series < nodes_ && trace_.nodes()[series].op == "Const" && trace_.nodes()[series].inputs.empty();
  }

  const Event* Predecessor(const Event& event) {
    std::optional<Inputs>& inputs = series_[event.series].inputs;
    if (!inputs) inputs = FindInputs(event.series);
    const auto rank = [&](const Event& input) { return std::tuple(!IsDeadEnd(input.series), input.end, input.start); };
    const Event* best = nullptr;
    for (const int series : *inputs) {
      const Event* candidate = LastBefore(series, event.start);
      if (candidate != nullptr && (best == nullptr || rank(*candidate) > rank(*best))) best = candidate;
    }
    return best;
  }

  const Trace& trace_;
  const int nodes_;
  std::vector<Event> events_;
  std::vector<Series> series_;
  absl::flat_hash_map<std::pair<int, std::string_view>, int> received_;  // Series by receiving device and tensor.
};

}  // namespace

CriticalPath FindCriticalPath(const Trace& trace) {
  const int nodes = trace.nodes().size();
  CriticalPath path;
  std::vector<int> stage_of(nodes + trace.edges().size(), -1);
  int64_t now = 0;
  for (const Event& event : BackwardWalk(trace).Walk()) {
    const bool is_transfer = event.series >= nodes;
    if (stage_of[event.series] < 0) {
      stage_of[event.series] = path.stages.size();
      const int index = is_transfer ? event.series - nodes : event.series;
      path.stages.push_back(
          {is_transfer, index, is_transfer ? trace.edges()[index].tensor : trace.nodes()[index].name});
    }
    // Where two events overlap, the time is the earlier one's.
    const int64_t start = std::max(now, event.start);
    const int64_t end = std::max(now, event.end);
    CriticalPath::Stage& stage = path.stages[stage_of[event.series]];
    stage.events +=
        {1, end - start, is_transfer ? trace.transfers()[event.index].bytes : trace.runs()[event.index].bytes};
    stage.waited += start - now;
    (is_transfer ? path.transferring : path.computing) += end - start;
    path.waiting += start - now;
    path.events.push_back({is_transfer, event.index});
    now = end;
  }
  return path;
}

}  // namespace graphmill
