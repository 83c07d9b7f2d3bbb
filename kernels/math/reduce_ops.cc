#include <numeric>

#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/reduction.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

Status MarkAxes(const Tensor& axes, AxisMask& reduced) {
  const int64_t rank = std::ssize(reduced);
  for (int64_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes.dtype() == DType::kInt32 ? axes.data<int32_t>()[i] : axes.data<int64_t>()[i];
    if (axis < -rank || axis >= rank) {
      return InvalidArgument("Invalid reduction dimension (", axis, ") for input with ", rank, " dimension(s)");
    }
    if (std::exchange(reduced[axis < 0 ? axis + rank : axis], true)) {
      return InvalidArgument("Invalid reduction arguments: Axes contains duplicate dimension: ", axis);
    }
  }
  return OkStatus();
}

Shape Without(const Shape& shape, const AxisMask& reduced, bool keep_dims) {
  Ints dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!reduced[axis] || keep_dims) dims.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return Shape(std::move(dims));
}

StatusOr<Shape> ReducedShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  const bool keep_dims = c.attr<bool>("keep_dims");
  if (!input.has_rank()) return input;
  if (c.value(1) == nullptr) return keep_dims ? Shape::UnknownDims(input.rank()) : Shape::UnknownRank();
  AxisMask reduced(input.rank(), false);
  GM_RETURN_IF_ERROR(MarkAxes(*c.value(1), reduced));
  return Without(input, reduced, keep_dims);
}

// Turns the reduction of `count` elements into the op's result.
using Finish = void (*)(Tensor& totals, int64_t count);

KernelFunction ReduceKernel(const KernelSetup& setup, const Reducer& reducer, DType accumulator,
                            Finish finish = nullptr) {
  return [=, keep_dims = setup.attr<bool>("keep_dims")](KernelContext& c) {
    const DType dtype = c.input(0).dtype();
    const int64_t size = c.input(0).size();
    AxisMask reduced(c.input(0).rank(), false);
    GM_RETURN_IF_ERROR(MarkAxes(c.input(1), reduced));
    const Shape shape = Without(c.shape(0), reduced, keep_dims);
    Tensor y = ReduceAxes(reducer, CastTo(accumulator, c.TakeInput(0)), reduced, shape);
    if (finish != nullptr && y.size() > 0) finish(y, size / y.size());
    c.set_output(0, CastTo(dtype, std::move(y)));
    return OkStatus();
  };
}

template <class F>
KernelFunction MakeReduce(const KernelSetup& setup) {
  const DType accumulator = AccumulatorOf(setup.op.inputs[0].dtype);
  return ReduceKernel(setup, Reducer::Of<F>(accumulator), accumulator);
}

// The mean of nothing is NaN, or 0 for integers. The mean of one element is the input's own buffer, not to be written.
void DivideByCount(Tensor& totals, int64_t count) {
  if (count == 1) return;
  const Elementwise divide(Loops().binary.of<formula::Div>()[totals.dtype()], totals.dtype(), totals.dtype());
  if (count > 0 || !IntegerTypes::kSet.contains(totals.dtype())) {
    Apply(divide, totals, CastTo(totals.dtype(), Tensor::Scalar(count)), totals);
  }
}

KernelFunction MakeMean(const KernelSetup& setup) {
  const DType dtype = setup.attr<DType>("T");
  const DType accumulator = SignedTypes::kSet.contains(dtype)     ? DType::kInt64
                            : UnsignedTypes::kSet.contains(dtype) ? DType::kUInt64
                                                                  : AccumulatorOf(dtype);
  return ReduceKernel(setup, Reducer::Of<formula::Add>(accumulator), accumulator, DivideByCount);
}

OpBuilder AddReduction(OpRegistry& ops, std::string_view name, std::string_view types) {
  return ops
      .Add(Cat(name, "<keep_dims: bool = false, T: ", types,
               ", Tidx: int32|int64 = int32>(input: T, reduction_indices: Tidx) -> (output: T)"))
      .StaticShape(ReducedShape);
}

StatusOr<Shape> ArgShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  GM_RETURN_IF_ERROR(WithRank(c.shape(1), 0, "dim").status());
  if (!input.has_rank()) return input;
  const std::optional<Ints> dimension = c.known_ints(1);
  if (!dimension) return Shape::UnknownDims(std::max(input.rank() - 1, 0));
  const StatusOr<int> axis = ResolveAxis(dimension->front(), input.rank());
  if (!axis.ok()) {
    return InvalidArgument("Expected dimension in the range [", -input.rank(), ", ", input.rank(), "), but got ",
                           dimension->front());
  }
  if (input[*axis] == 0) return InvalidArgument("Reduction axis ", dimension->front(), " is empty in shape ", input);
  return input.Removing(*axis);
}

// Finds the first best of `length` elements, `inner` apart, for the results [begin, end). NaN never wins.
template <class Reduction, class Better, class T>
void FindBest(const T* x, int64_t length, int64_t inner, int64_t begin, int64_t end, int64_t* positions) {
  constexpr int64_t kStrip = 256;
  for (int64_t columns = 0; begin < end; begin += columns) {
    columns = std::min({kStrip, end - begin, inner - begin % inner});
    const T* row = x + begin / inner * length * inner + begin % inner;
    T best[kStrip];
    std::fill_n(best, columns, formula::Identity<Reduction, T>());
    std::fill_n(positions + begin, columns, 0);
    const auto consider = [&](T candidate, int64_t position, int64_t column) {
      if (!Better()(candidate, best[column])) return;
      best[column] = candidate;
      positions[begin + column] = position;
    };
    if (inner == 1) {
      for (int64_t i = 0; i < length; ++i) consider(row[i], i, 0);
      continue;
    }
    for (int64_t i = 0; i < length; ++i, row += inner) {
      for (int64_t column = 0; column < columns; ++column) consider(row[column], i, column);
    }
  }
}

template <class Reduction, class Better>
Status ArgBest(KernelContext& c) {
  const int axis = *ResolveAxis(c.ints(1)[0], c.input(0).rank());
  const Tensor x = CastTo(AccumulatorOf(c.input(0).dtype()), c.input(0));
  const int64_t length = x.dim(axis);
  const int64_t inner = x.shape().From(axis + 1).num_elements();
  Tensor positions(DType::kInt64, c.output_shape(0));
  ParallelFor(positions.size(), static_cast<double>(length) / 2, [&](int64_t begin, int64_t end) {
    Union<IntegerTypes, Types<float, double, bool>>::Visit(x.dtype(), [&]<class T>() {
      FindBest<Reduction, Better>(x.data<T>(), length, inner, begin, end, positions.data<int64_t>());
    });
  });
  c.set_output(0, CastTo(c.op().outputs[0].dtype, std::move(positions)));
  return OkStatus();
}

StatusOr<Shape> UnsortedSegmentShape(const ShapeContext& c) {
  const Shape& data = c.shape(0);
  const Shape& ids = c.shape(1);
  if (c.shape(2).rank() != 0) return InvalidArgument("num_segments should be a scalar, not shape ", c.shape(2));
  const std::optional<Ints> count = c.known_ints(2);
  if (count && count->front() < 0)
    return InvalidArgument("Input num_segments == ", count->front(), " must not be negative.");
  if (!data.has_rank() || !ids.has_rank()) return Shape::UnknownRank();
  if (data.rank() < ids.rank() || !data.Slice(0, ids.rank()).CompatibleWith(ids)) {
    return InvalidArgument("data.shape = ", data, " does not start with segment_ids.shape = ", ids);
  }
  return data.From(ids.rank()).Inserting(0, count ? count->front() : Shape::kUnknown);
}

// A counting sort, which keeps the rows of a segment in order. Rows with a negative id belong to no segment.
StatusOr<Segments> GroupRows(std::span<const int64_t> ids, int64_t count) {
  Segments segments;
  std::vector<int64_t>& starts = segments.starts;
  starts.resize(count + 1);
  for (int64_t row = 0; row < std::ssize(ids); ++row) {
    if (ids[row] >= count)
      return InvalidArgument("segment_ids[", row, "] = ", ids[row], " is out of range [0, ", count, ")");
    if (ids[row] >= 0) ++starts[ids[row]];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  segments.rows.resize(starts.back());
  for (int64_t row = std::ssize(ids) - 1; row >= 0; --row) {
    if (ids[row] >= 0) segments.rows[--starts[ids[row]]] = row;
  }
  return segments;
}

template <class F>
Status ReduceUnsortedSegments(KernelContext& c) {
  const DType dtype = c.input(0).dtype();
  Tensor y(AccumulatorOf(dtype), c.output_shape(0));
  if (y.size() > 0 || c.input(0).size() > 0) {
    // The ids are read twice, so they must not change in between.
    const Tensor ids = CastTo(DType::kInt64, c.input(1)).Frozen();
    GM_ASSIGN_OR_RETURN(const Segments segments, GroupRows(ids.elements<int64_t>(), y.dim(0)));
    if (y.size() > 0) ReduceSegments(Reducer::Of<F>(y.dtype()), CastTo(y.dtype(), c.input(0)), segments, y);
  }
  c.set_output(0, CastTo(dtype, std::move(y)));
  return OkStatus();
}

}  // namespace

void AddReduceOps(OpRegistry& ops) {
  AddReduction(ops, "Sum", "numeric").PreparedKernel(MakeReduce<formula::Add>);
  AddReduction(ops, "Mean", "numeric").PreparedKernel(MakeMean);
  AddReduction(ops, "Prod", "numeric").PreparedKernel(MakeReduce<formula::Mul>);
  AddReduction(ops, "Max", "real").PreparedKernel(MakeReduce<formula::Maximum>);
  AddReduction(ops, "Min", "real").PreparedKernel(MakeReduce<formula::Minimum>);
  ops.Add(
         "All<keep_dims: bool = false, Tidx: int32|int64 = int32>(input: bool, reduction_indices: Tidx) -> (output: "
         "bool)")
      .StaticShape(ReducedShape)
      .PreparedKernel(MakeReduce<formula::LogicalAnd>);
  ops.Add(
         "Any<keep_dims: bool = false, Tidx: int32|int64 = int32>(input: bool, reduction_indices: Tidx) -> (output: "
         "bool)")
      .StaticShape(ReducedShape)
      .PreparedKernel(MakeReduce<formula::LogicalOr>);
  ops.Add(
         "ArgMax<T: real|bool, Tidx: int16|int32|int64 = int32, output_type: int16|uint16|int32|int64 = int64>"
         "(input: T, dimension: Tidx) -> (output: output_type)")
      .Shape(ArgShape)
      .Kernel(ArgBest<formula::Maximum, formula::Greater>);
  ops.Add(
         "ArgMin<T: real|bool, Tidx: int32|int64 = int32, output_type: int32|int64 = int64>"
         "(input: T, dimension: Tidx) -> (output: output_type)")
      .Shape(ArgShape)
      .Kernel(ArgBest<formula::Minimum, formula::Less>);
  ops.Add(
         "UnsortedSegmentSum<T: numeric, Tindices: int16|int32|int64, Tnumsegments: int32|int64 = int32>"
         "(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T)")
      .Shape(UnsortedSegmentShape)
      .Kernel(ReduceUnsortedSegments<formula::Add>);
}

}  // namespace graphmill::kernels
