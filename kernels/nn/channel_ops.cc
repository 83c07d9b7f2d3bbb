// The ops that have one parameter for each channel: biases and batch normalisation.

#include <cmath>
#include <limits>

#include "kernels/math/elementwise.h"
#include "kernels/math/fusion.h"
#include "kernels/math/reduction.h"
#include "kernels/nn/data_format.h"
#include "kernels/nn/loops.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// The shape of a vector with an element for each channel of the first input.
StatusOr<Shape> BiasShape(const ShapeContext& c) {
  const Shape& x = c.shape(0);
  if (!x.has_rank()) return Shape::UnknownDims(1);
  if (x.rank() < 2) return InvalidArgument("Input tensor must be at least 2D: ", x);
  return Shape{x[DataFormat(c.op()).channel_axis(x.rank())]};
}

// `channels` with what an input adds to it, or an error if the input is not such a vector.
StatusOr<Shape> MergeChannels(const ShapeContext& c, int input, const Shape& channels) {
  if (c.shape(input).CompatibleWith(channels)) return Merge(c.shape(input), channels);
  return InvalidArgument(c.op().def->signature.inputs[input].name,
                         " must have one element for each channel, and so shape ", channels, ", but has shape ",
                         c.shape(input));
}

StatusOr<Shape> BiasAddShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(Shape channels, BiasShape(c));
  GM_ASSIGN_OR_RETURN(channels, MergeChannels(c, 1, channels));
  Shape shape = c.shape(0);
  if (shape.has_rank()) shape[DataFormat(c.op()).channel_axis(shape.rank())] = channels[0];
  return shape;
}

// A vector, shaped to broadcast along the channels of `x`.
Tensor AlongChannels(const DataFormat& format, const Shape& x, const Tensor& vector) {
  const int later_axes = x.rank() - 1 - format.channel_axis(x.rank());
  return later_axes == 0 ? vector : vector.Reshaped(vector.shape().Appending(Shape(Ints(later_axes, 1))));
}

KernelFunction MakeBiasAdd(const KernelSetup& setup) {
  const DataFormat format(setup.op);
  const auto plain = [format](KernelContext& c) {
    GM_RETURN_IF_ERROR(BiasAddShape(c).status());
    Tensor& y = c.CanOverwrite(0) ? c.set_output(0, c.input(0)) : c.AllocateOutput(0, c.shape(0));
    Combine<formula::Add>(c.input(0), AlongChannels(format, c.shape(0), c.input(1)), y);
    return OkStatus();
  };
  const auto expression_of = [format](std::span<Expression> operands) -> std::optional<Expression> {
    const Shape x = operands[0].shape();
    if (x.rank() < 2 || operands[1].shape() != Shape{x[format.channel_axis(x.rank())]}) return {};
    return std::move(operands[0]) + AlongChannels(format, x, std::move(operands[1]).Compute());
  };
  return Fusing(setup, expression_of, plain);
}

Status BiasAddGradient(KernelContext& c) {
  const DType dtype = c.input(0).dtype();
  AxisMask summed(c.input(0).rank(), true);
  summed[DataFormat(c.op()).channel_axis(c.input(0).rank())] = false;
  Tensor dy = CastTo(AccumulatorOf(dtype), c.TakeInput(0));
  const Reducer sum = Reducer::Of<formula::Add>(dy.dtype());
  c.set_output(0, CastTo(dtype, ReduceAxes(sum, std::move(dy), summed, c.output_shape(0))));
  return OkStatus();
}

// (data[pixel][c] - center[c]) * scale[c]
struct Centered {
  Expression unscaled() const { return Expression(data) - center; }

  ChannelTerm From(int64_t offset) const {
    if (!data.defined()) return {};
    return {data.data<float>() + offset, center.data<float>(), scale.defined() ? scale.data<float>() : nullptr};
  }

  Tensor data, center, scale;
};

// Each of the loops of batch normalisation makes a pass for each block of channels, over pixels that stay in the cache.
class PixelTiles {
 public:
  explicit PixelTiles(const Tensor& x)
      : channels_(x.dim(x.rank() - 1)),
        pixels_(x.size() / channels_),
        tile_pixels_(std::clamp<int64_t>(kTileElements / channels_, kLeastPixels, kMostPixels)) {}

  float pixels() const { return static_cast<float>(pixels_); }

  // For each channel, the sum of a * b without their scales.
  Tensor SumProducts(const Centered& a, const Centered& b) const {
    if (a.data.device() != nullptr) return SumOfRows((a.unscaled() * b.unscaled()).Compute(), {channels_});
    Tensor sums(DType::kFloat, {CeilDiv(pixels_, tile_pixels_), channels_});
    ForEach([&, loop = NnLoops().sum_products](int64_t tile, int64_t offset, int64_t pixels) {
      loop(a.From(offset), b.From(offset), pixels, channels_, sums.data<float>() + tile * channels_);
    });
    return SumOfRows(std::move(sums), {channels_});
  }

  // y = a + b + offsets[c], where b may be empty.
  void AddTerms(const Centered& a, const Centered& b, const Tensor& offsets, Tensor& y) const {
    if (y.device() != nullptr) {
      const Expression sum = a.unscaled() * a.scale + offsets;
      return (b.data.defined() ? sum + b.unscaled() * b.scale : sum).ComputeInto(y);
    }
    ForEach([&, loop = NnLoops().add_terms](int64_t /*tile*/, int64_t offset, int64_t pixels) {
      loop(a.From(offset), b.From(offset), offsets.data<float>(), pixels, channels_, y.data<float>() + offset);
    });
  }

 private:
  static constexpr int64_t kTileElements = 4096;
  static constexpr int64_t kLeastPixels = 8;
  static constexpr int64_t kMostPixels = 256;

  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    const double nanos_each = static_cast<double>(tile_pixels_ * channels_) * sizeof(float) * kNanosPerByte;
    ParallelFor(CeilDiv(pixels_, tile_pixels_), nanos_each, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        visit(tile, tile * tile_pixels_ * channels_, std::min(tile_pixels_, pixels_ - tile * tile_pixels_));
      }
    });
  }

  int64_t channels_;
  int64_t pixels_;
  int64_t tile_pixels_;
};

Tensor Divided(Tensor vector, float divisor) {
  return (std::move(vector) / Expression(Tensor::Scalar(divisor))).Compute();
}

Expression InverseDeviation(const KernelContext& c, const Tensor& variance) {
  return Map<formula::Rsqrt>(Expression(variance) + Tensor::Scalar(c.attr<float>("epsilon")));
}

Tensor ReusedOrNew(const Tensor& x) { return x.unique() ? x : Tensor(x.dtype(), x.shape(), x.device()); }

// The shape of a vector over the channels of `x`, which the inputs from `first` to `last` must have.
StatusOr<Shape> NormalizedChannels(const ShapeContext& c, const Shape& x, int first, int last) {
  if (x.has_rank() && x.rank() != 4 && x.rank() != 5) return InvalidArgument("x must be 4 or 5-dimensional: ", x);
  Shape channels = {x.has_rank() ? x[DataFormat(c.op()).channel_axis(x.rank())] : Shape::kUnknown};
  for (int input = first; input <= last; ++input) {
    GM_ASSIGN_OR_RETURN(channels, MergeChannels(c, input, channels));
  }
  return channels;
}

// Training with a factor of 1 replaces the running statistics, which then may be empty.
bool ReadsStatistics(const ShapeContext& c) {
  return !c.attr<bool>("is_training") || c.attr<float>("exponential_avg_factor") != 1;
}

StatusOr<Shapes> BatchNormShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(3), 1, "mean").status());
  GM_RETURN_IF_ERROR(WithRank(c.shape(4), 1, "variance").status());
  GM_ASSIGN_OR_RETURN(const Shape channels, NormalizedChannels(c, c.shape(0), 1, ReadsStatistics(c) ? 4 : 2));
  return Shapes{c.shape(0), channels, channels, channels, channels, {}};
}

// Moves the running statistic that is input `index` towards that of this batch.
Tensor Updated(const KernelContext& c, int index, const Tensor& of_batch) {
  if (!ReadsStatistics(c)) return of_batch;
  const float factor = c.attr<float>("exponential_avg_factor");
  return (Expression(c.input(index)) * Tensor::Scalar(1 - factor) + Expression(of_batch) * Tensor::Scalar(factor))
      .Compute();
}

Status BatchNorm(KernelContext& c) {
  const bool training = c.attr<bool>("is_training");
  const int64_t channels = c.input(1).size();
  c.set_output(5, Tensor::Scalar(0.0F));
  if (c.input(0).size() == 0) {
    c.output(0);
    Tensor unknown(DType::kFloat, {channels});
    std::ranges::fill(unknown.elements<float>(), std::numeric_limits<float>::quiet_NaN());
    for (int output = 1; output <= 4; ++output) c.set_output(output, unknown);
    return OkStatus();
  }
  const DataFormat format(c.op());
  const Tensor x = format.TakeInput(c, 0);
  const PixelTiles tiles(x);
  Tensor y = ReusedOrNew(x);
  const Tensor& mean = c.set_output(3, training ? Divided(SumOfRows(x, {channels}), tiles.pixels()) : c.input(3));
  Centered term = {x, mean};
  const Tensor& variance =
      c.set_output(4, training ? Divided(tiles.SumProducts(term, term), tiles.pixels()) : c.input(4));
  const float bias = std::max(tiles.pixels() - 1, 1.0f) / tiles.pixels();
  c.set_output(1, training ? Updated(c, 3, mean) : mean);
  c.set_output(2, training ? Updated(c, 4, Divided(variance, bias)) : variance);

  term.scale = (InverseDeviation(c, variance) * c.input(1)).Compute();
  tiles.AddTerms(term, {}, c.input(2), y);
  format.SetOutput(c, 0, std::move(y));
  return OkStatus();
}

StatusOr<Shapes> BatchNormGradientShapes(const ShapeContext& c) {
  const StatusOr<Shape> x = Merge(c.shape(0), c.shape(1));
  if (!x.ok()) return InvalidArgument("x and y_backprop must have the same shape: ", c.shape(1), " vs. ", c.shape(0));
  GM_ASSIGN_OR_RETURN(const Shape channels, NormalizedChannels(c, *x, 2, 4));
  return Shapes{*x, channels, channels, {0}, {0}};
}

Status BatchNormGradient(KernelContext& c) {
  const int64_t channels = c.input(2).size();
  const Tensor zeros = Tensor::Zeros(DType::kFloat, {channels}, c.device());
  c.output(3);
  c.output(4);
  if (c.input(0).size() == 0) {
    c.output(0);
    c.set_output(1, zeros);
    c.set_output(2, zeros);
    return OkStatus();
  }
  const DataFormat format(c.op());
  const Tensor dy = format.TakeInput(c, 0);
  const Tensor x = format.TakeInput(c, 1);
  const PixelTiles tiles(x);
  Tensor dx = ReusedOrNew(dy);
  const Expression inverse = InverseDeviation(c, c.input(4)).Compute();
  const Centered direct = {dy, zeros, (inverse * c.input(2)).Compute()};
  Centered centered = {x, c.input(3)};
  const Tensor& d_scale = c.set_output(1, (inverse * tiles.SumProducts(direct, centered)).Compute());
  // The sum of one pixel is its own buffer, which dx may overwrite.
  const Tensor& d_offset = c.set_output(2, SumOfRows(dy, {channels}).Writable());

  if (c.attr<bool>("is_training")) {
    // Each element also moves the batch's mean and variance.
    const Expression share = Expression(direct.scale) / Tensor::Scalar(-tiles.pixels());
    centered.scale = (share * d_scale * inverse).Compute();
    tiles.AddTerms(direct, centered, (share * d_offset).Compute(), dx);
  } else {
    tiles.AddTerms(direct, {}, zeros, dx);
  }
  format.SetOutput(c, 0, std::move(dx));
  return OkStatus();
}

}  // namespace

void AddChannelOps(OpRegistry& ops) {
  ops.Add("BiasAdd<T: numeric, data_format: 'NHWC'|'NCHW' = 'NHWC'>(value: T, bias: T) -> (output: T)")
      .StaticShape(BiasAddShape)
      .PreparedKernel(MakeBiasAdd)
      .Elementwise();
  ops.Add("BiasAddGrad<T: numeric, data_format: 'NHWC'|'NCHW' = 'NHWC'>(out_backprop: T) -> (output: T)")
      .Shape(BiasShape)
      .Kernel(BiasAddGradient)
      .OnGpu();

  constexpr char kBatchNormAttrs[] =
      "T: half|bfloat16|float, U: type(float), epsilon: float = 0.0001, "
      "data_format: 'NHWC'|'NCHW'|'NDHWC'|'NCDHW' = 'NHWC', is_training: bool = true";
  ops.Add(Cat("FusedBatchNormV3<", kBatchNormAttrs,
              ", exponential_avg_factor: float = 1>(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, "
              "batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)"))
      .Shape(BatchNormShapes)
      .Kernel(BatchNorm)
      .OnGpu();
  ops.Add(Cat("FusedBatchNormGradV3<", kBatchNormAttrs,
              ">(y_backprop: T, x: T, scale: float, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U) -> "
              "(x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_4: U, reserve_space_5: U)"))
      .Shape(BatchNormGradientShapes)
      .Kernel(BatchNormGradient)
      .OnGpu();
}

}  // namespace graphmill::kernels
