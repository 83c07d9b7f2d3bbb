// A convolution is the product of its filter and the Patches of its input. Where each group has one channel there is
// nothing to multiply out, and loops along the channels serve instead.

#include "kernels/nn/convolution.h"

#include "common/parallel.h"
#include "kernels/array/strided_copy.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/matrix_product.h"
#include "kernels/math/reduction.h"
#include "kernels/nn/patches.h"
#include "kernels/nn/winograd.h"

namespace graphmill::kernels {
namespace {

// A filter's gradient is summed in parts that depend only on the shapes, so that threads never change its bits.
constexpr int64_t kPixelsPerChannelwiseSum = 1024;

// For each group, its run of the channels of `c` = its patches, or their transpose, times its run of those of `b`.
void MultiplyPatches(const Convolution& convolution, const Tensor& x, bool transposed, const Tensor& b, Tensor& c) {
  const Patches patches(convolution.window, x, convolution.groups);
  const auto product_of = [&](int64_t group) {
    MatrixProduct product = patches.AsFactor(group, transposed);
    product.columns = convolution.out_channels / convolution.groups;
    const int64_t offset = group * product.columns * SizeOf(x.dtype());
    product.b = {b.raw() + offset, convolution.out_channels, false};
    product.c = c.raw() + offset;
    product.c_stride = convolution.out_channels;
    return product;
  };
  ParallelFor(convolution.groups, NanosToMultiply(x.dtype(), product_of(0)), [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) Multiply(x.dtype(), product_of(group));
  });
}

Tensor Convolve(const Convolution& convolution, const Tensor& x, const Tensor& filter) {
  if (Tensor y = winograd::Forward(convolution, x, filter); y.defined()) return y;
  Tensor y(x.dtype(), convolution.window.OutputShape(convolution.out_channels));
  MultiplyPatches(convolution, x, /*transposed=*/false, filter, y);
  return y;
}

// With strides of 1, the gradient of the input is a convolution too. It pays if there are enough channels to fill
// registers, and enough pixels to repay rearranging the filter.
bool IsWorthReversing(const Convolution& convolution) {
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kLeastPixels = 256;
  const Window& window = convolution.window;
  return window.rows.stride == 1 && window.columns.stride == 1 && !window.pointwise() &&
         convolution.in_channels / convolution.groups >= kLeastChannels &&
         window.batch * window.rows.input * window.columns.input >= kLeastPixels;
}

Tensor ConvolveInReverse(const Convolution& convolution, const Tensor& filter, const Tensor& dy) {
  const auto& [window, in_channels, out_channels, groups] = convolution;
  Layout reversed({window.rows.size, window.columns.size, in_channels / groups, groups, out_channels / groups});
  reversed.Reverse(0);
  reversed.Reverse(1);
  reversed.Permute(Ints{0, 1, 4, 3, 2});
  const Convolution backward{
      {window.batch, window.rows.Reversed(), window.columns.Reversed()}, out_channels, in_channels, groups};
  return Convolve(backward, dy, Extract(filter, reversed));
}

// Otherwise the gradient of the patches is written out, a tile at a time, and added to where they came from.
class PatchGradients {
 public:
  PatchGradients(const Convolution& convolution, const Tensor& filter, const Tensor& dy)
      : convolution_(convolution),
        filter_(filter),
        dy_(dy),
        sweep_(convolution.window.Forward(convolution.in_channels)),
        bytes_(SizeOf(dy.dtype())),
        group_inputs_(convolution.in_channels / convolution.groups),
        width_(sweep_.rows.window * sweep_.columns.window * group_inputs_) {}

  Tensor InputGradient() const {
    const DType dtype = dy_.dtype();
    const Shape shape = convolution_.window.InputShape(convolution_.in_channels);
    const int64_t image_pixels = dy_.dim(1) * dy_.dim(2);
    const int64_t pixels = dy_.dim(0) * image_pixels;
    if (convolution_.window.pointwise() && convolution_.groups == 1) {
      Tensor dx(dtype, shape);
      Multiply(dtype, ProductFor(0, pixels, 0, dx));
      return dx;
    }
    Tensor dx = Tensor::Zeros(dtype, shape);
    const int64_t most_pixels = std::min(pixels, std::max(kLeastTilePixels, kTileBytes / (width_ * bytes_)));
    // Patches overlap, so all those of an image are added by one thread.
    const int64_t task_pixels = std::max<int64_t>(1, most_pixels / image_pixels) * image_pixels;
    const int64_t tile_pixels = CeilDiv(task_pixels, CeilDiv(task_pixels, most_pixels));
    const double nanos = NanosToMultiply(dtype, {task_pixels, convolution_.out_channels, width_});
    ParallelFor(CeilDiv(pixels, task_pixels), nanos, [&](int64_t begin, int64_t end) {
      Tensor tile(dtype, {tile_pixels, width_});
      const int64_t last = std::min(pixels, end * task_pixels);
      for (int64_t first = begin * task_pixels; first < last; first += tile_pixels) {
        const int64_t count = std::min(tile_pixels, last - first);
        for (int64_t group = 0; group < convolution_.groups; ++group) {
          Multiply(dtype, ProductFor(first, count, group, tile));
          Scatter(tile, first, count, group, dx);
        }
      }
    });
    return dx;
  }

 private:
  // Each product packs the filter anew, so a tile has enough pixels to repay that even if it outgrows the cache.
  static constexpr int64_t kTileBytes = 256 << 10;
  static constexpr int64_t kLeastTilePixels = 192;

  // Pixels are those of the output, numbered on through the batch.
  MatrixProduct ProductFor(int64_t first, int64_t pixels, int64_t group, Tensor& tile) const {
    const int64_t channels = convolution_.out_channels;
    const int64_t depth = channels / convolution_.groups;
    return {.rows = pixels,
            .depth = depth,
            .columns = width_,
            .a = {dy_.raw() + (first * channels + group * depth) * bytes_, channels, false},
            .b = {filter_.raw() + group * depth * bytes_, channels, true},
            .c = tile.raw(),
            .c_stride = width_};
  }

  void Scatter(const Tensor& tile, int64_t first, int64_t pixels, int64_t group, Tensor& dx) const {
    const BinaryLoop add = Loops().binary.of<formula::Add>()[dx.dtype()];
    const Taps& down = sweep_.rows;
    const Taps& across = sweep_.columns;
    const bool taps_adjoin = across.source_step == 1 && convolution_.groups == 1;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t line = (first + pixel) / across.targets();
      const Taps::Run& row = down.runs[line % down.targets()];
      const Taps::Run& column = across.runs[(first + pixel) % across.targets()];
      const int64_t taps_each = taps_adjoin ? column.count : 1;
      for (int64_t i = 0; i < row.count; ++i) {
        const int64_t source_line = line / down.targets() * down.sources + row.source + i * down.source_step;
        for (int64_t j = 0; j < column.count; j += taps_each) {
          const int64_t source = source_line * across.sources + column.source + j * across.source_step;
          const int64_t tap = (row.tap + i) * across.window + column.tap + j;
          std::byte* sum = dx.raw() + (source * sweep_.channels + group * group_inputs_) * bytes_;
          add(sum, 1, tile.raw() + (pixel * width_ + tap * group_inputs_) * bytes_, 1, sum, taps_each * group_inputs_);
        }
      }
    }
  }

  const Convolution& convolution_;
  const Tensor& filter_;
  const Tensor& dy_;
  const Sweep sweep_;
  const int64_t bytes_;
  const int64_t group_inputs_;
  const int64_t width_;
};

bool IsChannelwise(const Convolution& convolution, DType dtype) {
  return convolution.groups > 1 && convolution.groups == convolution.in_channels &&
         NnLoops().weighted_sum[dtype] != nullptr;
}

// Repeats each channel of `x`, so that it has one for each of the output's.
Tensor WithOutputChannels(const Convolution& convolution, const Tensor& x) {
  if (convolution.out_channels == convolution.in_channels) return x;
  Layout repeated(x.shape());
  repeated.Repeat(4, convolution.out_channels / convolution.in_channels);
  return Extract(x, repeated).Reshaped(convolution.window.InputShape(convolution.out_channels));
}

Tensor ChannelwiseFilterGradient(const Convolution& convolution, const Tensor& x, const Tensor& dy) {
  const Sweep sweep = convolution.window.Forward(convolution.out_channels);
  const Shape filter = {sweep.rows.window, sweep.columns.window, sweep.channels};
  const int64_t lines = dy.dim(0) * dy.dim(1);
  const int64_t lines_each = CeilDiv(std::max(kPixelsPerChannelwiseSum, filter[0] * filter[1]), dy.dim(2));
  Tensor sums = Tensor::Zeros(x.dtype(), filter.Inserting(0, CeilDiv(lines, lines_each)));
  const double nanos_each = NanosPerLine(sweep, x.dtype()) * static_cast<double>(std::min(lines, lines_each));
  ParallelFor(sums.dim(0), nanos_each, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      NnLoops().filter_gradient[x.dtype()](sweep, {i * lines_each, std::min(lines, (i + 1) * lines_each)}, x.raw(),
                                           dy.raw(), sums.Row(i).raw());
    }
  });
  return SumOfRows(std::move(sums), filter);
}

}  // namespace

Tensor Convolution::Forward(const Tensor& x, const Tensor& filter) const {
  if (x.device() != nullptr) return on_gpu::Convolve(*this, x, filter);
  if (IsChannelwise(*this, x.dtype())) {
    return Fold(NnLoops().weighted_sum, window.Forward(out_channels), WithOutputChannels(*this, x), filter.raw());
  }
  return Convolve(*this, x, filter);
}

Tensor Convolution::InputGradient(const Tensor& filter, const Tensor& dy) const {
  if (dy.device() != nullptr) return on_gpu::InputGradient(*this, filter, dy);
  const DType dtype = dy.dtype();
  const Shape shape = window.InputShape(in_channels);
  if (IsChannelwise(*this, dtype)) {
    Tensor repeated = Fold(NnLoops().weighted_sum, window.Backward(out_channels), dy, filter.raw());
    return ReduceAxes(Reducer::Of<formula::Add>(dtype),
                      std::move(repeated).Reshaped({shape.num_elements(), out_channels / in_channels}), {false, true},
                      shape);
  }
  return IsWorthReversing(*this) ? ConvolveInReverse(*this, filter, dy)
                                 : PatchGradients(*this, filter, dy).InputGradient();
}

Tensor Convolution::FilterGradient(const Tensor& x, const Tensor& dy) const {
  if (x.device() != nullptr) return on_gpu::FilterGradient(*this, x, dy);
  if (IsChannelwise(*this, x.dtype())) return ChannelwiseFilterGradient(*this, WithOutputChannels(*this, x), dy);
  if (Tensor gradient = winograd::FilterGradient(*this, x, dy); gradient.defined()) return gradient;
  Tensor gradient(x.dtype(), {window.rows.size, window.columns.size, in_channels / groups, out_channels});
  MultiplyPatches(*this, x, /*transposed=*/true, dy, gradient);
  return gradient;
}

}  // namespace graphmill::kernels
