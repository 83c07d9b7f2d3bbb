#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "common/resource.h"
#include "common/tensor.h"
#include "kernels/cancellation.h"

namespace graphmill::kernels {

// A first-in, first-out queue of tuples, which outlives steps. Thread-safe, and no call blocks: a request that cannot
// be met waits its turn, and is finished by whichever call makes that possible.
//
// Elements move one at a time, so a request may be larger than the capacity. A dequeue that fails puts back what it
// had gathered; an enqueue that fails leaves in what it had added.
class Queue final : public Resource, public std::enable_shared_from_this<Queue> {
 public:
  static constexpr char kKind[] = "queue";

  using Element = std::vector<Tensor>;
  using Elements = std::deque<Element>;

  // Called exactly once, with no lock held, perhaps before the request returns. An enqueue gets no elements.
  using Done = absl::AnyInvocable<void(StatusOr<Elements>) &&>;

  struct Options {
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;  // One for each component, or none if they may vary.
    int64_t capacity;           // -1 for no bound.
  };

  Queue(ResourceName name, Options options) : Resource(std::move(name)), options_(std::move(options)) {}

  const Options& options() const { return options_; }
  int64_t size() const;

  // The elements must fit the options. `cancellation` must last until `done` is called.
  void Enqueue(Elements elements, Cancellation& cancellation, Done done);

  // Waits for `most` elements. Once the queue is closed it settles for `least`, or fails with OUT_OF_RANGE.
  void Dequeue(int64_t least, int64_t most, Cancellation& cancellation, Done done);

  // Refuses later enqueues. Those that are waiting go ahead, unless they are to be cancelled.
  Status Close(bool cancel_pending_enqueues);

  // Cancels every waiting request, and leaves the queue empty and open.
  void Clear() override;

 private:
  struct Request {
    Cancellation* cancellation;
    Done done;
    Elements elements;  // Still to add, or gathered so far.
    int64_t least = 0;
    int64_t most = 0;
    int64_t id = 0;
    std::optional<Cancellation::Ticket> ticket;
    Status status;
  };
  using Requests = std::list<Request>;

  // Runs `change` under the lock and serves whoever can now be served. Then, without it, reports what has finished.
  template <class Change>
  void Update(Change change);

  // These need the lock.
  void Admit(Requests& waiting, Request request, const Status& refusal);
  void Finish(Requests& waiting, Requests::iterator request, Status status);
  void FinishAll(Requests& waiting, const Status& status);
  bool ServeEnqueue();
  bool ServeDequeue();

  const Options options_;
  mutable std::mutex mutex_;
  Elements elements_;
  Requests enqueues_;
  Requests dequeues_;
  Requests finished_;  // Empty whenever the lock is free.
  int64_t next_id_ = 0;
  bool closed_ = false;
};

}  // namespace graphmill::kernels
