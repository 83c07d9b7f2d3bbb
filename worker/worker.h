#pragma once

#include <atomic>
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
  // Each step holds the loop, which must drain before the worker goes. The sessions of a master whose link is lost are
  // kept for `reclaim_after`, in case it was only cut off.
  Worker(const TaskId& task, EventLoop& loop, Links& links, kernels::FileAccess files,
         std::chrono::milliseconds reclaim_after)
      : device_(ToString(task.cpu())),
        loop_(loop),
        links_(links),
        files_(std::move(files)),
        reclaim_after_(reclaim_after) {}

  // Must be called before the loop drains.
  void Stop();

  // An `internal` session is a master's own, and no client's.
  std::shared_ptr<kernels::SessionScope> NewSession(bool isolated, bool internal);

  // How long it is since the last client's session here ended. Zero while there is one, and before the first.
  std::chrono::steady_clock::duration TimeWithoutClients() const;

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

  using Sessions = absl::flat_hash_map<uint64_t, std::shared_ptr<kernels::SessionScope>>;

  // What the master of another task has registered.
  struct Registered {
    Sessions sessions;
    absl::flat_hash_map<uint64_t, std::shared_ptr<Plan>> plans;
    // The sessions of earlier links, until they are resumed, the timer rings or the master proves to have restarted.
    Sessions unclaimed;
    EventLoop::Timer reclaim_timer;
    uint64_t incarnation = 0;
  };
  struct Clients {
    std::atomic<int> sessions = 0;
    std::atomic<Clock::time_point> last_left;
  };
  struct Running {
    std::shared_ptr<Executor> executor;
    const Peer* master;  // Null for the task's own.
  };
  // What has come for a step that has not started.
  struct Early {
    bool swept = false;
    std::vector<Token> tokens;
    Status error;
  };

  void Register(Peer& master, link::Register& request);
  void SetAsideLocked(Peer& master);
  void StartRegistered(Peer& master, const link::Start& request);
  void StartFor(const Peer* master, StepId step, std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets);
  void Forget(StepId step, bool failed);
  // Null if the step has failed.
  Early* EarlyLocked(StepId step);
  void SetSweepLocked();

  const std::string device_;
  EventLoop& loop_;
  Links& links_;
  const kernels::FileAccess files_;
  const std::chrono::milliseconds reclaim_after_;
  const std::shared_ptr<Clients> clients_ = std::make_shared<Clients>();
  const std::shared_ptr<kernels::ResourceStore> shared_resources_ = std::make_shared<kernels::ResourceStore>();

  std::mutex mutex_;
  std::map<Peer*, Registered> masters_;
  absl::flat_hash_map<StepId, Running> running_;
  absl::flat_hash_map<StepId, Early> early_;
  EventLoop::Timer sweep_timer_;
  bool stopped_ = false;
  RecentIds failed_;  // Only a step that failed leaves tokens on their way.
};

}  // namespace graphmill::worker
