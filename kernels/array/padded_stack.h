#pragma once

#include <span>

#include "common/tensor.h"

namespace graphmill::kernels {

// The items along a new first axis, each padded to `item_shape` with the scalar `padding`. An unknown size becomes the
// largest among the items. They must have the dtype of `padding` and the rank of `item_shape`, and exceed no known
// size.
StatusOr<Tensor> StackPadded(Shape item_shape, std::span<const Tensor> items, const Tensor& padding);

}  // namespace graphmill::kernels
