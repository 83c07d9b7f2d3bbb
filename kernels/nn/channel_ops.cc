// The ops that have one parameter for each channel: biases and batch normalisation.

#include <cmath>
#include <limits>

#include "kernels/math/elementwise.h"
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

Status BiasAdd(KernelContext& c) {
  const DType dtype = c.input(0).dtype();
  const int rank = c.input(0).rank();
  Tensor bias = c.input(1);
  if (const int spanned = rank - DataFormat(c.op()).channel_axis(rank); spanned > 1) {
    bias = bias.Reshaped(bias.shape().Appending(Shape(Ints(spanned - 1, 1))));
  }
  Tensor& y = c.CanOverwrite(0) ? c.set_output(0, c.input(0)) : c.output(0);
  Apply({Loops().binary.of<formula::Add>()[dtype], dtype, dtype}, c.input(0), bias, y);
  return OkStatus();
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

// Each of the loops of batch normalisation makes a pass for each block of channels, over pixels that stay in the cache.
class PixelTiles {
 public:
  explicit PixelTiles(const Tensor& x)
      : channels_(x.dim(x.rank() - 1)),
        pixels_(x.size() / channels_),
        tile_pixels_(std::clamp<int64_t>(kTileElements / channels_, kLeastPixels, kMostPixels)) {}

  float pixels() const { return static_cast<float>(pixels_); }

  // For each channel, the sum of a * b without their scales.
  Tensor SumProducts(const ChannelTerm& a, const ChannelTerm& b) const {
    Tensor sums(DType::kFloat, {CeilDiv(pixels_, tile_pixels_), channels_});
    ForEach([&, loop = NnLoops().sum_products](int64_t tile, int64_t offset, int64_t pixels) {
      loop(From(a, offset), From(b, offset), pixels, channels_, sums.data<float>() + tile * channels_);
    });
    return SumOfRows(std::move(sums), {channels_});
  }

  // y = a + b + offset
  void AddTerms(const ChannelTerm& a, const ChannelTerm& b, const float* offsets, Tensor& y) const {
    ForEach([&, loop = NnLoops().add_terms](int64_t /*tile*/, int64_t offset, int64_t pixels) {
      loop(From(a, offset), From(b, offset), offsets, pixels, channels_, y.data<float>() + offset);
    });
  }

 private:
  static constexpr int64_t kTileElements = 4096;
  static constexpr int64_t kLeastPixels = 8;
  static constexpr int64_t kMostPixels = 256;

  static ChannelTerm From(ChannelTerm term, int64_t offset) {
    if (term.data != nullptr) term.data += offset;
    return term;
  }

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

// The vector of `formula(channel)`.
template <class Formula>
Tensor PerChannel(int64_t channels, const Formula& formula) {
  Tensor vector(DType::kFloat, {channels});
  for (int64_t i = 0; i < channels; ++i) vector.data<float>()[i] = formula(i);
  return vector;
}

Tensor Divided(Tensor vector, float divisor) {
  vector = std::move(vector).Writable();
  for (float& x : vector.elements<float>()) x /= divisor;
  return vector;
}

Tensor InverseDeviation(const KernelContext& c, const Tensor& variance) {
  const float epsilon = c.attr<float>("epsilon");
  return PerChannel(variance.size(), [&](int64_t i) { return 1 / std::sqrt(variance.data<float>()[i] + epsilon); });
}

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
  return PerChannel(of_batch.size(), [&](int64_t i) {
    return (1 - factor) * c.input(index).data<float>()[i] + factor * of_batch.data<float>()[i];
  });
}

Status BatchNorm(KernelContext& c) {
  const bool training = c.attr<bool>("is_training");
  const int64_t channels = c.input(1).size();
  c.output(5).item<float>() = 0;
  if (c.input(0).size() == 0) {
    c.output(0);
    const Tensor unknown = PerChannel(channels, [](int64_t) { return std::numeric_limits<float>::quiet_NaN(); });
    for (int output = 1; output <= 4; ++output) c.set_output(output, unknown);
    return OkStatus();
  }
  const DataFormat format(c.op());
  const Tensor x = format.TakeInput(c, 0);
  const PixelTiles tiles(x);
  const Tensor& mean = c.set_output(3, training ? Divided(SumOfRows(x, {channels}), tiles.pixels()) : c.input(3));
  ChannelTerm term = {x.data<float>(), mean.data<float>(), nullptr};
  const Tensor& variance =
      c.set_output(4, training ? Divided(tiles.SumProducts(term, term), tiles.pixels()) : c.input(4));
  const float bias = std::max(tiles.pixels() - 1, 1.0f) / tiles.pixels();
  c.set_output(1, training ? Updated(c, 3, mean) : mean);
  c.set_output(2, training ? Updated(c, 4, Divided(variance, bias)) : variance);

  Tensor scale = InverseDeviation(c, variance);
  for (int64_t i = 0; i < channels; ++i) scale.data<float>()[i] *= c.input(1).data<float>()[i];
  term.scale = scale.data<float>();
  Tensor y = x.unique() ? x : Tensor(DType::kFloat, x.shape());
  tiles.AddTerms(term, {}, c.input(2).data<float>(), y);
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
  const Tensor zeros = Tensor::Zeros(DType::kFloat, {channels});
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
  const Tensor inverse_deviation = InverseDeviation(c, c.input(4));
  const auto* inverse = inverse_deviation.data<float>();
  const Tensor gain = PerChannel(channels, [&](int64_t i) { return c.input(2).data<float>()[i] * inverse[i]; });
  const ChannelTerm direct = {dy.data<float>(), zeros.data<float>(), gain.data<float>()};
  ChannelTerm centered = {x.data<float>(), c.input(3).data<float>(), nullptr};

  auto* d_scale = c.set_output(1, tiles.SumProducts(direct, centered)).data<float>();
  for (int64_t i = 0; i < channels; ++i) d_scale[i] *= inverse[i];
  const auto* d_offset = c.set_output(2, SumOfRows(dy, {channels})).data<float>();

  Tensor dx = dy.unique() ? dy : Tensor(DType::kFloat, dy.shape());
  if (c.attr<bool>("is_training")) {
    // Each element also moves the batch's mean and variance.
    const auto share = [&](int64_t i) { return -direct.scale[i] / tiles.pixels(); };
    const Tensor by_mean = PerChannel(channels, [&](int64_t i) { return share(i) * d_offset[i]; });
    const Tensor by_variance = PerChannel(channels, [&](int64_t i) { return share(i) * d_scale[i] * inverse[i]; });
    centered.scale = by_variance.data<float>();
    tiles.AddTerms(direct, centered, by_mean.data<float>(), dx);
  } else {
    tiles.AddTerms(direct, {}, zeros.data<float>(), dx);
  }
  format.SetOutput(c, 0, std::move(dx));
  return OkStatus();
}

}  // namespace

void AddChannelOps(OpRegistry& ops) {
  ops.Add("BiasAdd<T: numeric, data_format: 'NHWC'|'NCHW' = 'NHWC'>(value: T, bias: T) -> (output: T)")
      .Shape(BiasAddShape)
      .Kernel(BiasAdd);
  ops.Add("BiasAddGrad<T: numeric, data_format: 'NHWC'|'NCHW' = 'NHWC'>(out_backprop: T) -> (output: T)")
      .Shape(BiasShape)
      .Kernel(BiasAddGradient);

  constexpr char kBatchNormAttrs[] =
      "T: half|bfloat16|float, U: type(float), epsilon: float = 0.0001, "
      "data_format: 'NHWC'|'NCHW'|'NDHWC'|'NCDHW' = 'NHWC', is_training: bool = true";
  ops.Add(Cat("FusedBatchNormV3<", kBatchNormAttrs,
              ", exponential_avg_factor: float = 1>(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, "
              "batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)"))
      .Shape(BatchNormShapes)
      .Kernel(BatchNorm);
  ops.Add(Cat("FusedBatchNormGradV3<", kBatchNormAttrs,
              ">(y_backprop: T, x: T, scale: float, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U) -> "
              "(x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_4: U, reserve_space_5: U)"))
      .Shape(BatchNormGradientShapes)
      .Kernel(BatchNormGradient);
}

}  // namespace graphmill::kernels
