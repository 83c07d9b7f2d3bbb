#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "compiler/graph.h"

namespace tensorflow {
class DeviceStepStats;
}  // namespace tensorflow

namespace graphmill::worker {

// What ran in one step on one device. Not thread-safe.
class Trace {
 public:
  // Past this, runs are only counted, so that a long loop cannot fill memory.
  static constexpr size_t kMaxRuns = 1'000'000;

  // Nanoseconds since the Unix epoch.
  static int64_t Now();

  // The graph must outlive the trace.
  explicit Trace(const compiler::Graph& graph) : graph_(graph) {}

  // Notes a run that ends now.
  void Record(const compiler::Node& node, int64_t start, std::span<const Tensor> outputs);

  void ToProto(const std::string& device, tensorflow::DeviceStepStats& proto) const;

 private:
  struct Output {
    int port;
    DType dtype;
    Shape shape;
  };
  struct Run {
    const compiler::Node* node;
    int64_t start;
    int64_t end;
    uint32_t thread;
    absl::InlinedVector<Output, 1> outputs;
  };

  const compiler::Graph& graph_;
  std::deque<Run> runs_;
  int64_t left_out_ = 0;
};

}  // namespace graphmill::worker
