#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/data/dataset.h"
#include "kernels/gate.h"

namespace graphmill::kernels::data {

// Makes elements ahead of its consumer on other threads, and gives them, and their errors, in order.
//
// It keeps no thread while its buffer is full. A consumer that finds nothing under way makes the element itself, and
// goes on so while elements are quicker to make than to pass between threads.
class Lookahead {
 public:
  struct Options {
    Opener source;
    // If given, its producers each take an element of the source and replace it. Several run at once.
    Opener transform;
    int64_t parallelism = 1;
    int64_t capacity = 1;  // Elements that are ready or under way.
    // How many more threads may work, for this and for all others that share the count. Null for no such limit.
    std::shared_ptr<std::atomic<int64_t>> spare_threads;
  };

  Lookahead(Options options, const Context& context);
  // Abandons what is under way, and waits for its threads to notice.
  ~Lookahead();

  // Begins to work ahead now, and not only after the first element.
  void Start();

  // As a Producer.
  StatusOr<bool> Next(Element& element);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    bool ready = false;
    StatusOr<bool> more = false;
    Element element;
  };

  // These need the lock.
  bool CanBegin() const;
  bool IsCheap() const;
  void CallHelper();
  void MakeOne(Lock& lock);

  void Help();

  const Options options_;
  Gate gate_;
  const Context context_;
  Producer source_;  // Belongs to the thread that set `reading_`.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Slot> slots_;
  std::vector<Producer> idle_transforms_;
  int64_t making_ = 0;  // Slots that are not ready.
  int helpers_ = 0;
  bool helper_called_ = false;  // And yet to begin.
  bool reading_ = false;
  bool ended_ = false;
  bool caught_up_ = false;  // The consumer has had to wait since it was last away.
  Clock::duration usual_time_;
  Clock::time_point last_taken_;
};

// The dataset that opens a Lookahead.
Opener Ahead(Lookahead::Options options);

// `wanted`, or fewer if so many threads could only get in each other's way.
int64_t UsefulParallelism(int64_t wanted);

}  // namespace graphmill::kernels::data
