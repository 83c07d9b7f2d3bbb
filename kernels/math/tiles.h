#pragma once

#include <span>

#include "common/tensor.h"
#include "kernels/math/recipe.h"

namespace graphmill::kernels {

// Takes a tile at a time through all the steps of a recipe, on the host, with the loops that single ops use. All
// tensors have one plain dtype. `nanos` is the sum of the formulas' kNanos.
void FollowInTiles(const Recipe& recipe, std::span<const Tensor> operands, double nanos, Tensor& result);

}  // namespace graphmill::kernels
