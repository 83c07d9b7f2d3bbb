#pragma once

#include <chrono>
#include <future>
#include <memory>

#include <absl/functional/any_invocable.h>
#include <grpcpp/completion_queue.h>

#include "common/thread_pool.h"

namespace grpc {
class Alarm;
}  // namespace grpc

namespace graphmill::worker {

// Polls a task's one gRPC completion queue. The thread that polls also handles each event, in a Turn, and another
// takes over the polling only if that turns out to be slow. Thread-safe.
class EventLoop {
 public:
  explicit EventLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue);

  // Must be called before destruction. Waits for every tag to come back and every hold to be dropped, so cancel the
  // work behind them first.
  void Drain();

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // A tag for one gRPC operation. `handler` gets whether the operation succeeded.
  void* Tag(absl::AnyInvocable<void(bool ok) &&> handler);
  // For a tag that gRPC will not give back.
  static void Discard(void* tag);

  // Runs `job` after `delay`, unless the timer is dropped first.
  using Timer = std::shared_ptr<grpc::Alarm>;
  [[nodiscard]] Timer After(std::chrono::milliseconds delay, Job job);

  // Keeps Drain() waiting, and so the rest of the task alive.
  using Hold = std::shared_ptr<void>;
  Hold hold() const { return hold_.lock(); }

 private:
  struct Event;

  void Poll();
  bool NextEvent(void*& tag, bool& ok);

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Hold own_hold_;
  const std::weak_ptr<void> hold_;
  int64_t events_since_sleep_ = 0;  // Belongs to the thread that polls.
  std::promise<void> stopped_;
  const std::future<void> has_stopped_ = stopped_.get_future();
};

}  // namespace graphmill::worker
