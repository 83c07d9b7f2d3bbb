#pragma once

// The two ways to reduce: along axes, and over groups of rows. Both give the same bits on every run, whatever the
// number of threads, work wherever their tensors lie, and add in a tree so that long sums stay precise.

#include "common/tensor.h"
#include "kernels/math/elementwise.h"

namespace graphmill::kernels {

// One of formula::Reducers, for results of one dtype. That cannot be half or bfloat16: see AccumulatorOf().
struct Reducer {
  template <class F>
  static Reducer Of(DType input, DType total) {
    return {total, Loops().reduce.of<F>()[total], Loops().binary.of<F>()[total], Loops().cast[input][total],
            formula::Reducers::kIndexOf<F>};
  }
  template <class F>
  static Reducer Of(DType dtype) {
    return Of<F>(dtype, dtype);
  }

  DType total;
  ReduceLoops loops;
  BinaryLoop combine;
  UnaryLoop prepare;     // Turns the input into what is reduced, a tile at a time. Null if it is that already.
  int formula;           // For a GPU: its index in formula::Reducers,
  bool squares = false;  // and whether `prepare` squares.
};

// The dtype in which the terms of a mean are added up, so that small integers do not overflow.
constexpr DType MeanAccumulatorOf(DType dtype) {
  return SignedTypes::kSet.contains(dtype)     ? DType::kInt64
         : UnsignedTypes::kSet.contains(dtype) ? DType::kUInt64
                                               : AccumulatorOf(dtype);
}

// For each dimension of a tensor, whether it is reduced.
using AxisMask = absl::InlinedVector<bool, 8>;

// `shape` is that of the result, with or without the reduced dimensions.
Tensor ReduceAxes(const Reducer& reducer, Tensor x, const AxisMask& reduced, const Shape& shape);

// Likewise, whether all the elements are finite. `x` lies on a GPU.
Tensor AllFinite(const Tensor& x, const AxisMask& reduced, const Shape& shape);

// Adds up `x`, which is not empty, as rows that each fill `shape`.
Tensor SumOfRows(Tensor x, const Shape& shape);

// Groups of rows, as two int64 vectors. Segment s has the rows that are listed in `rows` from starts[s] up to
// starts[s + 1]. If `rows` is undefined, those are the numbers of the rows themselves.
struct Segments {
  Tensor starts;
  Tensor rows;
};

// Sets each row of `y`, which must not be empty, to the reduction of a segment. Rows of `x` are as long as those of
// `y`.
void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y);

}  // namespace graphmill::kernels
