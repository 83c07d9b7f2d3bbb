#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace graphmill::worker {

// First in, first out. Unlike std::deque it stops allocating once it has grown, which an inner loop notices.
template <class T>
class RingQueue {
 public:
  bool empty() const { return head_ == tail_; }

  void Push(T value) {
    if (tail_ - head_ == capacity_) [[unlikely]]
      Grow();
    ring_[tail_++ & (capacity_ - 1)] = value;
  }

  T Pop() { return ring_[head_++ & (capacity_ - 1)]; }

 private:
  [[gnu::noinline]] void Grow() {
    if (capacity_ > 0) std::rotate(ring_.begin(), ring_.begin() + (head_ & (capacity_ - 1)), ring_.end());
    head_ = 0;
    tail_ = capacity_;
    capacity_ = std::max<size_t>(32, 2 * capacity_);
    ring_.resize(capacity_);
  }

  std::vector<T> ring_;
  size_t capacity_ = 0;  // A power of two.
  size_t head_ = 0;
  size_t tail_ = 0;
};

}  // namespace graphmill::worker
