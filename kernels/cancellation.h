#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include <absl/functional/any_invocable.h>

#include "common/status.h"

namespace graphmill::kernels {

// Tells the ops that are waiting that their step has failed or been cancelled. Thread-safe.
class Cancellation {
 public:
  using Callback = absl::AnyInvocable<void(const Status&) &&>;
  using Ticket = int64_t;

  // Arranges for `callback` to get the reason, with no lock held. If there is one already, returns it instead.
  StatusOr<Ticket> Subscribe(Callback callback);

  // The callback may still run if Cancel() has begun, so it must own what it uses.
  void Unsubscribe(Ticket ticket);

  // Only the first call counts.
  void Cancel(const Status& reason);

 private:
  std::mutex mutex_;
  Status reason_;
  std::map<Ticket, Callback> callbacks_;
  Ticket next_ticket_ = 0;
};

}  // namespace graphmill::kernels
