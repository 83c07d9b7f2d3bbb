#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "master/step_plan.h"
#include "master/step_trace.h"

namespace graphmill::master {

// Drives one run of a plan on all its tasks. The first error wins: it cancels the other tasks, and is what everybody
// who waits is told. Thread-safe. Callbacks run with no lock held, on any thread.
class Step : public std::enable_shared_from_this<Step> {
 public:
  struct Results {
    std::vector<Tensor> fetched;
    StepTrace trace;
  };
  using Callback = absl::AnyInvocable<void(StatusOr<Results>) &&>;

  static constexpr size_t kMaxInFlight = 10'000;  // For each master.

  Step(Home& home, std::shared_ptr<StepPlan> plan, bool traced);

  const StepPlan& plan() const { return *plan_; }
  worker::StepId id() const { return id_; }
  Clock::time_point started() const { return started_; }

  // What the master itself knows. The shares are its own and then those of the plan's peers, and are SILENT if only
  // their tasks can say more.
  report::Step Describe();

  // Starts the step on every task, once all of them answer. It fails if `session_closed` is cancelled first.
  void Start(std::shared_ptr<kernels::Cancellation> session_closed);

  // Gives the feed at that position of the signature its value, before or after Start(). One of the wrong type fails
  // the step.
  void Feed(int index, Tensor value);

  // Calls back with the fetches at those positions as soon as they are there or, with `whole_step`, when all tasks have
  // finished. Fails the step if the caller gives up, or if it takes longer than a `timeout` that is not zero.
  void Await(std::vector<int> fetches, bool whole_step, std::chrono::milliseconds timeout,
             kernels::Cancellation& abandoned, Callback callback);

  void Fail(const Status& error);

  // A task has finished its share. `peer` is null for the master's own.
  void OnDone(const worker::Peer* peer, const Status& status, link::Trace* trace);

  // Keeps `token` until the step ends, if it needs `peer`.
  void KeepWhileNeeding(const worker::Peer& peer, const std::shared_ptr<void>& token);

  // The link between the two broke. `other` is null for the master's own task.
  void OnLinkLost(const worker::Peer& one, const worker::Peer* other, const Status& why);

 private:
  enum class Phase : uint8_t { kUnreached, kReached, kRunning, kFinished };
  struct Waiter {
    std::vector<int> fetches;
    bool whole_step;
    worker::EventLoop::Timer timer;
    Callback callback;
  };

  Status CheckMayStart() const;
  void OnReached(int peer, StatusOr<worker::Contact> contact);
  void LaunchLocked();
  void SetOutcomeLocked(const Status& outcome);
  void OnFetched(int index, Tensor value);
  void TimeOut(std::chrono::milliseconds timeout);
  // Ends the step if it is over, and answers those who have waited enough.
  void Settle(std::unique_lock<std::mutex> lock);
  // The position in `phases_`, or -1.
  int PositionOf(const worker::Peer* peer) const;
  const TaskId& TaskAt(size_t position) const;

  Home& home_;
  const std::shared_ptr<StepPlan> plan_;
  const bool traced_;
  const worker::StepId id_;
  const Clock::time_point started_ = Clock::now();

  std::mutex mutex_;
  std::vector<Phase> phases_;  // The master's own task, and then each peer.
  int unreached_;
  int unfinished_;
  bool launched_ = false;
  std::optional<Status> outcome_;
  std::vector<worker::Token> early_feeds_;
  std::vector<Tensor> fetched_;
  std::vector<StepTrace::Share> traces_;  // As `phases_`, if the step is traced.
  std::vector<Waiter> waiters_;
  std::vector<std::shared_ptr<void>> kept_;
  std::shared_ptr<kernels::Cancellation> session_closed_;
  kernels::Cancellation::Ticket ticket_ = 0;
};

}  // namespace graphmill::master
