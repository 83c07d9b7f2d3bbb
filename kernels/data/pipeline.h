#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "kernels/data/dataset.h"
#include "kernels/function.h"
#include "kernels/gate.h"
#include "kernels/scopes.h"

namespace graphmill::kernels::data {

// One pass over a dataset, from which steps ask for elements. Thread-safe, and no call blocks.
//
// A request that is cancelled ends at once, and the element that was being made for it goes to the next. All work
// sleeps meanwhile, so that an element which never comes costs no time.
class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  // Called exactly once, with no lock held. At the end of the dataset it gets no element.
  using Done = absl::AnyInvocable<void(StatusOr<std::optional<Element>>) &&>;

  // Work begins with the first request, and ends when the result has been dropped and no request waits. The pipeline
  // keeps the device and files of `session`, and the functions that it calls find named resources in `shared`.
  static std::shared_ptr<Pipeline> Start(const Opener& open, const SessionScope& session,
                                         std::shared_ptr<ResourceStore> shared);

  // Requests are served in order. `cancellation` must last until `done` is called.
  void Request(Cancellation& cancellation, Done done);

  // For producers:

  const SessionScope& scope() const { return scope_; }

  // All calls of a function in one pipeline share its state, such as a random stream.
  StatusOr<std::unique_ptr<FunctionCall>> NewCall(const std::shared_ptr<const Function>& function);

 private:
  struct Waiter {
    Cancellation* cancellation;
    Cancellation::Ticket ticket;
    Done done;
  };

  Pipeline(const Opener& open, const SessionScope& session, std::shared_ptr<ResourceStore> shared);

  void Retire();
  Status AdmitReader(Pipeline& reader);
  void Withdraw(const Cancellation* cancellation, const Status& reason);
  void Serve();
  StatusOr<std::optional<Element>> Produce();

  const SessionScope scope_;
  Gate gate_;

  std::mutex instances_mutex_;
  std::map<std::shared_ptr<const Function>, std::unique_ptr<FunctionInstance>> instances_;

  // The pipelines that this one's functions have asked for elements. One lock guards those of all.
  std::set<std::weak_ptr<Pipeline>, std::owner_less<>> sources_;

  std::mutex mutex_;
  std::list<Waiter> waiters_;
  bool serving_ = false;
  bool retired_ = false;

  // These belong to the thread that set `serving_`.
  std::optional<StatusOr<std::optional<Element>>> unclaimed_;
  Producer producer_;  // Last, since it uses the others until it has gone.
};

// A function, and the tensors that it captures, which follow its other arguments.
struct BoundFunction {
  std::shared_ptr<const Function> function;
  Element captured;
};

// Calls a function for a producer. Not thread-safe.
class Caller {
 public:
  Caller(BoundFunction function, const Context& context) : bound_(std::move(function)), context_(context) {}

  // Replaces the arguments with the results.
  Status operator()(Element& values);

  // The same for a function that gives a dataset.
  StatusOr<Dataset> MakeDataset(Element& values);

 private:
  BoundFunction bound_;
  Context context_;
  std::unique_ptr<FunctionCall> call_;
};

}  // namespace graphmill::kernels::data
