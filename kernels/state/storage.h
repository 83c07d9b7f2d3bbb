#pragma once

#include <vector>

#include "common/tensor.h"

// What the ops that keep tensors have in common.

namespace graphmill::kernels {

class StepScope;

// Refuses room for more tensors than the machine could ever hold. For a count that comes from data.
Status CheckRoomFor(int64_t count);

// The handle of a TensorArray or a stack with elements of type `dtype`, which goes with its last handle or its step.
// Such a handle has two elements in TensorFlow, and so it has here.
Tensor HandleForStep(StepScope& step, const ResourceHandle& resource, DType dtype);

// For what goes into a variable or a queue. Refuses the handle of a resource, even inside a list. That keeps a
// TensorArray or a stack within its step, where it needs no lock, and keeps lasting resources from owning each other.
Status CheckMayOutliveStep(const Tensor& value);

// Views of consecutive runs of rows, with the given `lengths`, which must cover `value` exactly.
StatusOr<std::vector<Tensor>> SplitRows(const Tensor& value, const Tensor& lengths);

// The shape of one row of `item`, which stands at `index` among those to concatenate.
StatusOr<Shape> RowShapeForConcat(const Tensor& item, int64_t index);

// Checks that `indices` is a vector with an entry for each row of `value`.
Status CheckOneRowEach(const Shape& value, const Shape& indices);

}  // namespace graphmill::kernels
