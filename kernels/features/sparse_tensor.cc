#include "kernels/features/sparse_tensor.h"

#include <array>

#include "kernels/math/elementwise.h"

namespace graphmill::kernels {
namespace {

// Gives -1 for coordinates outside `sizes`. Returns the row at which it had to stop, or how many there are.
template <class Sizes>
int64_t FindPositions(const Tensor& indices, const Sizes sizes, bool ascending, std::span<int64_t> positions) {
  const int64_t* coordinate = indices.data<int64_t>();
  int64_t previous = -1;
  for (int64_t row = 0; row < positions.size(); ++row) {
    uint64_t position = 0;
    bool inside = true;
#pragma GCC unroll 2
    for (const uint64_t size : sizes) {
      const uint64_t place = *coordinate++;
      inside &= place < size;
      position = position * size + place;
    }
    positions[row] = inside ? position : -1;
    if (positions[row] <= previous) return row;
    if (ascending) previous = positions[row];
  }
  return std::ssize(positions);
}

}  // namespace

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

StatusOr<Tensor> CheckedPositions(const Tensor& indices, const Shape& dense, bool ascending) {
  const Tensor widened = CastTo(DType::kInt64, indices);
  Tensor result(DType::kInt64, {indices.dim(0)});
  const std::span<int64_t> positions = result.elements<int64_t>();
  // Most sparse tensors are matrices, for which the loop over the axes unrolls.
  const int64_t row = dense.rank() == 2 ? FindPositions(widened, std::array{dense[0], dense[1]}, ascending, positions)
                                        : FindPositions(widened, dense.dims(), ascending, positions);
  if (row == positions.size()) return result;
  const std::string index = Cat("indices[", row, "] = [", Join(ToInts(indices.Row(row)), ","), "]");
  if (positions[row] < 0) return InvalidArgument(index, " is out of bounds: need 0 <= index < ", dense);
  if (positions[row] == positions[row - 1]) return InvalidArgument(index, " is repeated");
  return InvalidArgument(index, " is out of order. tf.sparse.reorder sorts them.");
}

}  // namespace graphmill::kernels
