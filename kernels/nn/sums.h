#pragma once

#include "kernels/math/reduction.h"

namespace graphmill::kernels {

// Adds up `x`, which is not empty, as rows that each fill `shape`.
inline Tensor SumOfRows(Tensor x, const Shape& shape) {
  const Reducer sum = Reducer::Of<formula::Add>(x.dtype());
  const Shape matrix = {x.size() / shape.num_elements(), shape.num_elements()};
  return ReduceAxes(sum, std::move(x).Reshaped(matrix), {true, false}, shape);
}

}  // namespace graphmill::kernels
