#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/recent_ids.h"
#include "compiler/source_graph.h"
#include "master/partial_run.h"
#include "master/placer.h"
#include "protos/master.pb.h"

namespace graphmill::master {

// The tasks that match one of `filters`, or all if there is none, in the cluster's order.
StatusOr<std::vector<TaskId>> FilterTasks(const ClusterSpec& cluster,
                                          const google::protobuf::RepeatedPtrField<std::string>& filters);

// One client's graph, and the steps that have been compiled from it. Thread-safe.
class Session {
 public:
  static constexpr int64_t kNoVersion = -1;  // Of the graph before its first extension.

  struct Callable {
    std::shared_ptr<StepPlan> plan;
    tensorflow::RunOptions options;
  };

  // Refuses, by name, a setting that would change the meaning of the graph and is not supported. Only the master's own
  // sessions allow internal ops.
  static StatusOr<std::shared_ptr<Session>> Open(Home& home, const tensorflow::ConfigProto& config,
                                                 bool allow_internal_ops = false);

  // Use Open().
  Session(Home& home, const tensorflow::ConfigProto& config, std::vector<TaskId> tasks, bool allow_internal_ops);

  uint64_t id() const { return footprint_->id(); }
  const std::shared_ptr<kernels::SessionScope>& local_scope() const { return footprint_->local(); }
  // Those that it may use, starting with the master's own.
  const std::vector<TaskId>& tasks() const { return placer_.tasks(); }
  std::chrono::milliseconds default_timeout() const { return default_timeout_; }

  // Gives the graph's new version, which starts at 0. Fails, and changes nothing, unless it has `version` now.
  StatusOr<int64_t> Extend(tensorflow::GraphDef extension, int64_t version);

  // Compiles the step, unless that was done lately.
  StatusOr<std::shared_ptr<StepPlan>> Plan(const compiler::StepSignature& signature);

  struct StepOptions {
    bool traced = false;
    std::chrono::milliseconds timeout{0};  // Zero for the session's default.
  };

  // Runs a whole step, and calls back with all its fetches or its error. It fails if the session closes first, or if
  // `abandoned`, which must last until the callback, is cancelled.
  void Run(std::shared_ptr<StepPlan> plan, std::vector<Tensor> feeds, StepOptions options,
           kernels::Cancellation& abandoned, Step::Callback callback) const;

  StatusOr<int64_t> AddCallable(const compiler::StepSignature& signature, const tensorflow::RunOptions& options);
  StatusOr<std::shared_ptr<const Callable>> FindCallable(int64_t handle) const;
  Status RemoveCallable(int64_t handle);

  // Starts the step at once, and gives its handle.
  StatusOr<std::string> AddPartialRun(const compiler::StepSignature& signature);
  StatusOr<std::shared_ptr<PartialRun>> FindPartialRun(const std::string& handle) const;
  void RemovePartialRun(const std::string& handle);

  // A client may send a call again that it thinks was lost. Fails if this one has come before; 0 is no id.
  Status AdmitOnce(int64_t request_id);

  void Close(const Status& why) { closed_->Cancel(why); }

 private:
  static constexpr int64_t kMaxNodes = 10'000'000;
  static constexpr size_t kMaxCachedPlans = 256;

  struct Cached {
    std::shared_ptr<StepPlan> plan;
    uint64_t last_use;
  };

  std::shared_ptr<StepPlan> FindCached(const compiler::StepSignature& signature);
  StatusOr<std::shared_ptr<StepPlan>> CompileLocked(const compiler::StepSignature& signature, compiler::Graph graph);

  Home& home_;
  const bool log_placement_;
  const std::chrono::milliseconds default_timeout_;
  const std::shared_ptr<Footprint> footprint_;
  const std::shared_ptr<kernels::Cancellation> closed_ = std::make_shared<kernels::Cancellation>();

  // Held for long, and so never on the way of a step that is compiled already.
  std::mutex graph_mutex_;
  compiler::SourceGraph graph_;
  Placer placer_;
  int64_t version_ = kNoVersion;

  mutable std::mutex mutex_;
  std::map<compiler::StepSignature, Cached> plans_;
  uint64_t uses_ = 0;
  std::map<int64_t, std::shared_ptr<const Callable>> callables_;
  std::map<std::string, std::shared_ptr<PartialRun>> partial_runs_;
  int64_t next_handle_ = 0;
  RecentIds requests_;
};

}  // namespace graphmill::master
