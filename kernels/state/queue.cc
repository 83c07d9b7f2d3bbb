#include "kernels/state/queue.h"

#include "kernels/math/seeds.h"

namespace graphmill::kernels {
namespace {

void MoveFirst(Queue::Elements& from, Queue::Elements& to) {
  to.push_back(std::move(from.front()));
  from.pop_front();
}

std::function<uint32_t()> RandomWords(const std::array<int64_t, 2>& seeds) {
  return [bits = formula::RandomBits(StartOfSeeds(seeds[0], seeds[1]))]() mutable { return bits.Next(); };
}

}  // namespace

const char* Queue::NameOf(Form form) {
  return form == Form::kFifo ? "FIFOQueue" : form == Form::kPadding ? "PaddingFIFOQueue" : "RandomShuffleQueue";
}

Queue::Queue(ResourceName name, Options options) : WaitingResource(std::move(name)), options_(std::move(options)) {
  if (options_.form == Form::kShuffle) random_ = RandomWords(options_.seeds);
}

int64_t Queue::size() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(elements_);
}

bool Queue::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

void Queue::Enqueue(Elements elements, Cancellation& cancellation, Done done) {
  Update([&] {
    const Status refusal = closed_ ? Cancelled(Title(), " is closed.") : OkStatus();
    Admit(enqueues_, {&cancellation, std::move(done), std::move(elements)}, refusal);
  });
}

void Queue::Dequeue(int64_t least, int64_t most, Cancellation& cancellation, Done done) {
  Update([&] { Admit(dequeues_, {&cancellation, std::move(done), {}, least, most}); });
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
    const Status reason = Cancelled(Title(), " was reset");
    FinishAll(enqueues_, reason);
    FinishAll(dequeues_, reason);
    elements_.clear();
    closed_ = false;
  });
}

std::string Queue::Title() const { return Cat(NameOf(options_.form), " '", name().name, "'"); }

void Queue::Withdraw(const Line& line, Request& request) {
  if (&line != &dequeues_) return;
  elements_.insert(elements_.begin(), std::move_iterator(request.elements.begin()),
                   std::move_iterator(request.elements.end()));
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
  if (gathered < request.most && std::ssize(elements_) > (closed_ ? 0 : options_.reserve)) {
    MoveNext(request.elements);
  } else if (gathered >= (closed_ ? request.least : request.most)) {
    Finish(dequeues_, dequeues_.begin(), OkStatus());
  } else if (closed_) {
    Finish(dequeues_, dequeues_.begin(),
           OutOfRange(Title(), " is closed and has insufficient elements (requested ", request.most, ", current size ",
                      gathered, ")"));
  } else {
    return false;
  }
  return true;
}

void Queue::MoveNext(Elements& to) {
  if (options_.form != Form::kShuffle) return MoveFirst(elements_, to);
  std::swap(elements_[random_() % elements_.size()], elements_.back());
  to.push_back(std::move(elements_.back()));
  elements_.pop_back();
}

}  // namespace graphmill::kernels
