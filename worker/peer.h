#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/cluster_spec.h"
#include "worker/shared_memory.h"
#include "worker/stream.h"

namespace graphmill::worker {

class Peer;

// What is known of a task while a link to it is up.
struct Contact {
  int64_t epoch = 0;  // Counts the links to it. The plans that a master has registered with a task last for one.
  uint64_t incarnation = 0;
  int64_t memory_limit = 0;
  int gpus = 0;
};

// The bytes of all messages but greetings, over all the links that there have been to a task.
struct Traffic {
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
};

// Hears from other tasks. Calls about one peer's messages come in order, with no lock held, and must be quick.
class PeerListener {
 public:
  virtual void OnMessage(Peer& peer, link::Message& message, StatusOr<Tensor> value) = 0;
  // The link broke, or could not be made. Messages to and from the peer may be lost.
  virtual void OnLost(Peer& peer, const Status& why) = 0;

 protected:
  ~PeerListener() = default;
};

// Another task, and the link to it. Whoever first needs the link dials, and both ends use it. If both dial at once,
// each keeps to the streams that opened first, so that its own messages stay in order. A link over which
// nothing comes for the shorter of its two tasks' heartbeat timeouts is lost. Thread-safe.
class Peer final : private Stream::Listener {
 public:
  struct Self {
    TaskId task;
    uint64_t incarnation;
    EventLoop& loop;
    PeerListener& listener;
    Dialler dialler;
    std::chrono::milliseconds heartbeat_timeout;
    bool shares_memory = false;
  };

  // Without an address, the task can be reached only once it has dialled.
  Peer(const Self& self, TaskId task, std::optional<std::string> address)
      : self_(self), task_(std::move(task)), address_(std::move(address)) {}

  const TaskId& task() const { return task_; }

  // As of the latest link.
  Contact contact() {
    const std::lock_guard lock(mutex_);
    return contact_;
  }

  Traffic traffic() {
    const std::lock_guard lock(mutex_);
    return traffic_;
  }

  // Calls back once the link is up, maybe at once. Waits for a task that has never answered, since tasks start in any
  // order, but fails for one that has gone, is stopping or refuses. The wait ends silently if `asker` does.
  using Callback = absl::AnyInvocable<void(StatusOr<Contact>) &&>;
  void WhenUp(std::weak_ptr<void> asker, Callback callback);

  // Does nothing while the link is down: such messages are about state that went with it.
  void Send(const link::Message& message);

  // Dials if need be. If that fails, the listener hears of it.
  void Send(StepId step, const Token& token);

  // Takes over a stream that the task has dialled, whose first message was `hello`.
  void Adopt(Stream& stream, const link::Hello& hello);

  // As those of Links.
  void Leave();
  bool MayLeave();

  // Ends the link for good.
  void Close();

 private:
  enum Lane { kSmall, kBulk };
  struct Waiter {
    std::weak_ptr<void> asker;
    Callback callback;
  };
  // What ends with a link.
  struct Link {
    std::vector<std::shared_ptr<Stream>> streams;
    std::array<Stream*, 2> writers{};  // By lane. The link is up when the small lane has one.
    std::vector<Parcel> unsent;
    std::vector<Waiter> waiters;
    EventLoop::Timer timer;                // For the next pulse or, while there are no streams, the next try.
    std::optional<link::Hello> greeting;   // The task's first.
    std::shared_ptr<SharedOutbox> outbox;  // In use once the task has mapped it.
    std::shared_ptr<SharedInbox> inbox;
    bool offered_memory = false;
    bool task_has_mapped = false;
    bool task_is_leaving = false;
    bool said_farewell = false;
  };

  void OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) override;
  void OnClosed(Stream& stream, const Status& why) override;

  bool SendShared(StepId step, const Token& token);
  void OfferMemoryLocked();
  void MapLocked(const link::SharedMemory& offer);
  void SayLocked(const link::Message& message);

  Parcel HelloLocked(bool bulk) const;
  Status CheckHello(const link::Hello& hello) const;
  Status DialLocked();
  void Redial();
  void Attach(Stream& stream, const link::Hello& hello);
  void SayLeavingLocked();
  std::chrono::milliseconds TimeoutLocked() const;
  void SetPulseLocked();
  void Pulse();
  // Drops the link. If `why` is NOT_FOUND, nobody answered, and steps that wait for the task to start go on waiting.
  void Lose(std::unique_lock<std::mutex> lock, const Status& why);
  Status Unreachable(const Status& why) const;
  bool OwnsLocked(const Stream& stream) const;

  const Self& self_;
  const TaskId task_;
  const std::optional<std::string> address_;

  std::mutex mutex_;
  Link link_;
  Contact contact_;
  Traffic traffic_;
  bool ever_up_ = false;
  int tries_ = 0;  // To reach it for the first time.
  bool leaving_ = false;
  bool closed_ = false;
};

inline TaskId FromProto(const link::Task& proto) { return {proto.job(), proto.index()}; }

inline void ToProto(const TaskId& task, link::Task& proto) {
  proto.set_job(task.job);
  proto.set_index(task.index);
}

}  // namespace graphmill::worker
