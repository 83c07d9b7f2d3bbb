#pragma once

#include "common/tensor.h"

namespace graphmill::kernels {

// a + b, in the buffer of `a` if that is unique. Refuses tensors that differ in dtype or shape, or that hold neither
// numbers nor variants. Lists and optionals are added item by item, and an unset element of a list counts as zero.
StatusOr<Tensor> Add(Tensor a, const Tensor& b);

// These change `target` in place even if it is shared, so a View() or Row() of a larger tensor updates that tensor.
// Both tensors must have the same numeric dtype and size. They may be the same elements, but not overlap otherwise.
void AddInto(Tensor& target, const Tensor& x);
void SubtractFrom(Tensor& target, const Tensor& x);

}  // namespace graphmill::kernels
