// The ops that rearrange sparse tensors, or convert them to and from dense ones.

#include <numeric>

#include "kernels/array/arguments.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/join.h"
#include "kernels/array/layout.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/sparse_tensor.h"
#include "kernels/math/reduction.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// The indices of SparseToDense as a matrix: a scalar or a vector has positions along one axis.
Shape AsIndexMatrix(const Shape& indices) {
  if (!indices.has_rank() || indices.rank() >= 2) return indices;
  return {indices.rank() == 1 ? indices[0] : 1, 1};
}

StatusOr<Shape> DenseShape(const ShapeContext& c) {
  const Shape values = c.shape(2).rank() == 0 ? Shape::UnknownRank() : c.shape(2);  // A scalar goes to every index.
  GM_RETURN_IF_ERROR(IndicesShape(AsIndexMatrix(c.shape(0)), values, c.shape(1)).status());
  GM_RETURN_IF_ERROR(WithRank(c.shape(3), 0, "default_value").status());
  return ShapeArgument(c, 1, "output_shape");
}

Status ToDense(KernelContext& c) {
  const Shape& shape = c.output_shape(0);
  GM_ASSIGN_OR_RETURN(const Tensor positions, CheckedPositions(c.input(0).Reshaped(AsIndexMatrix(c.shape(0))), shape,
                                                               c.attr<bool>("validate_indices")));
  Tensor values = c.input(2);
  if (values.rank() == 0) {
    values = Tensor(values.dtype(), positions.shape());
    Fill(c.input(2), values, Layout(values.shape()));
  }
  Fill(c.input(3), c.output(0), Layout(shape));
  ScatterRows(values, positions.elements<int64_t>(), 1, c.output(0));
  return OkStatus();
}

StatusOr<Shapes> ReorderedShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c));
  return Shapes{indices, {indices[0]}};
}

// Sorts the elements by their coordinates, and keeps those with the same in their order.
Status Reorder(KernelContext& c) {
  const SparseTensor sparse = SparseInput(c);
  const int64_t count = sparse.values.size();
  const int64_t rank = sparse.shape.size();
  const int64_t* coordinates = sparse.indices.data<int64_t>();
  const auto less = [=](int64_t i, int64_t j) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t a = coordinates[i * rank + axis];
      const int64_t b = coordinates[j * rank + axis];
      if (a != b) return a < b;
    }
    return false;
  };
  int64_t ordered = 1;
  while (ordered < count && !less(ordered, ordered - 1)) ++ordered;
  if (ordered >= count) {
    c.set_output(0, sparse.indices);
    return SetOutput(c, 1, Tensor(sparse.values).Frozen());
  }
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), less);
  c.set_output(0, TakeRows(sparse.indices, order, {rank}));
  return SetOutput(c, 1, TakeRows(sparse.values, order, {}));
}

StatusOr<Shapes> SlicedShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c));
  const Shape axes = {indices[1]};
  if (!axes.CompatibleWith(c.shape(3)) || !axes.CompatibleWith(c.shape(4))) {
    return InvalidArgument("Expected start and size to be vectors of length ", axes[0], ", but got shapes ", c.shape(3),
                           " and ", c.shape(4));
  }
  return Shapes{axes.Inserting(0, Shape::kUnknown), {Shape::kUnknown}, axes};
}

// The slice may reach beyond the tensor, and is then cut short.
Status Slice(KernelContext& c) {
  const SparseTensor sparse = SparseInput(c);
  GM_ASSIGN_OR_RETURN(Shape shape, ToShape(sparse.shape));
  const int rank = shape.rank();
  const Ints start = c.ints(3);
  const Ints size = c.ints(4);
  for (int axis = 0; axis < rank; ++axis) {
    if (start[axis] < 0 || size[axis] < 0) return InvalidArgument("start and size must not be negative");
    shape[axis] = std::clamp<int64_t>(shape[axis] - start[axis], 0, size[axis]);
  }
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < sparse.values.size(); ++i) {
    const int64_t* place = sparse.indices.data<int64_t>() + i * rank;
    int axis = 0;
    while (axis < rank && place[axis] >= start[axis] && place[axis] - start[axis] < size[axis]) ++axis;
    if (axis == rank) kept.push_back(i);
  }
  Tensor& indices = c.set_output(0, TakeRows(sparse.indices, kept, {rank}));
  if (indices.size() > 0) CombineInto<formula::Sub>(indices, c.input(3));
  c.set_output(1, TakeRows(sparse.values, kept, {}));
  return SetInts(c, 2, {rank}, shape.dims());
}

StatusOr<Shapes> SparseReshapeShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c.shape(0), Shape::UnknownRank(), c.shape(1)));
  GM_ASSIGN_OR_RETURN(const Shape sizes, WithRank(c.shape(2), 1, "new_shape"));
  return Shapes{sizes.Inserting(0, indices[0]), sizes};
}

Status SparseReshape(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape before, ToShape(c.input(1)));
  GM_ASSIGN_OR_RETURN(const Shape after, ResolveReshape(before, c.input(2)));
  if (const Ints sizes = c.ints(2); std::ranges::count(sizes, -1) > 0 && std::ranges::count(sizes, 0) > 0) {
    return InvalidArgument("Cannot infer the missing size of [", Join(sizes, ","), "], since another is zero");
  }
  GM_RETURN_IF_ERROR(SetInts(c, 1, {after.rank()}, after.dims()));
  if (after == before) return SetOutput(c, 0, c.TakeInput(0).Frozen());
  GM_ASSIGN_OR_RETURN(const Rows positions, CheckedNdRows(c.input(0), before));
  return SetOutput(c, 0, Coordinates(positions, after));
}

StatusOr<Shapes> FilledRowsShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c));
  GM_RETURN_IF_ERROR(WithRank(c.shape(3), 0, "default_value").status());
  if (indices[1] == 0) return InvalidArgument("Dense shape cannot be empty.");
  const int64_t rows = c.value(2) != nullptr ? c.value(2)->item<int64_t>() : Shape::kUnknown;
  if (c.value(2) != nullptr && rows < 0) return InvalidArgument("Dimension ", rows, " must be >= 0");
  return Shapes{{Shape::kUnknown, indices[1]}, {Shape::kUnknown}, {rows}, {indices[0]}};
}

// Orders the elements by row, and otherwise leaves their order alone.
Status FillEmptyRows(KernelContext& c) {
  const int64_t count = c.input(0).dim(0);
  const int64_t rank = c.input(0).dim(1);
  const int64_t* coordinates = c.input(0).data<int64_t>();
  const std::span<bool> is_empty = c.output(2).elements<bool>();
  GM_ASSIGN_OR_RETURN(const Tensor first_column, Gather(c.input(0), Tensor::Scalar(0), 1));
  GM_ASSIGN_OR_RETURN(const Rows rows, CheckedRows(first_column, is_empty.size()));
  Rows next(is_empty.size());  // First each row's count, and then where its next element goes.
  for (const int64_t row : rows) ++next[row];
  int64_t total = 0;
  for (size_t row = 0; row < next.size(); ++row) {
    is_empty[row] = next[row] == 0;
    total += std::max<int64_t>(std::exchange(next[row], total), 1);
  }
  int64_t* indices = c.set_output(0, Tensor::Zeros(DType::kInt64, {total, rank})).data<int64_t>();
  Tensor& values = c.AllocateOutput(1, {total});
  for (size_t row = 0; row < next.size(); ++row) {
    if (!is_empty[row]) continue;
    indices[next[row] * rank] = row;
    CopyElements(c.input(3), 0, values, next[row], 1);
  }
  const std::span<int64_t> places = c.output(3).elements<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    places[i] = next[rows[i]]++;
    std::copy_n(coordinates + i * rank, rank, indices + places[i] * rank);
  }
  ScatterRows(c.input(1), places, 1, values);
  return OkStatus();
}

StatusOr<Shapes> FillGradientShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape places, WithRank(c.shape(0), 1, "reverse_index_map"));
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "grad_values"));
  return Shapes{places, Shape()};
}

// The elements that were given keep their gradients, and the default gets the rest.
Status FillGradient(KernelContext& c) {
  const Tensor& gradient = c.input(1);
  GM_ASSIGN_OR_RETURN(const Rows places, CheckedRows(c.input(0), gradient.size()));
  c.set_output(0, TakeRows(gradient, places, {}));
  Tensor rest = gradient.Clone();
  const DType dtype = gradient.dtype();
  ScatterRows(Tensor::Zeros(dtype, {std::ssize(places)}), places, 1, rest);
  const Reducer sum = Reducer::Of<formula::Add>(dtype, AccumulatorOf(dtype));
  return SetOutput(c, 1, CastTo(dtype, ReduceAxes(sum, std::move(rest), {true}, {})));
}

StatusOr<Shapes> SetOperationShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 2, "set1"));
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 1, 2, "set2"));
  const auto groups_of = [](const Shape& sets) { return sets.has_rank() ? sets.Removing(sets.rank() - 1) : sets; };
  const StatusOr<Shape> groups = Merge(groups_of(c.shape(0)), groups_of(c.shape(1)));
  if (!groups.ok())
    return InvalidArgument("Shapes ", c.shape(0), " and ", c.shape(1), " differ before their last axis");
  const int64_t rank = groups->has_rank() ? groups->rank() + 1 : Shape::kUnknown;
  return Shapes{{Shape::kUnknown, rank}, {Shape::kUnknown}, {rank}};
}

// Each row along the last axis is a set. The result has each row's members in ascending order.
Status SetOperation(KernelContext& c) {
  const auto& operation = c.attr<std::string>("set_operation");
  const bool keep_only_a = operation == "a-b" || operation == "union";
  const bool keep_only_b = operation == "b-a" || operation == "union";
  const bool keep_both = operation == "intersection" || operation == "union";
  const int last = c.input(0).rank() - 1;
  const int64_t a_width = c.input(0).dim(last);
  Shape shape = c.shape(0);
  const int64_t width = shape[last] += c.input(1).dim(last);
  GM_RETURN_IF_ERROR(shape.Check());
  Tensor both(c.input(0).dtype(), shape);
  JoinColumns(
      2, [&](int64_t i) -> const Tensor& { return c.input(i); }, Extent(shape, 0, last), both);

  const bool is_text = both.dtype() == DType::kString;
  const Ints numbers = is_text ? Ints() : ToInts(both);
  const auto less = [&](int64_t i, int64_t j) {
    return is_text ? both.data<std::string>()[i] < both.data<std::string>()[j] : numbers[i] < numbers[j];
  };
  Rows members;  // Positions in `both`.
  Rows places;   // Positions in a result of that shape too.
  int64_t longest = 0;
  std::vector<int64_t> order;
  for (int64_t start = 0; start < both.size(); start += width) {
    order.resize(width);
    std::iota(order.begin(), order.end(), start);
    std::sort(order.begin(), order.end(), less);
    int64_t length = 0;
    for (int64_t i = 0; i < width;) {
      const int64_t member = order[i];
      bool in_a = false;
      bool in_b = false;
      for (; i < width && !less(member, order[i]); ++i) (order[i] - start < a_width ? in_a : in_b) = true;
      if (!(in_a && in_b ? keep_both : in_a ? keep_only_a : keep_only_b)) continue;
      members.push_back(member);
      places.push_back(start + length++);
    }
    longest = std::max(longest, length);
  }
  c.set_output(0, Coordinates(places, shape));
  c.set_output(1, TakeRows(both, members, {}));
  shape[last] = longest;
  return SetInts(c, 2, {shape.rank()}, shape.dims());
}

}  // namespace

void AddSparseOps(OpRegistry& ops) {
  ops.Add(
         "SparseToDense<validate_indices: bool = true, T: plain|string, Tindices: int32|int64>"
         "(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> (dense: T)")
      .Shape(DenseShape)
      .Kernel(ToDense);
  ops.Add(
         "SparseReorder<T>(input_indices: int64, input_values: T, input_shape: int64)"
         " -> (output_indices: int64, output_values: T)")
      .Shape(ReorderedShapes)
      .Kernel(Reorder)
      .Costly();
  ops.Add(
         "SparseSlice<T>(indices: int64, values: T, shape: int64, start: int64, size: int64)"
         " -> (output_indices: int64, output_values: T, output_shape: int64)")
      .Shape(SlicedShapes)
      .Kernel(Slice);
  ops.Add(
         "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
         " -> (output_indices: int64, output_shape: int64)")
      .Shape(SparseReshapeShapes)
      .Kernel(SparseReshape);
  ops.Add(
         "SparseFillEmptyRows<T>(indices: int64, values: T, dense_shape: int64, default_value: T)"
         " -> (output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64)")
      .Shape(FilledRowsShapes)
      .Kernel(FillEmptyRows);
  ops.Add(
         "SparseFillEmptyRowsGrad<T: numeric>(reverse_index_map: int64, grad_values: T)"
         " -> (d_values: T, d_default_value: T)")
      .Shape(FillGradientShapes)
      .Kernel(FillGradient);
  // validate_indices speaks of sparse inputs, and this op has none.
  ops.Add(
         "DenseToDenseSetOperation<set_operation: 'a-b'|'b-a'|'intersection'|'union', validate_indices: bool = true, "
         "T: signed|uint8|uint16|string>(set1: T, set2: T)"
         " -> (result_indices: int64, result_values: T, result_shape: int64)")
      .Shape(SetOperationShapes)
      .Kernel(SetOperation);
}

}  // namespace graphmill::kernels
