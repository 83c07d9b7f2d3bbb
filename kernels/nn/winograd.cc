#include "kernels/nn/winograd.h"

#include <atomic>

#include "common/parallel.h"
#include "kernels/math/matrix_product.h"
#include "kernels/math/reduction.h"

namespace graphmill::kernels::winograd {
namespace {

constexpr int kPlanes = 16;
// Below these, the transforms cost more than they save.
constexpr int64_t kLeastChannels = 16;
constexpr int64_t kLeastChannelPairs = 1024;
constexpr int64_t kLeastTiles = 48;
constexpr int64_t kMostChannelsPerTile = 6;

constexpr int64_t kBlockBytes = 384 << 10;  // Of both sides' planes, which are to stay in the second-level cache.
constexpr int64_t kMostParts = 16;

using Pointers = std::array<float*, kPlanes>;

// Matrices of one size. They are a cache line further apart than that, lest they compete for the same sets of the
// cache.
class Planes {
 public:
  Planes(int64_t rows, int64_t columns) : columns_(columns), elements_(DType::kFloat, {kPlanes, rows * columns + 16}) {
    for (int i = 0; i < kPlanes; ++i) starts_[i] = elements_.data<float>() + i * elements_.dim(1);
  }

  float* operator[](int index) const { return starts_[index]; }
  Square Row(int64_t row) const { return {starts_.data(), row * columns_}; }

 private:
  int64_t columns_;
  Tensor elements_;
  Pointers starts_{};
};

// The nine matrices of a filter, or of its gradient.
Pointers TapsOf(const Tensor& filter) {
  Pointers taps{};
  for (int i = 0; i < 9; ++i) taps[i] = const_cast<float*>(filter.data<float>()) + i * (filter.size() / 9);
  return taps;
}

// Cuts the output into tiles, which are numbered on through the batch, and those into blocks.
class Tiling {
 public:
  // A block has at least `least` tiles, if there are as many.
  Tiling(const Convolution& convolution, int64_t least)
      : convolution_(convolution),
        down_(CeilDiv(convolution.window.rows.output, 2)),
        across_(CeilDiv(convolution.window.columns.output, 2)),
        tiles_(convolution.window.batch * down_ * across_) {
    const int64_t tile_bytes = kPlanes * (convolution.in_channels + convolution.out_channels) * int64_t{sizeof(float)};
    blocks_ = CeilDiv(tiles_, std::max(least, kBlockBytes / tile_bytes));
  }

  bool Pays(DType dtype) const {
    const auto& [window, in_channels, out_channels, groups] = convolution_;
    const auto fits = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
    const bool tiles_are_full = 2 * window.rows.output * window.columns.output >= 5 * down_ * across_;
    const int64_t channels = std::min(in_channels, out_channels);
    return dtype == DType::kFloat && groups == 1 && fits(window.rows) && fits(window.columns) && tiles_are_full &&
           channels >= kLeastChannels && in_channels * out_channels >= kLeastChannelPairs &&
           tiles_ >= std::max(kLeastTiles, channels / kMostChannelsPerTile);
  }

  int64_t blocks() const { return blocks_; }
  int64_t most_tiles() const { return CeilDiv(tiles_, blocks_); }
  MatrixProduct::Range block(int64_t index) const {
    const int64_t first = tiles_ * index / blocks_;
    return {first, tiles_ * (index + 1) / blocks_ - first};
  }

  double nanos_per_block() const {
    return kPlanes *
           NanosToMultiply(DType::kFloat, {most_tiles(), convolution_.in_channels, convolution_.out_channels});
  }

  // Calls `visit(i, pixels)` for each tile of a block, with the 4 by 4 pixels of the input that it sees, or its own 2
  // by 2 of the output. Those beyond the image are `outside`.
  template <int kSide>
  void ForEachTile(MatrixProduct::Range block, const Tensor& images, float* outside, const auto& visit) const {
    const int64_t top = kSide == 4 ? -convolution_.window.rows.before : 0;
    const int64_t left = kSide == 4 ? -convolution_.window.columns.before : 0;
    const int64_t height = images.dim(1), width = images.dim(2), channels = images.dim(3);
    float* const data = const_cast<float*>(images.data<float>());
    // The offsets of kSide rows or columns. Any sum with one that is beyond the image is negative.
    const auto offsets = [](int64_t first, int64_t size, int64_t start, int64_t step) {
      std::array<int64_t, kSide> each;
#pragma GCC unroll 4
      for (int i = 0; i < kSide; ++i)
        each[i] = first + i >= 0 && first + i < size ? (start + first + i) * step : INT64_MIN / 2;
      return each;
    };
    Pointers pixels;
    for (int64_t tile = 0; tile < block.count;) {
      const int64_t line = (block.first + tile) / across_;
      const auto rows = offsets(top + line % down_ * 2, height, line / down_ * height, width * channels);
      for (int64_t across = (block.first + tile) % across_; across < across_ && tile < block.count; ++across) {
        const auto columns = offsets(left + across * 2, width, 0, channels);
#pragma GCC unroll 16
        for (int i = 0; i < kSide * kSide; ++i) {
          const int64_t offset = rows[i / kSide] + columns[i % kSide];
          pixels[i] = offset < 0 ? outside : data + offset;
        }
        visit(tile++, Square{pixels.data()});
      }
    }
  }

  // Transforms the tiles of a block into the rows of `planes`.
  template <int kSide>
  void Spread(TileLoop loop, MatrixProduct::Range block, const Tensor& images, const Planes& planes) const {
    Tensor padding = Tensor::Zeros(DType::kFloat, {images.dim(3)});
    ForEachTile<kSide>(block, images, padding.data<float>(),
                       [&](int64_t tile, Square pixels) { loop(pixels, planes.Row(tile), padding.size()); });
  }

 private:
  const Convolution& convolution_;
  int64_t down_, across_, tiles_, blocks_;
};

}  // namespace

Tensor Forward(const Convolution& convolution, const Tensor& x, const Tensor& filter) {
  const int64_t in = convolution.in_channels;
  const int64_t out = convolution.out_channels;
  const Tiling tiling(convolution, std::max(in, out) / 2);
  if (!tiling.Pays(x.dtype())) return {};
  const WinogradLoops& loops = NnLoops().winograd;
  const Planes weights(in, out);
  ParallelFor(in, 2 * kPlanes * sizeof(float) * kNanosPerByte * static_cast<double>(out),
              [&](int64_t begin, int64_t end) {
                Pointers taps = TapsOf(filter);
                for (float*& tap : std::span(taps).first(9)) tap += begin * out;
                loops.filter({TapsOf(filter).data(), begin * out}, weights.Row(begin), (end - begin) * out);
              });
  Tensor y(DType::kFloat, convolution.window.OutputShape(out));
  std::atomic<bool> finite = true;
  ParallelFor(tiling.blocks(), tiling.nanos_per_block(), [&](int64_t begin, int64_t end) {
    const Planes inputs(tiling.most_tiles(), in);
    const Planes products(tiling.most_tiles(), out);
    Tensor unwanted(DType::kFloat, {out});
    for (int64_t i = begin; i < end; ++i) {
      const MatrixProduct::Range block = tiling.block(i);
      tiling.Spread<4>(loops.input, block, x, inputs);
      for (int p = 0; p < kPlanes; ++p) {
        Multiply(DType::kFloat, {block.count, in, out, {inputs[p], in}, {weights[p], out}, products[p], out});
      }
      tiling.ForEachTile<2>(block, y, unwanted.data<float>(), [&](int64_t tile, Square pixels) {
        if (!loops.output(products.Row(tile), pixels, out)) finite = false;
      });
    }
  });
  return finite ? y : Tensor();
}

// The blocks are summed in parts that depend only on the shapes, so that threads never change a bit.
Tensor FilterGradient(const Convolution& convolution, const Tensor& x, const Tensor& dy) {
  const int64_t in = convolution.in_channels;
  const int64_t out = convolution.out_channels;
  const Tiling tiling(convolution, 2 * std::max(in, out));
  if (!tiling.Pays(x.dtype())) return {};
  const WinogradLoops& loops = NnLoops().winograd;
  const Shape shape = {3, 3, in, out};
  const int64_t blocks_each = CeilDiv(tiling.blocks(), kMostParts);
  Tensor parts(DType::kFloat, shape.Inserting(0, CeilDiv(tiling.blocks(), blocks_each)));
  std::atomic<bool> finite = true;
  ParallelFor(
      parts.dim(0), tiling.nanos_per_block() * static_cast<double>(blocks_each), [&](int64_t begin, int64_t end) {
        const Planes inputs(tiling.most_tiles(), in);
        const Planes gradients(tiling.most_tiles(), out);
        const Planes products(in, out);
        for (int64_t i = begin * blocks_each; i < std::min(tiling.blocks(), end * blocks_each); ++i) {
          const MatrixProduct::Range block = tiling.block(i);
          tiling.Spread<4>(loops.input, block, x, inputs);
          tiling.Spread<2>(loops.output_gradient, block, dy, gradients);
          for (int p = 0; p < kPlanes; ++p) {
            Multiply(DType::kFloat,
                     {in, block.count, out, {inputs[p], in, true}, {gradients[p], out}, products[p], out});
          }
          Tensor part = parts.Row(i / blocks_each);
          const Tensor sum = i % blocks_each == 0 ? part : Tensor(DType::kFloat, shape);
          if (!loops.filter_gradient(products.Row(0), {TapsOf(sum).data()}, in * out)) finite = false;
          if (sum.raw() != part.raw())
            Loops().binary.of<formula::Add>()[DType::kFloat](part.raw(), 1, sum.raw(), 1, part.raw(), part.size());
        }
      });
  return finite ? SumOfRows(std::move(parts), shape) : Tensor();
}

}  // namespace graphmill::kernels::winograd
