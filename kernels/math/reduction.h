#pragma once

// The two ways to reduce: along axes, and over groups of rows. Both give the same bits on every run, whatever the
// number of threads, and add in a tree so that long sums stay precise. They take tensors whose dtype has loops, so
// half and bfloat16 must first be cast to AccumulatorOf().

#include <vector>

#include "common/tensor.h"
#include "kernels/math/loops.h"

namespace graphmill::kernels {

// The loops of one of formula::Reducers for one dtype.
struct Reducer {
  template <class F>
  static Reducer Of(DType dtype) {
    return {Loops().reduce.of<F>()[dtype], Loops().binary.of<F>()[dtype]};
  }

  ReduceLoops loops;
  BinaryLoop combine;
};

// For each dimension of a tensor, whether it is reduced.
using AxisMask = absl::InlinedVector<bool, 8>;

// `shape` is that of the result, with or without the reduced dimensions.
Tensor ReduceAxes(const Reducer& reducer, Tensor x, const AxisMask& reduced, const Shape& shape);

// Groups of rows. Segment s has the rows that are listed in `rows` from starts[s] up to starts[s + 1].
struct Segments {
  std::vector<int64_t> starts;
  std::vector<int64_t> rows;
};

// Sets each row of `y`, which must not be empty, to the reduction of a segment. Rows of `x` are as long as those of
// `y`.
void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y);

}  // namespace graphmill::kernels
