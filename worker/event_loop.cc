#include "worker/event_loop.h"

#include <grpcpp/alarm.h>

#include "common/spin.h"
#include "common/turn.h"

namespace graphmill::worker {
namespace {

// The next message, from a task or a busy client, often comes this soon, and waking for it would cost a third more.
constexpr auto kSpin = std::chrono::microseconds(250);
// But not after a long sleep, unless more follows: a heartbeat makes a few events, and then there is nothing again.
constexpr auto kLongSleep = std::chrono::milliseconds(5);
constexpr int kEventsOfAHeartbeat = 3;

}  // namespace

struct EventLoop::Event {
  Hold hold;
  absl::AnyInvocable<void(bool) &&> handler;
};

EventLoop::EventLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : queue_(std::move(queue)),
      own_hold_(queue_.get(), [](grpc::ServerCompletionQueue* idle) { idle->Shutdown(); }),
      hold_(own_hold_) {
  RunOnThread([this] { Poll(); });
}

void EventLoop::Drain() {
  own_hold_ = nullptr;
  has_stopped_.wait();
}

void* EventLoop::Tag(absl::AnyInvocable<void(bool) &&> handler) { return new Event{hold(), std::move(handler)}; }

void EventLoop::Discard(void* tag) { delete static_cast<Event*>(tag); }

EventLoop::Timer EventLoop::After(std::chrono::milliseconds delay, Job job) {
  // gRPC would use an alarm that is destroyed just as it rings, so its tag keeps it.
  const auto alarm = std::make_shared<grpc::Alarm>();
  const gpr_timespec when =
      gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(delay.count(), GPR_TIMESPAN));
  alarm->Set(queue(), when, Tag([alarm, job = std::move(job)](bool rang) mutable {
               if (rang) std::move(job)();
             }));
  return {alarm.get(), [alarm](grpc::Alarm* dropped) { dropped->Cancel(); }};
}

void EventLoop::Poll() {
  for (bool polling = true; polling;) {
    void* tag = nullptr;
    bool ok = false;
    if (!NextEvent(tag, ok)) {
      std::promise<void>(std::move(stopped_)).set_value();
      return;
    }
    const auto handle = [&] { std::move(std::unique_ptr<Event>(static_cast<Event*>(tag))->handler)(ok); };
    const auto hand_over = [&] {
      polling = false;
      RunOnThread([this] { Poll(); });
    };
    Turn::Take(handle, hand_over);
  }
}

bool EventLoop::NextEvent(void*& tag, bool& ok) {
  auto status = grpc::CompletionQueue::TIMEOUT;
  const auto poll = [&] {
    status = queue_->AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
    return status != grpc::CompletionQueue::TIMEOUT;
  };
  if (++events_since_sleep_ > kEventsOfAHeartbeat && SpinBriefly(poll, kSpin)) {
    return status == grpc::CompletionQueue::GOT_EVENT;
  }
  const auto start = std::chrono::steady_clock::now();
  const bool got = queue_->Next(&tag, &ok);
  if (std::chrono::steady_clock::now() - start > kLongSleep) events_since_sleep_ = 0;
  return got;
}

}  // namespace graphmill::worker
