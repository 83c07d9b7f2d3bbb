// A convolution is the product of its filter and a matrix that has, for each pixel of the output, a row with the patch
// of the input that the pixel sees. That matrix is only ever made a tile at a time, which stays in the cache. Where
// each group has one channel there is nothing to multiply out, and loops along the channels serve instead.

#include "kernels/nn/convolution.h"

#include <cstring>

#include "common/parallel.h"
#include "common/thread_pool.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/matrix_product.h"
#include "kernels/nn/sums.h"

namespace graphmill::kernels {
namespace {

// Each product packs the filter anew, so a tile has enough pixels to repay that even if it outgrows the cache.
constexpr int64_t kTileBytes = 256 << 10;
constexpr int64_t kLeastTilePixels = 192;

// A filter's gradient is summed in parts that depend only on the shapes, so that threads never change its bits.
constexpr int64_t kMostPartialSums = 32;
constexpr int64_t kPixelsPerChannelwiseSum = 1024;

// Some pixels of the output, numbered on through the batch, and one group of channels.
struct Tile {
  int64_t first, pixels, group;
};

// The matrix of patches of one convolution.
class Patches {
 public:
  Patches(const Convolution& convolution, DType dtype)
      : convolution_(convolution),
        sweep_(convolution.window.Forward(convolution.in_channels)),
        dtype_(dtype),
        bytes_(SizeOf(dtype)),
        group_inputs_(convolution.in_channels / convolution.groups),
        group_outputs_(convolution.out_channels / convolution.groups),
        width_(sweep_.rows.window * sweep_.columns.window * group_inputs_),
        pixels_(convolution.window.batch * pixels_per_image()),
        tile_pixels_(CeilDiv(pixels_, CeilDiv(pixels_, std::max(kLeastTilePixels, kTileBytes / (width_ * bytes_))))) {}

  int64_t width() const { return width_; }
  int64_t pixels() const { return pixels_; }
  int64_t tile_pixels() const { return tile_pixels_; }
  int64_t pixels_per_image() const { return sweep_.rows.targets() * sweep_.columns.targets(); }

  // Cuts the pixels into tasks of `task_pixels`, which run on idle cores, and each task into tiles. Calls
  // `visit(task, tile, scratch, multiply)`, where `scratch` has room for the patches of a tile.
  template <class Visitor>
  void ForEachTile(int64_t task_pixels, const Visitor& visit) const {
    const int64_t tasks = CeilDiv(pixels_, task_pixels);
    const auto multiply = [this, share = tasks < CoreCount()](const MatrixProduct& product) {
      share ? Multiply(dtype_, product) : Loops().product[dtype_](product);
    };
    const double nanos = NanosToMultiply(dtype_, {task_pixels, width_, convolution_.out_channels, {}, {}, nullptr, 0});
    ParallelFor(tasks, nanos, [&](int64_t begin, int64_t end) {
      Tensor scratch(dtype_, {in_place() ? 0 : tile_pixels_, width_});
      for (int64_t task = begin; task < end; ++task) {
        const int64_t last = std::min(pixels_, (task + 1) * task_pixels);
        const int64_t step = CeilDiv(task_pixels, CeilDiv(task_pixels, tile_pixels_));
        for (int64_t first = task * task_pixels; first < last; first += step) {
          for (int64_t group = 0; group < convolution_.groups; ++group) {
            visit(task, Tile{first, std::min(step, last - first), group}, scratch, multiply);
          }
        }
      }
    });
  }

  // Whether each pixel's patch is just that pixel, so that the input is the matrix.
  bool in_place() const {
    const auto pointwise = [](const WindowAxis& a) { return a.size == 1 && a.stride == 1 && a.output == a.input; };
    return pointwise(convolution_.window.rows) && pointwise(convolution_.window.columns);
  }

  // The patches of a tile, in `x` itself or copied to `scratch`.
  MatrixProduct::Factor Gather(const Tensor& x, const Tile& tile, Tensor& scratch) const {
    if (in_place()) return {x.raw() + InputOffset(tile), convolution_.in_channels, false};
    ForEachStretch(tile, [&](const Stretch& stretch) {
      const CopyAxis pixels = {stretch.pixels, image_step(), width_};
      if (stretch.row.count < sweep_.rows.window || stretch.column.count < sweep_.columns.window) {
        std::memset(scratch.raw() + stretch.patch * bytes_, 0, stretch.pixels * width_ * bytes_);
      }
      ForEachRun(stretch, [&](int64_t patch, int64_t image, int64_t count) {
        CopyMatrix(x, image, scratch, patch, pixels, count);
      });
    });
    return {scratch.raw(), width_, false};
  }

  // Adds the elements of a tile's patches to those of `dx` that they stand for.
  void Scatter(const Tensor& patches, const Tile& tile, Tensor& dx) const {
    const BinaryLoop add = Loops().binary.of<formula::Add>()[dtype_];
    ForEachStretch(tile, [&](const Stretch& stretch) {
      ForEachRun(stretch, [&](int64_t patch, int64_t image, int64_t count) {
        for (int64_t i = 0; i < stretch.pixels; ++i) {
          std::byte* sum = dx.raw() + (image + i * image_step()) * bytes_;
          add(sum, 1, patches.raw() + (patch + i * width_) * bytes_, 1, sum, count);
        }
      });
    });
  }

  // Where a tile begins, in bytes.
  int64_t InputOffset(const Tile& tile) const {
    return (tile.first * convolution_.in_channels + tile.group * group_inputs_) * bytes_;
  }
  int64_t OutputOffset(const Tile& tile) const {
    return tile.first * convolution_.out_channels * bytes_ + FilterOffset(tile);
  }
  int64_t FilterOffset(const Tile& tile) const { return tile.group * group_outputs_ * bytes_; }

 private:
  // The part of a Taps::Stretch that is in a tile, described by its first pixel. Offsets count elements.
  struct Stretch {
    int64_t pixels;
    int64_t patch;  // Within the tile.
    int64_t image;  // Of the group's first channel in the top left corner of the pixel's image.
    Taps::Run row, column;
  };

  // From the window of one pixel of a stretch to that of the next.
  int64_t image_step() const { return sweep_.columns.advance * sweep_.channels; }

  template <class Visitor>
  void ForEachStretch(const Tile& tile, const Visitor& visit) const {
    const Taps& down = sweep_.rows;
    const Taps& across = sweep_.columns;
    const int64_t image_size = down.sources * across.sources * sweep_.channels;
    const int64_t end = tile.first + tile.pixels;
    for (int64_t line = tile.first / across.targets(); line * across.targets() < end; ++line) {
      const int64_t image = line / down.targets() * image_size + tile.group * group_inputs_;
      const Taps::Run row = down.runs[line % down.targets()];
      const int64_t margin = line * across.targets();
      for (const Taps::Stretch& whole : across.stretches) {
        const int64_t first = std::max(tile.first, margin + whole.target);
        const int64_t pixels = std::min(end, margin + whole.target + whole.targets) - first;
        if (pixels > 0) visit(Stretch{pixels, (first - tile.first) * width_, image, row, across.runs[first - margin]});
      }
    }
  }

  // Calls `visit(patch, image, count)` for each run of the first patch that is consecutive in the input too.
  template <class Visitor>
  void ForEachRun(const Stretch& stretch, const Visitor& visit) const {
    const Taps& across = sweep_.columns;
    const int64_t taps_each = across.source_step == 1 && convolution_.groups == 1 ? stretch.column.count : 1;
    for (int64_t i = 0; i < stretch.row.count; ++i) {
      const int64_t tap = (stretch.row.tap + i) * across.window + stretch.column.tap;
      const int64_t source =
          (stretch.row.source + i * sweep_.rows.source_step) * across.sources + stretch.column.source;
      for (int64_t j = 0; j < stretch.column.count; j += taps_each) {
        visit(stretch.patch + (tap + j) * group_inputs_,
              stretch.image + (source + j * across.source_step) * sweep_.channels, taps_each * group_inputs_);
      }
    }
  }

  const Convolution& convolution_;
  const Sweep sweep_;
  const DType dtype_;
  const int64_t bytes_;
  const int64_t group_inputs_;
  const int64_t group_outputs_;
  const int64_t width_;
  const int64_t pixels_;
  const int64_t tile_pixels_;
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
  if (IsChannelwise(*this, x.dtype())) {
    return Fold(NnLoops().weighted_sum, window.Forward(out_channels), WithOutputChannels(*this, x), filter.raw());
  }
  const Patches patches(*this, x.dtype());
  Tensor y(x.dtype(), window.OutputShape(out_channels));
  patches.ForEachTile(patches.tile_pixels(), [&](int64_t, const Tile& tile, Tensor& scratch, const auto& multiply) {
    multiply({.rows = tile.pixels,
              .depth = patches.width(),
              .columns = out_channels / groups,
              .a = patches.Gather(x, tile, scratch),
              .b = {filter.raw() + patches.FilterOffset(tile), out_channels, false},
              .c = y.raw() + patches.OutputOffset(tile),
              .c_stride = out_channels});
  });
  return y;
}

Tensor Convolution::InputGradient(const Tensor& filter, const Tensor& dy) const {
  const DType dtype = dy.dtype();
  const Shape shape = window.InputShape(in_channels);
  if (IsChannelwise(*this, dtype)) {
    Tensor repeated = Fold(NnLoops().weighted_sum, window.Backward(out_channels), dy, filter.raw());
    return ReduceAxes(Reducer::Of<formula::Add>(dtype),
                      std::move(repeated).Reshaped({shape.num_elements(), out_channels / in_channels}), {false, true},
                      shape);
  }
  const Patches patches(*this, dtype);
  const bool in_place = patches.in_place();
  Tensor dx = in_place ? Tensor(dtype, shape) : Tensor::Zeros(dtype, shape);
  // Patches overlap, so all those of an image are added by one thread.
  const int64_t grain = in_place ? 1 : patches.pixels_per_image();
  const int64_t task_pixels = std::max<int64_t>(1, patches.tile_pixels() / grain) * grain;
  patches.ForEachTile(task_pixels, [&](int64_t, const Tile& tile, Tensor& scratch, const auto& multiply) {
    multiply({.rows = tile.pixels,
              .depth = out_channels / groups,
              .columns = patches.width(),
              .a = {dy.raw() + patches.OutputOffset(tile), out_channels, false},
              .b = {filter.raw() + patches.FilterOffset(tile), out_channels, true},
              .c = in_place ? dx.raw() + patches.InputOffset(tile) : scratch.raw(),
              .c_stride = in_place ? in_channels : patches.width()});
    if (!in_place) patches.Scatter(scratch, tile, dx);
  });
  return dx;
}

Tensor Convolution::FilterGradient(const Tensor& x, const Tensor& dy) const {
  if (IsChannelwise(*this, x.dtype())) return ChannelwiseFilterGradient(*this, WithOutputChannels(*this, x), dy);
  const Patches patches(*this, x.dtype());
  const Shape filter = {patches.width(), out_channels};
  // The partial sums take no more memory than `dy` and the filter do.
  const int64_t parts = std::clamp<int64_t>(patches.pixels() / patches.width(), 1, kMostPartialSums);
  const int64_t task_pixels = std::max(patches.tile_pixels(), CeilDiv(patches.pixels(), parts));
  Tensor sums(x.dtype(), filter.Inserting(0, CeilDiv(patches.pixels(), task_pixels)));
  Tensor terms(x.dtype(), task_pixels > patches.tile_pixels() ? sums.shape() : Shape{0});
  patches.ForEachTile(task_pixels, [&](int64_t task, const Tile& tile, Tensor& scratch, const auto& multiply) {
    const bool first = tile.first == task * task_pixels;
    Tensor sum = sums.Row(task);
    Tensor term = first ? sum : terms.Row(task);
    MatrixProduct::Factor transposed = patches.Gather(x, tile, scratch);
    transposed.transposed = true;
    multiply({.rows = patches.width(),
              .depth = tile.pixels,
              .columns = out_channels / groups,
              .a = transposed,
              .b = {dy.raw() + patches.OutputOffset(tile), out_channels, false},
              .c = term.raw() + patches.FilterOffset(tile),
              .c_stride = out_channels});
    if (!first && tile.group == groups - 1) AddInto(sum, term);
  });
  return SumOfRows(std::move(sums), filter);
}

}  // namespace graphmill::kernels
