#pragma once

#include "common/tensor.h"

namespace graphmill::kernels {

// Zeros, or empty strings, of the dtype and shape of `tensor`. A list or an optional keeps its structure and has each
// of its tensors replaced in the same way; an element that was never set stays so.
Tensor ZerosLike(const Tensor& tensor);

}  // namespace graphmill::kernels
