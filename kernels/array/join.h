#pragma once

#include <cstdint>
#include <span>

#include <absl/functional/function_ref.h>

#include "common/tensor.h"

// Joining tensors of any dtype, and taking them apart. Large ones use idle cores.

namespace graphmill::kernels {

// The items along a new first axis. An undefined item stands for zeros. Fails if another does not have `dtype` and
// `item_shape`, or if `item_shape` is not fully known.
StatusOr<Tensor> Stack(DType dtype, const Shape& item_shape, std::span<const Tensor> items);

// The items one after another along their first axis, where items[i] has lengths[i] rows of `row_shape`. Otherwise as
// Stack(). There are as many lengths as items.
StatusOr<Tensor> Concatenate(DType dtype, const Shape& row_shape, std::span<const Tensor> items,
                             std::span<const int64_t> lengths);

// These two see `whole` as a matrix of `rows` rows, and `count` parts as narrower matrices that fill it side by side.
// That is a concatenation along the axis that follows those which make up the rows.
void JoinColumns(int64_t count, absl::FunctionRef<const Tensor&(int64_t)> part, int64_t rows, Tensor& whole);
void SplitColumns(const Tensor& whole, int64_t rows, int64_t count, absl::FunctionRef<Tensor&(int64_t)> part);

}  // namespace graphmill::kernels
