#pragma once

#include "common/tensor.h"
#include "kernels/math/loops.h"

namespace graphmill::kernels {

// Computes a product of matrices of `dtype`, in tiles on several threads if it is large. For half and bfloat16, cast
// the factors to AccumulatorOf() first.
void Multiply(DType dtype, const MatrixProduct& product);

// Roughly how long that takes on one thread.
double NanosToMultiply(DType dtype, const MatrixProduct& product);

// The same for the matrices in the last two axes of whole tensors, none of which is empty. The other axes broadcast.
// All three lie in one place.
void MultiplyBatches(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b, Tensor& c);

}  // namespace graphmill::kernels
