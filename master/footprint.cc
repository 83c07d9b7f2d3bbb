#include "master/footprint.h"

namespace graphmill::master {

Footprint::~Footprint() {
  link::Message message;
  message.mutable_close_session()->set_session(id_);
  for (const auto& [peer, contact] : reached_) peer->Send(message);
}

StatusOr<link::Register> Footprint::Reach(worker::Peer& peer, const worker::Contact& contact) {
  const std::lock_guard lock(mutex_);
  const worker::Contact& first = reached_.try_emplace(&peer, contact).first->second;
  if (first.incarnation != contact.incarnation) {
    return Aborted(
        peer.task(),
        " has restarted since this session first used it, and has lost the session's state. Open a new session");
  }
  link::Register request;
  request.set_session(id_);
  request.set_isolated(isolated_);
  request.set_internal(internal_);
  request.set_resumed(first.epoch != contact.epoch);
  return request;
}

}  // namespace graphmill::master
