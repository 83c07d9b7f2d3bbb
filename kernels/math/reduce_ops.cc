#include "kernels/array/layout.h"
#include "kernels/gpu/primitives.h"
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

KernelFunction ReduceKernel(const KernelSetup& setup, const Reducer& reducer, Finish finish = nullptr) {
  return [=, keep_dims = setup.attr<bool>("keep_dims")](KernelContext& c) {
    const DType dtype = c.input(0).dtype();
    const int64_t size = c.input(0).size();
    AxisMask reduced(c.input(0).rank(), false);
    GM_RETURN_IF_ERROR(MarkAxes(c.input(1), reduced));
    const Shape shape = Without(c.shape(0), reduced, keep_dims);
    Tensor y = ReduceAxes(reducer, c.TakeInput(0), reduced, shape);
    if (finish != nullptr && y.size() > 0) finish(y, size / y.size());
    c.set_output(0, CastTo(dtype, std::move(y)));
    return OkStatus();
  };
}

template <class F>
KernelFunction MakeReduce(const KernelSetup& setup) {
  const DType dtype = setup.op.inputs[0].dtype;
  return ReduceKernel(setup, Reducer::Of<F>(dtype, AccumulatorOf(dtype)));
}

// The mean of nothing is NaN, or 0 for integers. The mean of one element is the input's own buffer, not to be written.
void DivideByCount(Tensor& totals, int64_t count) {
  if (count > 1 || (count == 0 && !IntegerTypes::kSet.contains(totals.dtype())))
    CombineInto<formula::Div>(totals, Tensor::Scalar(count));
}

KernelFunction MakeMean(const KernelSetup& setup) {
  const DType dtype = setup.attr<DType>("T");
  return ReduceKernel(setup, Reducer::Of<formula::Add>(dtype, MeanAccumulatorOf(dtype)), DivideByCount);
}

// The square of a half may be too large for one.
template <DType kHalfPrecision>
void SquareInFloat(const void* x, void* y, int64_t count) {
  Loops().cast[kHalfPrecision][DType::kFloat](x, y, count);
  Loops().unary.of<formula::Square>()[DType::kFloat](y, y, count);
}

Reducer SumOfSquares(DType dtype) {
  Reducer reducer = Reducer::Of<formula::Add>(AccumulatorOf(dtype));
  reducer.prepare = dtype == DType::kHalf       ? SquareInFloat<DType::kHalf>
                    : dtype == DType::kBFloat16 ? SquareInFloat<DType::kBFloat16>
                                                : Loops().unary.of<formula::SquaredNorm>()[dtype];
  reducer.squares = true;
  return reducer;
}

KernelFunction MakeNorm(const KernelSetup& setup) {
  return ReduceKernel(setup, SumOfSquares(setup.attr<DType>("T")), [](Tensor& totals, int64_t /*count*/) {
    if (IntegerTypes::kSet.contains(totals.dtype())) totals = CastTo(DType::kDouble, totals);
    MapInPlace<formula::Sqrt>(totals);
  });
}

Status HalfSumOfSquares(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor sum = ReduceAxes(SumOfSquares(x.dtype()), x, AxisMask(x.rank(), true), {});
  CombineInto<formula::Mul>(sum, Tensor::Scalar(0.5F));
  c.set_output(0, CastTo(x.dtype(), std::move(sum)));
  return OkStatus();
}

OpBuilder AddReduction(OpRegistry& ops, std::string_view name, std::string_view types) {
  return ops
      .Add(Cat(name, "<keep_dims: bool = false, T: ", types,
               ", Tidx: int32|int64 = int32>(input: T, reduction_indices: Tidx) -> (output: T)"))
      .StaticShape(ReducedShape)
      .OnGpu();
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

// Calls `visit(slab, column, columns)` for narrow strips that cover `x`, seen as slabs of rows that lie along `axis`.
template <class Visitor>
void ForEachStrip(const Tensor& x, int axis, double nanos_per_element, const Visitor& visit) {
  if (x.size() == 0) return;
  const int64_t width = Extent(x.shape(), axis + 1, x.rank());
  const int64_t strips = CeilDiv(width, ReduceLoops::kMostColumns);
  const int64_t tasks = Extent(x.shape(), 0, axis) * strips;
  ParallelFor(tasks, static_cast<double>(x.size()) / static_cast<double>(tasks) * nanos_per_element + 3,
              [&](int64_t begin, int64_t end) {
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t slab = strips == 1 ? task : task / strips;
                  const int64_t column = (task - slab * strips) * ReduceLoops::kMostColumns;
                  visit(slab, column, std::min(ReduceLoops::kMostColumns, width - column));
                }
              });
}

template <class F>
Status FindExtremes(KernelContext& c) {
  const int axis = *ResolveAxis(c.ints(1)[0], c.input(0).rank());
  const DType dtype = c.input(0).dtype();
  const Tensor x = CastTo(dtype == DType::kBool ? DType::kUInt8 : AccumulatorOf(dtype), c.input(0));
  const auto find = Loops().reduce.of<F>()[x.dtype()].find;
  const int64_t bytes = SizeOf(x.dtype());
  const int64_t rows = x.dim(axis);
  const int64_t width = Extent(x.shape(), axis + 1, x.rank());
  Tensor positions(DType::kInt64, c.output_shape(0), x.device());
  if (x.device() != nullptr) {
    on_gpu::FindExtremes(x, std::same_as<F, formula::Maximum>, rows, width, positions);
  } else {
    ForEachStrip(x, axis, 0.2, [&](int64_t slab, int64_t column, int64_t columns) {
      find(x.raw() + (slab * rows * width + column) * bytes, rows, columns, width,
           positions.data<int64_t>() + slab * width + column);
    });
  }
  c.set_output(0, CastTo(c.op().outputs[0].dtype, std::move(positions).On(nullptr)));
  return OkStatus();
}

StatusOr<Shape> ScanShape(const ShapeContext& c) {
  if (c.shape(1).rank() != 0) return InvalidArgument("ScanOp: axis must be a scalar, not ", c.shape(1));
  const int rank = c.shape(0).rank();
  if (const std::optional<Ints> axis = c.known_ints(1);
      axis && c.shape(0).has_rank() && !ResolveAxis(axis->front(), rank).ok()) {
    return InvalidArgument("ScanOp: Expected scan axis in the range [", -rank, ", ", rank, "), but got ",
                           axis->front());
  }
  return c.shape(0);
}

template <class F>
Status Scan(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.ints(1)[0], c.input(0).rank()));
  const Tensor x = CastTo(AccumulatorOf(c.input(0).dtype()), c.input(0));
  const ReduceLoops& loops = Loops().reduce.of<F>()[x.dtype()];
  const int64_t bytes = SizeOf(x.dtype());
  const int64_t rows = x.dim(axis);
  const int64_t width = Extent(x.shape(), axis + 1, x.rank());
  const int64_t first_row = c.attr<bool>("reverse") ? rows - 1 : 0;
  const int64_t stride = c.attr<bool>("reverse") ? -width : width;
  const int64_t lag = c.attr<bool>("exclusive") ? 1 : 0;
  Tensor y(x.dtype(), x.shape(), x.device());
  if (x.device() != nullptr && x.size() > 0) {
    on_gpu::Scan(Reducer::Of<F>(x.dtype()), x, rows, width, c.attr<bool>("reverse"), lag == 1, y);
  } else {
    ForEachStrip(x, axis, 0.5, [&](int64_t slab, int64_t column, int64_t columns) {
      const int64_t offset = ((slab * rows + first_row) * width + column) * bytes;
      if (lag == 1) loops.fill_identity(y.raw() + offset, columns);
      if (rows > lag)
        loops.scan(x.raw() + offset, rows - lag, columns, stride, y.raw() + offset + lag * stride * bytes);
    });
  }
  c.set_output(0, CastTo(c.input(0).dtype(), std::move(y)));
  return OkStatus();
}

template <class F>
void AddScan(OpRegistry& ops, std::string_view name) {
  ops.Add(Cat(name,
              "<exclusive: bool = false, reverse: bool = false, T: numeric, Tidx: int32|int64 = int32>"
              "(x: T, axis: Tidx) -> (out: T)"))
      .Shape(ScanShape)
      .OnGpu()
      .Kernel(Scan<F>);
}

}  // namespace

void AddReduceOps(OpRegistry& ops) {
  AddReduction(ops, "Sum", "numeric").PreparedKernel(MakeReduce<formula::Add>);
  AddReduction(ops, "Mean", "numeric").PreparedKernel(MakeMean);
  AddReduction(ops, "Prod", "numeric").PreparedKernel(MakeReduce<formula::Mul>);
  AddReduction(ops, "Max", "real").PreparedKernel(MakeReduce<formula::Maximum>);
  AddReduction(ops, "Min", "real").PreparedKernel(MakeReduce<formula::Minimum>);
  constexpr char kOfBools[] =
      "<keep_dims: bool = false, Tidx: int32|int64 = int32>(input: bool, reduction_indices: Tidx) -> (output: bool)";
  ops.Add(Cat("All", kOfBools)).StaticShape(ReducedShape).OnGpu().PreparedKernel(MakeReduce<formula::LogicalAnd>);
  ops.Add(Cat("Any", kOfBools)).StaticShape(ReducedShape).OnGpu().PreparedKernel(MakeReduce<formula::LogicalOr>);
  ops.Add(
         "ArgMax<T: real|bool, Tidx: int16|int32|int64 = int32, output_type: int16|uint16|int32|int64 = int64>"
         "(input: T, dimension: Tidx) -> (output: output_type)")
      .Shape(ArgShape)
      .OnGpu()
      .Kernel(FindExtremes<formula::Maximum>);
  ops.Add(
         "ArgMin<T: real|bool, Tidx: int32|int64 = int32, output_type: int32|int64 = int64>"
         "(input: T, dimension: Tidx) -> (output: output_type)")
      .Shape(ArgShape)
      .OnGpu()
      .Kernel(FindExtremes<formula::Minimum>);
  AddReduction(ops, "EuclideanNorm", "numeric").PreparedKernel(MakeNorm);
  ops.Add("L2Loss<T: floating>(t: T) -> (output: T)").StaticShape(ScalarOutputs).Kernel(HalfSumOfSquares).OnGpu();
  AddScan<formula::Add>(ops, "Cumsum");
  AddScan<formula::Mul>(ops, "Cumprod");
}

}  // namespace graphmill::kernels
