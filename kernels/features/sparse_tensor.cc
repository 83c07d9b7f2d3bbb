#include "kernels/features/sparse_tensor.h"

namespace graphmill::kernels {

StatusOr<Shape> IndicesShape(const Shape& indices, const Shape& values, const Shape& shape) {
  GM_ASSIGN_OR_RETURN(const Shape matrix, WithRank(indices, 2, "indices"));
  GM_ASSIGN_OR_RETURN(const Shape count, WithRank(values, 1, "values"));
  GM_ASSIGN_OR_RETURN(const Shape rank, WithRank(shape, 1, "The dense shape"));
  if (!count.CompatibleWith({matrix[0]})) {
    return InvalidArgument("There are ", count[0], " values for ", matrix[0], " indices");
  }
  if (!rank.CompatibleWith({matrix[1]})) {
    return InvalidArgument("indices have ", matrix[1], " coordinates each, but the dense shape has ", rank[0], " axes");
  }
  return Merge(matrix, {count[0], rank[0]});
}

SparseTensor SparseInput(KernelContext& c) {
  return {c.TakeInput(0).Frozen(), c.TakeInput(1), c.TakeInput(2).Frozen()};
}

Status SetSparseOutput(KernelContext& c, SparseTensor sparse) {
  c.set_output(0, std::move(sparse.indices));
  c.set_output(1, std::move(sparse.values));
  c.set_output(2, std::move(sparse.shape));
  return OkStatus();
}

StatusOr<Rows> CheckedPositions(const Tensor& indices, const Shape& dense, bool ascending) {
  GM_ASSIGN_OR_RETURN(Rows positions, CheckedNdRows(indices, dense, /*mark_bad=*/true));
  int64_t previous = -1;
  for (const int64_t& position : positions) {
    if (position > previous) {
      if (ascending) previous = position;
      continue;
    }
    const int64_t row = &position - positions.data();
    return InvalidArgument("indices[", row, "] = [", Join(ToInts(indices.Row(row)), ","), "] is ",
                           position < 0           ? Cat("out of bounds: need 0 <= index < ", dense)
                           : position == previous ? "repeated"
                                                  : "out of order. tf.sparse.reorder sorts them.");
  }
  return positions;
}

}  // namespace graphmill::kernels
