#pragma once

#include <array>
#include <functional>

#include "kernels/state/waiting_resource.h"

namespace graphmill::kernels {

// A queue of tuples, which outlives steps. They leave in the order in which they came, or at random. Thread-safe, and
// no call blocks.
//
// Elements move one at a time, so a request may be larger than the capacity. A dequeue that fails puts back what it
// had gathered; an enqueue that fails leaves in what it had added.
class Queue final : public WaitingResource {
 public:
  static constexpr char kKind[] = "queue";

  // A padding queue is a FIFO one whose shapes may have unknown sizes.
  enum class Form { kFifo, kPadding, kShuffle };
  static const char* NameOf(Form form);

  struct Options {
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;  // One for each component, or none if they may vary.
    int64_t capacity;           // -1 for no bound.
    Form form = Form::kFifo;
    // Of one that shuffles:
    int64_t reserve = 0;  // It holds back this many until it is closed, so that there is a choice.
    std::array<int64_t, 2> seeds{};
  };

  Queue(ResourceName name, Options options);

  const Options& options() const { return options_; }
  int64_t size() const;
  bool closed() const;

  // The elements must fit the options. `cancellation` must last until `done` is called, which gets no elements.
  void Enqueue(Elements elements, Cancellation& cancellation, Done done);

  // Waits for `most` elements. Once the queue is closed it settles for `least`, or fails with OUT_OF_RANGE.
  void Dequeue(int64_t least, int64_t most, Cancellation& cancellation, Done done);

  // Refuses later enqueues. Those that are waiting go ahead, unless they are to be cancelled.
  Status Close(bool cancel_pending_enqueues);

  // Cancels every waiting request, and leaves the queue empty and open.
  void Clear() override;

 private:
  std::string Title() const;

  // These need the lock.
  bool Serve() override { return ServeEnqueue() || ServeDequeue(); }
  void Withdraw(const Line& line, Request& request) override;
  bool ServeEnqueue();
  bool ServeDequeue();
  void MoveNext(Elements& to);

  const Options options_;
  std::function<uint32_t()> random_;
  Elements elements_;
  Line enqueues_;  // Their elements are those still to add.
  Line dequeues_;  // Theirs are those gathered so far.
  bool closed_ = false;
};

}  // namespace graphmill::kernels
