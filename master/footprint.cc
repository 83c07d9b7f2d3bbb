#include "master/footprint.h"

namespace graphmill::master {

Footprint::~Footprint() {
  link::Message message;
  message.mutable_close_session()->set_session(id_);
  for (const auto& [peer, contact] : reached_) peer->Send(message);
}

Status Footprint::Reach(worker::Peer& peer, const worker::Contact& contact) {
  const std::lock_guard lock(mutex_);
  const worker::Contact& first = reached_.try_emplace(&peer, contact).first->second;
  if (first.epoch == contact.epoch) return OkStatus();
  return Aborted(peer.task(), first.incarnation == contact.incarnation ? " was cut off" : " has restarted",
                 " since this session first used it, and has lost the session's state. Open a new session");
}

}  // namespace graphmill::master
