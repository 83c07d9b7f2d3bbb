#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "client/trace.h"

// Where the time of a step went. Times are in nanoseconds, and views point into the trace.
namespace graphmill {

// The sum of some runs, or of some transfers.
struct Tally {
  Tally& operator+=(const Tally& other) {
    count += other.count;
    time += other.time;
    bytes += other.bytes;
    return *this;
  }

  int64_t count = 0;
  int64_t time = 0;
  int64_t bytes = 0;
};

struct TraceSummary {
  struct Device {
    std::vector<int> nodes;  // Indices into Trace::nodes(), in the order in which they first ran.
    int64_t runs = 0;
    int64_t busy = 0;  // While at least one node was running.
    int64_t idle = 0;  // The rest of the step.
  };

  struct Group {
    std::string_view name;
    Tally runs;
  };

  // All that one task sent to another.
  struct Flow {
    std::string_view from;
    std::string_view to;
    Tally transfers;
  };

  // Name scopes are told apart down to this depth.
  static constexpr int kMaxScopeDepth = 16;

  // One for each of the trace's.
  std::vector<Device> devices;
  std::vector<Tally> nodes;
  std::vector<Tally> edges;

  // The longest first. A node "a/b/c" counts in the scopes "a" and "a/b", and a node "c" in the scope "".
  std::vector<Group> ops;
  std::vector<Group> scopes;

  std::vector<Flow> flows;  // The most bytes first.
  int64_t runs_left_out = 0;
};

TraceSummary Summarize(const Trace& trace);

// The chain of runs and transfers that decided how long the step took. It ends with the event that ended last. Before
// each event comes the run or transfer of one of its inputs that ended last before it started.
struct CriticalPath {
  struct Event {
    bool is_transfer;
    int index;  // Into Trace::transfers() or Trace::runs().
  };

  // All the events of one node or edge on the path, which in a loop are many.
  struct Stage {
    bool is_transfer;
    int index;              // Into Trace::edges() or Trace::nodes().
    std::string_view name;  // Of the tensor or the node.
    Tally events;
    int64_t waited = 0;  // With its inputs ready, before it started.
  };

  std::vector<Event> events;  // From first to last.
  std::vector<Stage> stages;  // In the order in which the path reaches them.

  // These add up to Trace::duration().
  int64_t computing = 0;
  int64_t transferring = 0;
  int64_t waiting = 0;
};

CriticalPath FindCriticalPath(const Trace& trace);

}  // namespace graphmill
