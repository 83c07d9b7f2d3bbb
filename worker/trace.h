#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "common/allocator.h"
#include "compiler/graph.h"
#include "kernels/gpu/gpu.h"
#include "protos/link.pb.h"
#include "worker/token.h"

namespace graphmill::worker {

// The bytes of a tensor's numbers or strings. A list counts only if `with_items`: going through it at each of its
// writes would take quadratic time.
int64_t ContentBytes(const Tensor& tensor, bool with_items);

// What ran in one step on one task, and what it received. Most runs of a node differ from the one before only in
// their times, so the rest is kept, and later put into words, once. Not thread-safe.
class Trace {
 public:
  // Past this, runs are only counted, so that a long loop cannot fill memory.
  static constexpr int kMaxRuns = 1'000'000;

  static constexpr char kAllocatorName[] = "cpu";

  // Nanoseconds since the Unix epoch.
  static int64_t Now();

  Trace() { proto_.set_began(Now()); }

  // Says that the next run to be recorded is a kernel of `gpu`. Its times will be those of the commands that it adds.
  void StartOn(kernels::Gpu& gpu);

  // Notes a run that ends now.
  void Record(const compiler::Node& node, int64_t start, std::span<const Tensor> outputs);

  // Notes the live token that a _Recv has got.
  void RecordTransfer(const compiler::Node& receive, const Token& token);

  // `graph` holds the nodes that were recorded.
  link::Trace Finish(const compiler::Graph& graph) &&;

 private:
  struct Output {
    friend bool operator==(const Output&, const Output&) = default;

    int port;
    DType dtype;
    Shape shape;
    int64_t bytes;
  };
  // All of a run but its times.
  struct Kind {
    const compiler::Node* node;
    uint32_t thread;
    absl::InlinedVector<Output, 1> outputs;
  };

  struct GpuRun {
    kernels::Gpu* gpu;
    int run;
    std::unique_ptr<kernels::Driver::Mark> start, end;
  };

  bool HasRoom();
  void TimeGpuRuns();
  // Takes the run's outputs from `outputs_`.
  void Add(const compiler::Node& node, int64_t start, int64_t end);

  link::Trace proto_;
  std::deque<Kind> kinds_;
  absl::flat_hash_map<const compiler::Node*, int> latest_kinds_;
  absl::InlinedVector<Output, 1> outputs_;
  std::vector<GpuRun> gpu_runs_;  // Those that have only the host's times so far.
  PeakMeter memory_;
};

}  // namespace graphmill::worker
