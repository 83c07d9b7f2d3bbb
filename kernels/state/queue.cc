#include "kernels/state/queue.h"

namespace graphmill::kernels {
namespace {

void MoveFirst(Queue::Elements& from, Queue::Elements& to) {
  to.push_back(std::move(from.front()));
  from.pop_front();
}

}  // namespace

template <class Change>
void Queue::Update(Change change) {
  Requests finished;
  {
    const std::lock_guard lock(mutex_);
    change();
    while (ServeEnqueue() || ServeDequeue()) continue;
    finished.swap(finished_);
  }
  for (Request& request : finished) {
    if (request.ticket) request.cancellation->Unsubscribe(*request.ticket);
    std::move(request.done)(request.status.ok() ? StatusOr<Elements>(std::move(request.elements)) : request.status);
  }
}

int64_t Queue::size() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(elements_);
}

void Queue::Enqueue(Elements elements, Cancellation& cancellation, Done done) {
  Update([&] {
    const Status refusal = closed_ ? Cancelled("FIFOQueue '", name().name, "' is closed.") : OkStatus();
    Admit(enqueues_, {&cancellation, std::move(done), std::move(elements)}, refusal);
  });
}

void Queue::Dequeue(int64_t least, int64_t most, Cancellation& cancellation, Done done) {
  Update([&] { Admit(dequeues_, {&cancellation, std::move(done), {}, least, most}, OkStatus()); });
}

Status Queue::Close(bool cancel_pending_enqueues) {
  bool was_closed = false;
  Update([&] {
    was_closed = std::exchange(closed_, true);
    if (cancel_pending_enqueues) FinishAll(enqueues_, Cancelled("Enqueue operation was cancelled"));
  });
  if (was_closed && !cancel_pending_enqueues) return Cancelled("Queue '", name().name, "' is already closed.");
  return OkStatus();
}

void Queue::Clear() {
  Update([&] {
    const Status reason = Cancelled("FIFOQueue '", name().name, "' was reset");
    FinishAll(enqueues_, reason);
    FinishAll(dequeues_, reason);
    elements_.clear();
    closed_ = false;
  });
}

void Queue::Admit(Requests& waiting, Request request, const Status& refusal) {
  const auto added = waiting.insert(waiting.end(), std::move(request));
  if (!refusal.ok()) return Finish(waiting, added, refusal);
  added->id = next_id_++;
  const StatusOr<Cancellation::Ticket> ticket =
      added->cancellation->Subscribe([self = shared_from_this(), &waiting, id = added->id](const Status& reason) {
        self->Update([&] {
          const auto found = std::ranges::find(waiting, id, &Request::id);
          if (found != waiting.end()) self->Finish(waiting, found, reason);
        });
      });
  if (!ticket.ok()) return Finish(waiting, added, ticket.status());
  added->ticket = *ticket;
}

void Queue::Finish(Requests& waiting, Requests::iterator request, Status status) {
  if (&waiting == &dequeues_ && !status.ok()) {
    elements_.insert(elements_.begin(), std::move_iterator(request->elements.begin()),
                     std::move_iterator(request->elements.end()));
  }
  request->status = std::move(status);
  finished_.splice(finished_.end(), waiting, request);
}

void Queue::FinishAll(Requests& waiting, const Status& status) {
  while (!waiting.empty()) Finish(waiting, waiting.begin(), status);
}

// Moves one element of the first enqueue, or finishes it. Returns false if it can do neither.
bool Queue::ServeEnqueue() {
  if (enqueues_.empty()) return false;
  Elements& remaining = enqueues_.front().elements;
  if (remaining.empty()) {
    Finish(enqueues_, enqueues_.begin(), OkStatus());
  } else if (options_.capacity < 0 || std::ssize(elements_) < options_.capacity) {
    MoveFirst(remaining, elements_);
  } else {
    return false;
  }
  return true;
}

// The same for the first dequeue. It comes second, so an empty queue here means that no enqueue has more to give.
bool Queue::ServeDequeue() {
  if (dequeues_.empty()) return false;
  Request& request = dequeues_.front();
  const int64_t gathered = std::ssize(request.elements);
  if (gathered < request.most && !elements_.empty()) {
    MoveFirst(elements_, request.elements);
  } else if (gathered >= (closed_ ? request.least : request.most)) {
    Finish(dequeues_, dequeues_.begin(), OkStatus());
  } else if (closed_) {
    Finish(dequeues_, dequeues_.begin(),
           OutOfRange("FIFOQueue '", name().name, "' is closed and has insufficient elements (requested ", request.most,
                      ", current size ", gathered, ")"));
  } else {
    return false;
  }
  return true;
}

}  // namespace graphmill::kernels
