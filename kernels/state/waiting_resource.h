#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <absl/functional/any_invocable.h>
#include <absl/functional/function_ref.h>

#include "kernels/cancellation.h"
#include "kernels/registry.h"

namespace graphmill::kernels {

// A resource that ops wait on without holding a thread: a request that cannot be met takes its place in a line, and is
// finished by whichever call makes that possible, or when its step is cancelled.
class WaitingResource : public Resource, public std::enable_shared_from_this<WaitingResource> {
 public:
  // What requests bring and take away.
  using Element = std::vector<Tensor>;
  using Elements = std::deque<Element>;

  // Called exactly once, with no lock held, perhaps before the request returns.
  using Done = absl::AnyInvocable<void(StatusOr<Elements>) &&>;

  using Resource::Resource;

 protected:
  struct Request {
    Cancellation* cancellation;  // Must last until `done` is called.
    Done done;
    Elements elements;  // `done` gets those that are here when the request succeeds.
    // How much it waits for.
    int64_t least = 0;
    int64_t most = 0;

    int64_t id = 0;
    std::optional<Cancellation::Ticket> ticket;
    Status status;
  };
  using Line = std::list<Request>;

  // Runs `change` under the lock and serves whoever can now be served. Then, without it, reports what has finished.
  void Update(absl::FunctionRef<void()> change);

  // These need the lock. A request that is admitted with a `refusal` fails with that at once.
  void Admit(Line& line, Request request, const Status& refusal = OkStatus());
  void Finish(Line& line, Line::iterator request, Status status);
  void FinishAll(Line& line, const Status& status);

  mutable std::mutex mutex_;

 private:
  // Advances some request, or returns false if none can be. It has the lock, like the next.
  virtual bool Serve() = 0;
  // Undoes what must not last of a request that has failed.
  virtual void Withdraw(const Line& /*line*/, Request& /*request*/) {}

  Line finished_;  // Empty whenever the lock is free.
  int64_t next_id_ = 0;
};

// The kernel of an op that makes a request. `kRequest` takes `done` with it, unless it fails before it gets that far.
template <Status (*kRequest)(KernelContext&, Completion& done)>
void Waiting(KernelContext& c, Completion done) {
  const Status status = CatchOutOfMemory([&] { return kRequest(c, done); });
  if (done != nullptr) std::move(done)(status);
}

// Takes `done`, and gives it the request's error, or else the outputs that `finish` makes of its elements.
template <class Function>
WaitingResource::Done Completing(Completion& done, Function finish) {
  return [done = std::exchange(done, nullptr), finish](StatusOr<WaitingResource::Elements> result) mutable {
    if (!result.ok()) return std::move(done)(result.status());
    std::move(done)(CatchOutOfMemory([&]() -> StatusOr<std::vector<Tensor>> { return finish(*result); }));
  };
}

}  // namespace graphmill::kernels
