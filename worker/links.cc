#include "worker/links.h"

namespace graphmill::worker {

Peer& Links::operator[](const TaskId& task) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Peer>& entry = peers_[task];
  if (entry != nullptr) return *entry;
  const auto address = cluster_.find(task);
  entry =
      std::make_unique<Peer>(self_, task, address != cluster_.end() ? std::optional(address->second) : std::nullopt);
  Peer& peer = *entry;
  lock.unlock();
  if (leaving_) peer.Leave();
  if (closed_) peer.Close();
  return peer;
}

void Links::Accept(std::shared_ptr<IncomingCall> call) {
  std::make_shared<Stream>(self_.loop, static_cast<Listener&>(*this))->Accept(std::move(call));
}

void Links::Leave() {
  leaving_ = true;
  for (Peer* peer : All()) peer->Leave();
}

bool Links::MayLeave() { return std::ranges::all_of(All(), &Peer::MayLeave); }

void Links::Close() {
  closed_ = true;
  for (Peer* peer : All()) peer->Close();
}

std::vector<Peer*> Links::All() {
  std::vector<Peer*> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [task, peer] : peers_) all.push_back(peer.get());
  return all;
}

void Links::OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> /*value*/) {
  if (!message.has_hello()) return stream.Cancel();
  (*this)[FromProto(message.hello().from())].Adopt(stream, message.hello());
}

}  // namespace graphmill::worker
