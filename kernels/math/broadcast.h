#pragma once

#include <array>
#include <initializer_list>

#include "common/shape.h"

namespace graphmill::kernels {

// Walks the result of broadcasting a few operands, in runs along which each operand either advances or stays put.
// Adjacent dimensions that broadcast alike are merged, so runs are as long as they can be.
class BroadcastWalk {
 public:
  static constexpr int kMaxOperands = 3;
  using Offsets = std::array<int64_t, kMaxOperands>;

  // `result` is what the operands broadcast to, and must not be empty.
  BroadcastWalk(const Shape& result, std::initializer_list<const Shape*> operands);

  // 1 if the operand advances along a run, and 0 if it stays put.
  int64_t step(int operand) const { return dims_[0].strides[operand]; }

  int64_t run_length() const { return dims_[0].size; }

  // The walk whose elements are the whole runs of this one, which must have several. Its steps and offsets still count
  // the operands' elements.
  BroadcastWalk OfRuns() const {
    BroadcastWalk runs = *this;
    runs.dims_.erase(runs.dims_.begin());
    return runs;
  }

  // Calls `visit(first, offsets, count)` for runs that cover the result's elements [begin, end). `offsets` says
  // where in each operand the element `first` comes from.
  template <class Visitor>
  void ForEachRun(int64_t begin, int64_t end, const Visitor& visit) const {
    Ints index(dims_.size(), 0);
    Offsets offsets{};
    for (int64_t axis = 0, rest = begin; rest > 0; rest /= dims_[axis++].size) {
      Move(axis, rest % dims_[axis].size, index, offsets);
    }
    for (;;) {
      const int64_t count = std::min(dims_[0].size - index[0], end - begin);
      visit(begin, offsets, count);
      if ((begin += count) == end) return;
      int axis = 0;
      do {
        Move(axis, -index[axis], index, offsets);
        ++axis;
      } while (index[axis] + 1 == dims_[axis].size);
      Move(axis, 1, index, offsets);
    }
  }

 private:
  struct Dim {
    int64_t size;
    Offsets strides;
  };

  void Move(int64_t axis, int64_t distance, Ints& index, Offsets& offsets) const {
    index[axis] += distance;
#pragma GCC unroll kMaxOperands
    for (int i = 0; i < kMaxOperands; ++i) offsets[i] += distance * dims_[axis].strides[i];
  }

  absl::InlinedVector<Dim, 4> dims_;  // Innermost first, and at least one.
};

}  // namespace graphmill::kernels
