#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/cluster_spec.h"
#include "protos/link.pb.h"
#include "protos/step_stats.pb.h"

namespace graphmill::master {

// The traces of one step's tasks, as they made them. They become one StepStats, on the master's clock, on demand.
class StepTrace {
 public:
  struct Share {
    TaskId task;
    link::Trace trace;
    // By the master's clock: before the task was told to start, and after it had finished.
    int64_t launched = 0;
    int64_t reported = 0;
  };

  // Refuses a trace that refers to what it does not hold.
  static Status Check(const link::Trace& trace);

  StepTrace() = default;
  // The master's own comes first.
  explicit StepTrace(std::vector<Share> shares) : shares_(std::move(shares)) {}

  // Whether the step was not traced.
  bool empty() const { return shares_.empty(); }

  // The bytes of a tensorflow.StepStats, which take a small part of the time that the message does.
  std::string Serialize() const;
  tensorflow::StepStats ToProto() const;

 private:
  std::vector<Share> shares_;
};

}  // namespace graphmill::master
