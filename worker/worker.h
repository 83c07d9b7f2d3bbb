#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "common/recent_ids.h"
#include "worker/executor.h"
#include "worker/links.h"

namespace graphmill::worker {

// Runs this task's share of steps: for the task's own master through calls, and for the others through messages.
// Thread-safe, and every method is quick.
class Worker {
 public:
  // Each step holds the loop, which must drain before the worker goes.
  Worker(const TaskId& task, EventLoop& loop, Links& links)
      : device_(ToString(task.cpu())), loop_(loop), links_(links) {}

  std::shared_ptr<kernels::SessionScope> NewSession(bool isolated) const;

  // `outlets` needs no `send`.
  void Start(StepId step, std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets) {
    StartFor(nullptr, step, std::move(plan), traced, std::move(outlets));
  }

  // A token may come before its step starts, or after it has failed.
  void Deliver(StepId step, Token token);
  void Abort(StepId step, const Status& reason);

  // Calls `answer` once or twice, as link::Report says.
  void Inspect(const link::Inspect& question, const std::function<void(link::Report)>& answer);

  const kernels::ResourceStore& shared_resources() const { return *shared_resources_; }
  // Those of other tasks' masters.
  std::vector<std::shared_ptr<kernels::SessionScope>> RegisteredSessions();

  // Handles any message but those to a master.
  void OnMessage(Peer& peer, link::Message& message, StatusOr<Tensor> value);
  void OnLost(Peer& peer, const Status& why);

 private:
  using Clock = std::chrono::steady_clock;

  // What the master of another task has registered. It lasts as long as the link.
  struct Registered {
    absl::flat_hash_map<uint64_t, std::shared_ptr<kernels::SessionScope>> sessions;
    absl::flat_hash_map<uint64_t, std::shared_ptr<Plan>> plans;
  };
  struct Running {
    std::shared_ptr<Executor> executor;
    const Peer* master;  // Null for the task's own.
  };
  // What has come for a step that has not started.
  struct Early {
    Clock::time_point since = Clock::now();
    std::vector<Token> tokens;
    Status error;
  };

  void Register(Peer& master, link::Register& request);
  void StartRegistered(Peer& master, const link::Start& request);
  void StartFor(const Peer* master, StepId step, std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets);
  void Forget(StepId step, bool failed);
  // Null if the step has failed.
  Early* EarlyLocked(StepId step);

  const std::string device_;
  EventLoop& loop_;
  Links& links_;
  const std::shared_ptr<kernels::ResourceStore> shared_resources_ = std::make_shared<kernels::ResourceStore>();

  std::mutex mutex_;
  std::map<Peer*, Registered> masters_;
  absl::flat_hash_map<StepId, Running> running_;
  absl::flat_hash_map<StepId, Early> early_;
  Clock::time_point next_sweep_;
  RecentIds failed_;  // Only a step that failed leaves tokens on their way.
};

}  // namespace graphmill::worker
