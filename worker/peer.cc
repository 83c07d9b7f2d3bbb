#include "worker/peer.h"

#include "common/allocator.h"
#include "kernels/gpu/plugin.h"

namespace graphmill::worker {
namespace {

constexpr uint32_t kProtocolVersion = 2;

}  // namespace

void Peer::WhenUp(absl::AnyInvocable<void(StatusOr<Contact>) &&> callback) {
  std::unique_lock lock(mutex_);
  const bool up = writers_[kSmall] != nullptr;
  const Status dialling = up ? OkStatus() : DialLocked(/*patient=*/!ever_up_);
  if (!up && dialling.ok()) return waiters_.push_back(std::move(callback));
  const Contact contact = contact_;
  lock.unlock();
  std::move(callback)(up ? StatusOr<Contact>(contact) : Unavailable(task_, " is unreachable: ", dialling.message()));
}

void Peer::Send(const link::Message& message) {
  Parcel parcel(message);
  const std::lock_guard lock(mutex_);
  if (writers_[kSmall] == nullptr) return;
  traffic_.sent_bytes += parcel.bytes();
  writers_[kSmall]->Write(std::move(parcel));
}

void Peer::Send(StepId step, const Token& token) {
  Parcel parcel(step, token);
  std::unique_lock lock(mutex_);
  traffic_.sent_bytes += parcel.bytes();
  if (Stream* writer = writers_[parcel.bulky() ? kBulk : kSmall]) return writer->Write(std::move(parcel));
  unsent_.push_back(std::move(parcel));
  const Status dialling = DialLocked(/*patient=*/false);
  lock.unlock();
  if (!dialling.ok()) Lose(nullptr, ToStd(dialling.message()));
}

Status Peer::DialLocked(bool patient) {
  if (closed_) return Unavailable(self_.task, " is stopping");
  if (!streams_.empty()) return OkStatus();
  if (!address_) return Unavailable("it is not in the cluster spec of ", self_.task);
  for (const bool bulk : {false, true}) {
    Stream& stream = *streams_.emplace_back(std::make_shared<Stream>(self_.loop, static_cast<Listener&>(*this)));
    stream.Write(Hello(bulk));
    stream.Dial(*address_, patient);
  }
  return OkStatus();
}

void Peer::Adopt(Stream& stream, const link::Hello& hello) {
  stream.set_listener(*this);
  stream.Write(Hello(hello.bulk()));
  if (!CheckHello(hello).ok()) return;  // The other end sees from our answer what is wrong, and hangs up.
  std::unique_lock lock(mutex_);
  const bool restarted =
      (writers_[kSmall] != nullptr || writers_[kBulk] != nullptr) && hello.incarnation() != contact_.incarnation;
  lock.unlock();
  if (restarted) Lose(nullptr, "it has restarted");
  lock.lock();
  if (closed_) return stream.Cancel();
  streams_.push_back(stream.shared_from_this());
  lock.unlock();
  Attach(stream, hello);
}

void Peer::OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) {
  if (message.has_hello()) {
    const Status fitting = CheckHello(message.hello());
    return fitting.ok() ? Attach(stream, message.hello()) : Lose(&stream, ToStd(fitting.message()));
  }
  {
    const std::lock_guard lock(mutex_);
    if (!OwnsLocked(stream)) return;
    traffic_.received_bytes += stream.message_bytes();
  }
  self_.listener.OnMessage(*this, message, std::move(value));
}

void Peer::OnClosed(Stream& stream, const std::string& why) { Lose(&stream, why); }

void Peer::Close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  Lose(nullptr, Cat(self_.task, " is stopping"));
}

Parcel Peer::Hello(bool bulk) const {
  link::Message message;
  link::Hello& hello = *message.mutable_hello();
  hello.set_protocol_version(kProtocolVersion);
  ToProto(self_.task, *hello.mutable_from());
  ToProto(task_, *hello.mutable_to());
  hello.set_bulk(bulk);
  hello.set_incarnation(self_.incarnation);
  hello.set_memory_limit(static_cast<int64_t>(MemoryLimit()));
  hello.set_gpus(kernels::CountGpus());
  return Parcel(message);
}

Status Peer::CheckHello(const link::Hello& hello) const {
  if (hello.protocol_version() != kProtocolVersion) return Unavailable("it runs another version of graphmill");
  if (FromProto(hello.from()) == task_ && FromProto(hello.to()) == self_.task) return OkStatus();
  return Unavailable("the task there is ", FromProto(hello.from()), ", so the cluster specs disagree");
}

void Peer::Attach(Stream& stream, const link::Hello& hello) {
  std::unique_lock lock(mutex_);
  Stream*& writer = writers_[hello.bulk() ? kBulk : kSmall];
  if (writer != nullptr || !OwnsLocked(stream)) return;
  writer = &stream;
  contact_.incarnation = hello.incarnation();
  contact_.memory_limit = hello.memory_limit();
  contact_.gpus = hello.gpus();
  for (Parcel& parcel : std::exchange(unsent_, {})) {
    parcel.bulky() == hello.bulk() ? stream.Write(std::move(parcel)) : unsent_.push_back(std::move(parcel));
  }
  if (hello.bulk()) return;
  ever_up_ = true;
  auto waiters = std::exchange(waiters_, {});
  const Contact contact = contact_;
  lock.unlock();
  for (auto& waiter : waiters) std::move(waiter)(contact);
}

void Peer::Lose(const Stream* culprit, std::string_view why) {
  std::unique_lock lock(mutex_);
  if (culprit != nullptr && !OwnsLocked(*culprit)) return;
  const auto streams = std::exchange(streams_, {});
  auto waiters = std::exchange(waiters_, {});
  writers_ = {};
  unsent_.clear();
  ++contact_.epoch;
  lock.unlock();

  const Status error = Unavailable(task_, address_ ? Cat(" at ", *address_) : "", " is unreachable: ", why);
  for (const auto& stream : streams) stream->Cancel();
  self_.listener.OnLost(*this, error);
  for (auto& waiter : waiters) std::move(waiter)(error);
}

bool Peer::OwnsLocked(const Stream& stream) const {
  return std::ranges::any_of(streams_, [&](const auto& own) { return own.get() == &stream; });
}

}  // namespace graphmill::worker
