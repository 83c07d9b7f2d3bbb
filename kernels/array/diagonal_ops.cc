// The ops on the diagonals of matrices.

#include <cstring>

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/expression.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// The diagonal, of shape `shape`, of a tensor that has those axes twice over.
Layout DiagonalOf(const Shape& shape) {
  Layout layout(shape);
  for (int64_t& stride : layout.strides) stride *= shape.num_elements() + 1;
  return layout;
}

StatusOr<Shape> DiagShape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 1, "diagonal"));
  return c.shape(0).Appending(c.shape(0));
}

Status Diag(KernelContext& c) {
  Tensor& output = c.set_output(0, Tensor::Zeros(c.input(0).dtype(), c.output_shape(0), c.device()));
  return CopyBroadcast(c.input(0), output, DiagonalOf(c.shape(0)));
}

StatusOr<Shape> DiagPartShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return input;
  const int half = input.rank() / 2;
  StatusOr<Shape> shape = Merge(input.Slice(0, half), input.From(half));
  if (half > 0 && shape.ok()) return shape;
  return InvalidArgument("The shape of input must be that of its diagonal twice over, but is ", input);
}

StatusOr<Shape> BandShape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 2, "input"));
  GM_RETURN_IF_ERROR(WithRank(c.shape(1), 0, "num_lower").status());
  GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "num_upper").status());
  return c.shape(0);
}

// `input` has the elements of `band`, and may be them.
void KeepBand(const std::byte* input, int64_t lower, int64_t upper, Tensor& band) {
  const int64_t rows = band.dim(band.rank() - 2);
  const int64_t columns = band.dim(band.rank() - 1);
  const int64_t bytes = SizeOf(band.dtype());
  const int64_t row_bytes = columns * bytes;
  ParallelFor(band.size() / columns, row_bytes * kNanosPerByte, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin, row = begin % rows; i < end; ++i, row = row + 1 == rows ? 0 : row + 1) {
      const int64_t left = (lower < 0 ? 0 : std::clamp<int64_t>(row - lower, 0, columns)) * bytes;
      const int64_t right = (upper < 0 ? columns : std::min(row + upper + 1, columns)) * bytes;
      std::byte* to = band.raw() + i * row_bytes;
      std::memset(to, 0, left);
      if (input != band.raw()) std::memcpy(to + left, input + i * row_bytes + left, right - left);
      std::memset(to + right, 0, row_bytes - right);
    }
  });
}

Status BandPart(KernelContext& c) {
  const Shape& shape = c.output_shape(0);
  const int64_t rows = shape[shape.rank() - 2];
  const int64_t columns = shape[shape.rank() - 1];
  const int64_t lower = c.ints(1)[0];
  const int64_t upper = c.ints(2)[0];
  if (lower > rows || upper > columns) {
    return InvalidArgument("num_lower and num_upper must be negative or at most the numbers of rows and columns, ",
                           rows, " and ", columns, ", but are ", lower, " and ", upper);
  }
  if (c.input(0).size() == 0 || (lower < 0 && upper < 0)) return SetOutput(c, 0, c.TakeInput(0).Frozen());
  if (c.device() == nullptr) {
    const std::byte* input = c.input(0).raw();
    KeepBand(input, lower, upper, c.CanOverwrite(0) ? c.set_output(0, c.TakeInput(0)) : c.output(0));
    return OkStatus();
  }
  Tensor mask(DType::kBool, {rows, columns});
  std::ranges::fill(mask.elements<bool>(), true);
  KeepBand(mask.raw(), lower, upper, mask);
  const DType dtype = c.input(0).dtype();
  std::array<Expression, 3> operands = {mask, c.TakeInput(0), Tensor::Zeros(dtype, {})};
  return SetOutput(c, 0, Expression({Recipe::kSelect}, dtype, operands).Compute(c.device()));
}

}  // namespace

void AddDiagonalOps(OpRegistry& ops) {
  ops.Add("Diag<T: numeric>(diagonal: T) -> (output: T)").OnGpu().Shape(DiagShape).Kernel(Diag);
  ops.Add("DiagPart<T: numeric>(input: T) -> (diagonal: T)").OnGpu().Shape(DiagPartShape).Kernel([](KernelContext& c) {
    return SetOutput(c, 0, Extract(c.input(0), DiagonalOf(c.output_shape(0))));
  });
  ops.Add(
         "MatrixBandPart<T: plain, Tindex: int32|int64 = int64>(input: T, num_lower: Tindex, num_upper: Tindex) -> "
         "(band: T)")
      .OnGpu()
      .Shape(BandShape)
      .Kernel(BandPart);
}

}  // namespace graphmill::kernels
