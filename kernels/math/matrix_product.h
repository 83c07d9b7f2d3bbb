#pragma once

#include "common/dtype.h"
#include "kernels/math/loops.h"

namespace graphmill::kernels {

// Computes a product of matrices of `dtype`, in tiles on several threads if it is large. For half and bfloat16, cast
// the factors to AccumulatorOf() first.
void Multiply(DType dtype, const MatrixProduct& product);

// Roughly how long that takes on one thread.
double NanosToMultiply(DType dtype, const MatrixProduct& product);

}  // namespace graphmill::kernels
