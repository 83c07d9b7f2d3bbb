#include "kernels/gate.h"

#include "common/turn.h"

namespace graphmill::kernels {

void Gate::SetPaused(bool paused) {
  if (outermost_.paused_ != paused) Update([&] { outermost_.paused_ = paused; });
}

void Gate::Close() {
  Update([&] { closed_ = true; });
}

void Gate::Await(absl::FunctionRef<bool()> ready) {
  BeforeSlowWork();
  std::unique_lock lock(outermost_.mutex_);
  outermost_.changed_.wait(lock, ready);
}

void Gate::Update(absl::FunctionRef<void()> change) {
  const std::lock_guard lock(outermost_.mutex_);
  change();
  outermost_.changed_.notify_all();
}

Status Gate::Halt() {
  Await([&] { return !outermost_.paused_ || closed(); });
  return closed() ? Cancelled("The iterator was cancelled") : OkStatus();
}

}  // namespace graphmill::kernels
