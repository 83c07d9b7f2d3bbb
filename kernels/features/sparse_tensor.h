#pragma once

#include "kernels/context.h"

namespace graphmill::kernels {

// A tensor of which only some elements are stored. Ops take and give it as three tensors, in this order.
struct SparseTensor {
  Tensor indices;  // A matrix with a row of coordinates for each element that is stored.
  Tensor values;   // A vector of those elements.
  Tensor shape;    // A vector of sizes.
};

// The shape of `indices`, from all that the shapes of the three parts say, or an error if they do not fit together.
StatusOr<Shape> IndicesShape(const Shape& indices, const Shape& values, const Shape& shape);
inline StatusOr<Shape> IndicesShape(const ShapeContext& c) { return IndicesShape(c.shape(0), c.shape(1), c.shape(2)); }

// The first three inputs, with indices and a shape that no reference variable can change once they are checked.
SparseTensor SparseInput(KernelContext& c);
Status SetSparseOutput(KernelContext& c, SparseTensor sparse);

// The position in `dense` of each row of `indices`, which has a column for each axis. Fails for one that is outside it,
// or with `ascending` for one that does not come after the one before.
StatusOr<Tensor> CheckedPositions(const Tensor& indices, const Shape& dense, bool ascending);

}  // namespace graphmill::kernels
