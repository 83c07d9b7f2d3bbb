#include "worker/peer.h"

#include <spdlog/spdlog.h>

#include "common/allocator.h"
#include "kernels/gpu/plugin.h"

namespace graphmill::worker {
namespace {

constexpr uint32_t kProtocolVersion = 3;

// Silence is counted in pulses and not in time, so that a task that was itself held up blames nobody for it.
constexpr int kPulsesPerTimeout = 10;
constexpr int kFatalSilence = kPulsesPerTimeout - 1;
// While the task is heard on another stream, one may stay silent for longer: its next mebibyte may be on a slow way.
constexpr int kFatalSilenceOfOneStream = 6 * kPulsesPerTimeout;

constexpr auto kPausePerTry = std::chrono::milliseconds(10);
constexpr auto kLongestPause = std::chrono::milliseconds(500);

}  // namespace

void Peer::WhenUp(std::weak_ptr<void> asker, Callback callback) {
  std::unique_lock lock(mutex_);
  const Status willing = link_.task_is_leaving ? Unavailable(task_, " is stopping") : DialLocked();
  if (willing.ok() && link_.writers[kSmall] == nullptr) {
    return link_.waiters.push_back({std::move(asker), std::move(callback)});
  }
  const Contact contact = contact_;
  lock.unlock();
  std::move(callback)(willing.ok() ? StatusOr<Contact>(contact) : willing);
}

void Peer::Send(const link::Message& message) {
  Parcel parcel(message);
  const std::lock_guard lock(mutex_);
  if (link_.writers[kSmall] == nullptr) return;
  traffic_.sent_bytes += parcel.bytes();
  link_.writers[kSmall]->Write(std::move(parcel));
}

void Peer::Send(StepId step, const Token& token) {
  if (self_.shares_memory && IsWorthSharing(token.value) && SendShared(step, token)) return;
  Parcel parcel(step, token);
  std::unique_lock lock(mutex_);
  traffic_.sent_bytes += parcel.bytes();
  if (Stream* writer = link_.writers[parcel.bulky() ? kBulk : kSmall]) return writer->Write(std::move(parcel));
  const Status dialling = DialLocked();
  if (dialling.ok()) return link_.unsent.push_back(std::move(parcel));
  lock.unlock();
  self_.listener.OnLost(*this, dialling);
}

bool Peer::SendShared(StepId step, const Token& token) {
  std::unique_lock lock(mutex_);
  if (!link_.offered_memory) OfferMemoryLocked();
  if (!link_.task_has_mapped) return false;
  const std::shared_ptr<SharedOutbox> outbox = link_.outbox;
  lock.unlock();
  const std::optional<uint64_t> offset = outbox->Put(token.value);
  if (!offset) return false;
  Parcel parcel(step, token, offset);
  lock.lock();
  if (link_.outbox != outbox) return false;
  traffic_.sent_bytes += parcel.bytes() + token.value.bytes();
  link_.writers[kSmall]->Write(std::move(parcel));
  return true;
}

void Peer::OfferMemoryLocked() {
  if (link_.writers[kSmall] == nullptr) return;
  link_.offered_memory = true;
  link_.outbox = SharedOutbox::Open();
  if (link_.outbox == nullptr) return;
  link::Message message;
  *message.mutable_shared_memory() = link_.outbox->offer();
  SayLocked(message);
}

void Peer::MapLocked(const link::SharedMemory& offer) {
  link_.inbox = self_.shares_memory ? SharedInbox::Open(offer) : nullptr;
  if (link_.inbox == nullptr) return;
  link::Message message;
  message.mutable_mapped();
  SayLocked(message);
}

void Peer::SayLocked(const link::Message& message) {
  if (link_.writers[kSmall] != nullptr) link_.writers[kSmall]->Write(Parcel(message));
}

Status Peer::DialLocked() {
  if (!link_.streams.empty()) return OkStatus();
  if (closed_) return Unavailable(self_.task, " is stopping");
  if (!address_) return Unreachable(Unavailable("it is not in the cluster spec of ", self_.task));
  for (const bool bulk : {false, true}) {
    Stream& stream = *link_.streams.emplace_back(std::make_shared<Stream>(self_.loop, static_cast<Listener&>(*this)));
    stream.Write(HelloLocked(bulk));
    stream.Dial(*address_, self_.dialler);
  }
  SetPulseLocked();
  return OkStatus();
}

void Peer::Redial() {
  const std::lock_guard lock(mutex_);
  std::erase_if(link_.waiters, [](const Waiter& waiter) { return waiter.asker.expired(); });
  if (!link_.waiters.empty()) DialLocked().IgnoreError();  // It worked before, and Close() leaves no waiters.
}

void Peer::Adopt(Stream& stream, const link::Hello& hello) {
  stream.set_listener(*this);
  const bool fitting = CheckHello(hello).ok();
  std::unique_lock lock(mutex_);
  if (const std::optional<link::Hello>& earlier = link_.greeting; fitting && earlier) {
    const bool restarted = hello.incarnation() != earlier->incarnation();
    if (restarted || hello.epoch() > earlier->epoch()) {
      Lose(std::move(lock), Unavailable(restarted ? "it has restarted" : "it lost touch with this task"));
      lock = std::unique_lock(mutex_);
    }
  }
  if (closed_) return stream.Cancel();
  stream.Write(HelloLocked(hello.bulk()));
  if (!fitting) return;  // The other end sees from our answer what is wrong, and hangs up.
  link_.streams.push_back(stream.shared_from_this());
  lock.unlock();
  Attach(stream, hello);
}

void Peer::OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) {
  std::unique_lock lock(mutex_);
  if (!OwnsLocked(stream)) return;
  if (message.has_hello()) {
    if (const Status fitting = CheckHello(message.hello()); !fitting.ok()) return Lose(std::move(lock), fitting);
    lock.unlock();
    return Attach(stream, message.hello());
  }
  if (message.has_shared_memory()) return MapLocked(message.shared_memory());
  if (message.has_mapped()) {
    link_.task_has_mapped = link_.outbox != nullptr;
    return;
  }
  if (message.token().has_shared()) {
    value =
        link_.inbox != nullptr ? link_.inbox->Take(message.token().shared()) : InvalidArgument("no memory is shared");
    if (value.ok()) traffic_.received_bytes += value->bytes();
  }
  traffic_.received_bytes += stream.message_bytes();
  link_.task_is_leaving |= message.has_leaving();
  link_.said_farewell |= message.has_farewell();
  lock.unlock();
  self_.listener.OnMessage(*this, message, std::move(value));
}

void Peer::OnClosed(Stream& stream, const Status& why) {
  std::unique_lock lock(mutex_);
  if (!OwnsLocked(stream)) return;
  if (absl::IsNotFound(why) && link_.greeting && link_.streams.size() > link_.writers.size()) {
    // We dialled just before the task was there, and it has dialled us since.
    std::erase(link_.streams, stream.shared_from_this());
    return;
  }
  const bool has_left = link_.task_is_leaving;
  Lose(std::move(lock), has_left ? Unavailable("it has stopped") : why);
}

void Peer::Leave() {
  const std::lock_guard lock(mutex_);
  leaving_ = true;
  SayLeavingLocked();
}

void Peer::SayLeavingLocked() {
  link::Message message;
  message.mutable_leaving();
  if (leaving_) SayLocked(message);
}

bool Peer::MayLeave() {
  const std::lock_guard lock(mutex_);
  return link_.writers[kSmall] == nullptr || link_.said_farewell;
}

void Peer::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  Lose(std::move(lock), Unavailable(self_.task, " is stopping"));
}

Parcel Peer::HelloLocked(bool bulk) const {
  link::Message message;
  link::Hello& hello = *message.mutable_hello();
  hello.set_protocol_version(kProtocolVersion);
  ToProto(self_.task, *hello.mutable_from());
  ToProto(task_, *hello.mutable_to());
  hello.set_bulk(bulk);
  hello.set_incarnation(self_.incarnation);
  hello.set_memory_limit(static_cast<int64_t>(MemoryLimit()));
  hello.set_gpus(kernels::CountGpus());
  hello.set_epoch(contact_.epoch);
  hello.set_heartbeat_timeout_ms(self_.heartbeat_timeout.count());
  hello.set_insecure(self_.dialler.insecure);
  return Parcel(message);
}

Status Peer::CheckHello(const link::Hello& hello) const {
  if (hello.protocol_version() != kProtocolVersion) return Unavailable("it runs another version of graphmill");
  // Strangers could otherwise reach a task that was never opened to them, through one that was.
  if (hello.insecure() != self_.dialler.insecure) return Unavailable("only one of the two tasks has --insecure");
  if (FromProto(hello.from()) == task_ && FromProto(hello.to()) == self_.task) return OkStatus();
  return Unavailable("the task there is ", FromProto(hello.from()), ", so the cluster specs disagree");
}

void Peer::Attach(Stream& stream, const link::Hello& hello) {
  std::unique_lock lock(mutex_);
  Stream*& writer = link_.writers[hello.bulk() ? kBulk : kSmall];
  if (writer != nullptr || !OwnsLocked(stream)) return;
  writer = &stream;
  if (!link_.greeting) {
    link_.greeting = hello;
    contact_.incarnation = hello.incarnation();
    contact_.memory_limit = hello.memory_limit();
    contact_.gpus = hello.gpus();
    SetPulseLocked();
  }
  for (Parcel& parcel : std::exchange(link_.unsent, {})) {
    parcel.bulky() == hello.bulk() ? stream.Write(std::move(parcel)) : link_.unsent.push_back(std::move(parcel));
  }
  if (hello.bulk()) return;
  SayLeavingLocked();
  ever_up_ = true;
  auto waiters = std::exchange(link_.waiters, {});
  const Contact contact = contact_;
  lock.unlock();
  for (Waiter& waiter : waiters) std::move(waiter.callback)(contact);
}

std::chrono::milliseconds Peer::TimeoutLocked() const {
  const std::chrono::milliseconds theirs(link_.greeting ? link_.greeting->heartbeat_timeout_ms() : 0);
  return theirs.count() > 0 ? std::min(self_.heartbeat_timeout, theirs) : self_.heartbeat_timeout;
}

void Peer::SetPulseLocked() {
  link_.timer = self_.loop.After(TimeoutLocked() / kPulsesPerTimeout, [this] { Pulse(); });
}

void Peer::Pulse() {
  std::unique_lock lock(mutex_);
  if (link_.streams.empty()) return;
  if (link_.outbox != nullptr) link_.outbox->Trim();
  std::vector<int> silences;
  for (const auto& stream : link_.streams) silences.push_back(stream->Pulse());
  const auto [shortest, longest] = std::ranges::minmax(silences);
  if (shortest < kFatalSilence && longest < kFatalSilenceOfOneStream) return SetPulseLocked();
  const Status why = shortest < kFatalSilence
                         ? Unavailable("one of the connections to it has stopped carrying anything")
                         : NotFound("it has been silent for ", std::chrono::duration<double>(TimeoutLocked()).count(),
                                    " s, so it is frozen, cut off or gone");
  const bool was_up = link_.greeting.has_value();
  Lose(std::move(lock), why);
  if (was_up) spdlog::warn(Cat(Unreachable(why).message()));
}

void Peer::Lose(std::unique_lock<std::mutex> lock, const Status& why) {
  Link lost = std::exchange(link_, {});
  const bool not_yet = absl::IsNotFound(why) && !ever_up_ && !lost.greeting && lost.unsent.empty();
  if (not_yet) {
    link_.waiters = std::exchange(lost.waiters, {});
    link_.timer = self_.loop.After(std::min(++tries_ * kPausePerTry, kLongestPause), [this] { Redial(); });
  } else {
    ++contact_.epoch;
  }
  lock.unlock();

  for (const auto& stream : lost.streams) stream->Cancel();
  if (not_yet) return;
  const Status error = Unreachable(why);
  self_.listener.OnLost(*this, error);
  for (Waiter& waiter : lost.waiters) std::move(waiter.callback)(error);
}

Status Peer::Unreachable(const Status& why) const {
  return Unavailable(task_, address_ ? Cat(" at ", *address_) : "", " is unreachable: ", why.message());
}

bool Peer::OwnsLocked(const Stream& stream) const {
  return std::ranges::any_of(link_.streams, [&](const auto& own) { return own.get() == &stream; });
}

}  // namespace graphmill::worker
