// The ops that a ragged tensor needs on its way from a parser to a model. Such a tensor is its values, and for each
// ragged axis a partition of the next level's items into rows.

#include <numeric>

#include "kernels/array/arguments.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

StatusOr<Shape> BinsShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const int64_t bins, SizeArgument(c, 1, "size"));
  const Shape& input = c.shape(0);
  if (input.rank() > 2) return InvalidArgument("input must be at most rank 2, but has shape ", input);
  if (!input.has_rank()) return input;
  return input.rank() == 2 ? Shape{input[0], bins} : Shape{bins};
}

// How often each number below `size` occurs in each row. The client turns row ids into row lengths with it.
Status Bincount(KernelContext& c) {
  const Tensor& weights = c.input(2);
  if (weights.size() > 0 && weights.shape() != c.shape(0)) {
    return InvalidArgument("weights must be empty or have the shape ", c.shape(0), ", not ", weights.shape());
  }
  const Tensor input = CastTo(DType::kInt64, c.input(0));
  const std::span<const int64_t> numbers = input.elements<int64_t>();
  Tensor& counts = c.set_output(0, Tensor::Zeros(weights.dtype(), c.output_shape(0)));
  const uint64_t bins = counts.dim(counts.rank() - 1);
  const int64_t width = counts.rank() == 2 ? input.dim(1) : input.size();
  bool has_negative = false;
  Types<int32_t, int64_t, float, double>::Visit(counts.dtype(), [&, binary = c.attr<bool>("binary_output")]<class T>() {
    const T* weight = weights.size() > 0 ? weights.data<T>() : nullptr;
    const auto count_row = [=, &has_negative](int64_t start, T* row) {
      for (int64_t i = start; i < start + width; ++i) {
        if (const int64_t number = numbers[i]; number < bins) [[likely]] {
          row[number] = binary ? 1 : formula::Add()(row[number], weight != nullptr ? weight[i] : T{1});
        } else {
          has_negative |= number < 0;
        }
      }
    };
    for (int64_t row = 0; row * width < input.size(); ++row) count_row(row * width, counts.data<T>() + row * bins);
  });
  return has_negative ? InvalidArgument("Input arr must be non-negative!") : OkStatus();
}

// For each ragged axis, where each of its rows starts, and then where the last one ends.
using Splits = std::vector<Ints>;

// The smallest dense shape that holds the tensor, or an error if the splits do not fit together.
StatusOr<Shape> BoundingShape(const Splits& splits, const Shape& values) {
  if (values.rank() == 0) return InvalidArgument("The values of a ragged tensor must be at least a vector");
  Ints sizes = {std::ssize(splits[0]) - 1};
  for (size_t axis = 0; axis < splits.size(); ++axis) {
    const Ints& starts = splits[axis];
    const int64_t items = axis + 1 < splits.size() ? std::ssize(splits[axis + 1]) - 1 : values[0];
    if (starts.empty() || starts.front() != 0 || starts.back() != items || !std::ranges::is_sorted(starts)) {
      return InvalidArgument("The row splits of ragged axis ", axis + 1, " must ascend from 0 to ", items);
    }
    int64_t& longest = sizes.emplace_back(0);
    for (size_t row = 1; row < starts.size(); ++row) longest = std::max(longest, starts[row] - starts[row - 1]);
  }
  return Shape(sizes).Appending(values.From(1));
}

// The rows of the values that lie within a dense shape, and the position of each in its outer axes.
struct Placed {
  Rows items;
  Rows positions;
};

Placed Place(const Splits& splits, const Shape& dense) {
  Placed placed{Rows(std::min(dense[0], std::ssize(splits[0]) - 1))};
  std::iota(placed.items.begin(), placed.items.end(), 0);
  placed.positions = placed.items;
  for (size_t axis = 0; axis < splits.size(); ++axis) {
    const Placed rows = std::exchange(placed, {});
    placed.items.reserve(splits[axis].back());
    placed.positions.reserve(splits[axis].back());
    const int64_t width = dense[axis + 1];
    for (size_t i = 0; i < rows.items.size(); ++i) {
      const int64_t start = splits[axis][rows.items[i]];
      const int64_t length = std::min(width, splits[axis][rows.items[i] + 1] - start);
      for (int64_t column = 0; column < length; ++column) {
        placed.items.push_back(start + column);
        placed.positions.push_back(rows.positions[i] * width + column);
      }
    }
  }
  return placed;
}

Shapes SparseShapes(const ShapeContext&) {
  return {Shape::UnknownDims(2), Shape::UnknownDims(1), Shape::UnknownDims(1)};
}

// From the coordinates of some rows, those of the `count` items in them. Row i has length(i).
template <class Length>
Tensor CoordinatesWithin(const Tensor& rows, int64_t count, Length length) {
  const int64_t rank = rows.dim(1);
  Tensor items(DType::kInt64, {count, rank + 1});
  int64_t* next = items.data<int64_t>();
  for (int64_t row = 0; row < rows.dim(0); ++row) {
    const int64_t* outer = rows.data<int64_t>() + row * rank;
    for (int64_t column = 0, columns = length(row); column < columns; ++column) {
      *next++ = outer[0];
      for (int64_t axis = 1; axis < rank; ++axis) *next++ = outer[axis];
      *next++ = column;
    }
  }
  return items;
}

Status ToSparse(KernelContext& c) {
  const Tensor& values = c.input(c.num_inputs() - 1);
  Splits splits;
  for (int i = 0; i + 1 < c.num_inputs(); ++i) splits.push_back(c.ints(i));
  GM_ASSIGN_OR_RETURN(const Shape dense, BoundingShape(splits, values.shape()));
  if (dense.rank() > Shape::kMaxRank) return dense.Check();
  c.set_output(1, ExtractRun(values, 0, {values.size()}));
  GM_RETURN_IF_ERROR(SetInts(c, 2, {dense.rank()}, dense.dims()));
  if (values.size() == 0) return SetOutput(c, 0, Tensor(DType::kInt64, {0, dense.rank()}));

  Tensor indices(DType::kInt64, {dense[0], 1});
  std::iota(indices.data<int64_t>(), indices.data<int64_t>() + dense[0], int64_t{0});
  for (const Ints& starts : splits) {
    indices = CoordinatesWithin(indices, starts.back(), [&](int64_t row) { return starts[row + 1] - starts[row]; });
  }
  for (const int64_t size : values.shape().dims().subspan(1)) {
    indices = CoordinatesWithin(indices, indices.dim(0) * size, [size](int64_t /*row*/) { return size; });
  }
  return SetOutput(c, 0, std::move(indices));
}

// Each partition is row splits, or the row of each item. In the second case a number of rows must come before it.
StatusOr<Splits> SplitsOf(const KernelContext& c) {
  constexpr int kFirstPartition = 3;
  const auto& forms = c.attr<std::vector<std::string>>("row_partition_types");
  if (forms.size() != c.num_inputs() - kFirstPartition || forms.back() == "FIRST_DIM_SIZE") {
    return InvalidArgument("row_partition_types must name each partition, and have a ragged axis");
  }
  Splits splits;
  int64_t rows = Shape::kUnknown;
  for (int i = 0; i < forms.size(); ++i) {
    const int input = kFirstPartition + i;
    if (forms[i] == "FIRST_DIM_SIZE" && i == 0) {
      GM_ASSIGN_OR_RETURN(rows, SizeArgument(c, input, "The number of rows"));
      continue;
    }
    if (forms[i] == "ROW_SPLITS") {
      splits.push_back(c.ints(input));
    } else if (forms[i] == "VALUE_ROWIDS" && rows >= 0 && rows < std::numeric_limits<int64_t>::max()) {
      GM_ASSIGN_OR_RETURN(const Rows ids, CheckedRows(c.input(input), rows));
      if (!std::ranges::is_sorted(ids)) return InvalidArgument("The row ids of a ragged tensor must be sorted");
      Tensor lengths = Tensor::Zeros(DType::kInt64, {rows + 1});
      for (const int64_t id : ids) ++lengths.data<int64_t>()[id + 1];
      Ints& starts = splits.emplace_back(ToInts(lengths));
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
    } else {
      return InvalidArgument("Partition ", i, " of a ragged tensor cannot be ", forms[i]);
    }
    rows = splits.back().empty() ? Shape::kUnknown : splits.back().back();
  }
  return splits;
}

// Rows are padded or cut to the shape that is asked for. Sizes that it leaves open are as large as they need to be.
Status ToDense(KernelContext& c) {
  const Tensor& values = c.input(1);
  GM_ASSIGN_OR_RETURN(const Splits splits, SplitsOf(c));
  GM_ASSIGN_OR_RETURN(Shape dense, BoundingShape(splits, values.shape()));
  const Shape inner = values.shape().From(1);
  if (c.input(0).rank() > 0) {
    const Shape asked(c.ints(0));
    if (asked.rank() != dense.rank() || !asked.From(splits.size() + 1).CompatibleWith(inner)) {
      return InvalidArgument("A ragged tensor of shape ", dense, " cannot take the shape ", asked);
    }
    for (int axis = 0; axis < dense.rank(); ++axis) {
      if (asked[axis] != Shape::kUnknown) dense[axis] = asked[axis];
    }
  }
  GM_RETURN_IF_ERROR(dense.Check());
  if (c.input(2).rank() > inner.rank()) {
    return InvalidArgument("default_value has shape ", c.shape(2), ", but stands for an item of shape ", inner);
  }
  Tensor& result = c.AllocateOutput(0, dense);
  GM_RETURN_IF_ERROR(CopyBroadcast(c.input(2), result, Layout(dense)));
  if (result.size() == 0) return OkStatus();
  const Placed placed = Place(splits, dense);
  ScatterRows(placed.items.size() == values.dim(0) ? values : TakeRows(values, placed.items, inner), placed.positions,
              inner.num_elements(), result);
  return OkStatus();
}

}  // namespace

void AddRaggedOps(OpRegistry& ops) {
  ops.Add(
         "DenseBincount<Tidx: int32|int64, T: int32|int64|float|double, binary_output: bool = false>(input: Tidx,"
         " size: Tidx, weights: T) -> (output: T)")
      .Shape(BinsShape)
      .Kernel(Bincount);
  ops.Add(
         "RaggedTensorToSparse<RAGGED_RANK: int >= 1, T, Tsplits: int32|int64 = int64>(rt_nested_splits:"
         " RAGGED_RANK*Tsplits, rt_dense_values: T) -> (sparse_indices: int64, sparse_values: T,"
         " sparse_dense_shape: int64)")
      .StaticShape(SparseShapes)
      .Kernel(ToSparse);
  ops.Add(
         "RaggedTensorToTensor<T: plain|string, Tindex: int32|int64, Tshape: int32|int64,"
         " num_row_partition_tensors: int >= 1, row_partition_types: list(string)>(shape: Tshape, values: T,"
         " default_value: T, row_partition_tensors: num_row_partition_tensors*Tindex) -> (result: T)")
      .StaticShape(UnknownOutputs)
      .Kernel(ToDense);
}

}  // namespace graphmill::kernels
