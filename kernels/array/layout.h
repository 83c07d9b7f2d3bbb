#pragma once

#include <cstdint>
#include <span>

#include "common/shape.h"

namespace graphmill::kernels {

// A choice of a tensor's elements, arranged in `shape`: the one at (i, j, ...) is element
// offset + i * strides[0] + j * strides[1] + ... of the tensor. A stride of zero repeats, and a negative one reverses.
//
// Most ops that rearrange a tensor are a few edits to its layout followed by one copy; see strided_copy.h.
struct Layout {
  // All the elements, in order. If there are none, or not all of `whole` is known, every stride is zero, so that shape
  // functions can make the same edits as kernels.
  explicit Layout(const Shape& whole) : shape(whole), strides(whole.rank()) {
    int64_t stride = 1;
    for (int axis = whole.rank() - 1; axis >= 0; --axis) {
      if (whole[axis] <= 0) {
        std::ranges::fill(strides, 0);
        break;
      }
      strides[axis] = stride;
      stride *= whole[axis];
    }
  }

  int rank() const { return shape.rank(); }

  // Keeps `size` positions of `axis`, `step` apart from `begin` on. They must all exist.
  void Narrow(int axis, int64_t begin, int64_t size, int64_t step = 1) {
    if (size > 0) offset += begin * strides[axis];
    if (size > 1) strides[axis] *= step;
    shape[axis] = size;
  }
  void Reverse(int axis) { Narrow(axis, shape[axis] - 1, shape[axis], -1); }

  // Keeps one position of `axis`, and drops the axis.
  void Select(int axis, int64_t index);
  // Adds an axis along which everything repeats `count` times.
  void Repeat(int axis, int64_t count);
  // Axis i becomes what axis order[i] was. `order` must be a permutation.
  void Permute(std::span<const int64_t> order);
  // Repeats by NumPy's rules, or fails if that cannot give `wanted`.
  Status BroadcastTo(const Shape& wanted);

  // Whether the elements are consecutive and in order.
  bool contiguous() const {
    int64_t expected = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return false;
      expected *= shape[axis];
    }
    return true;
  }

  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

// How many positions the axes in [begin, end) of a known shape have together.
inline int64_t Extent(const Shape& shape, int begin, int end) {
  int64_t extent = 1;
  for (int axis = begin; axis < end; ++axis) extent *= shape[axis];
  return extent;
}

}  // namespace graphmill::kernels
