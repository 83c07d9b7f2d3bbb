#include "kernels/cancellation.h"

namespace graphmill::kernels {

StatusOr<Cancellation::Ticket> Cancellation::Subscribe(Callback callback) {
  const std::lock_guard lock(mutex_);
  GM_RETURN_IF_ERROR(reason_);
  callbacks_.emplace(next_ticket_, std::move(callback));
  return next_ticket_++;
}

void Cancellation::Unsubscribe(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  callbacks_.erase(ticket);
}

void Cancellation::Cancel(const Status& reason) {
  std::map<Ticket, Callback> callbacks;
  {
    const std::lock_guard lock(mutex_);
    reason_.Update(reason);
    callbacks.swap(callbacks_);
  }
  for (auto& [ticket, callback] : callbacks) std::move(callback)(reason);
}

}  // namespace graphmill::kernels
