#include "kernels/math/matrix_product.h"

#include <algorithm>
#include <cstring>

#include "common/parallel.h"
#include "common/thread_pool.h"
#include "kernels/array/strided_copy.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/reduction.h"

namespace graphmill::kernels {
namespace {

// Cuts one side of a product into pieces. Only the last is ragged, and none is much shorter than the others, so all
// take the same inner loop and the cuts never change a result's bits.
class Side {
 public:
  Side(int64_t length, int64_t grain) : length_(length), grain_(grain) {}

  int64_t pieces() const { return pieces_; }
  int64_t piece_length() const { return length_ / pieces_; }

  // Fails if the pieces would be shorter than `least`.
  bool Halve(int64_t least) {
    if (piece_length() / 2 < std::max(least, grain_)) return false;
    pieces_ *= 2;
    return true;
  }

  MatrixProduct::Range operator[](int64_t piece) const { return {Start(piece), Start(piece + 1) - Start(piece)}; }

 private:
  int64_t Start(int64_t piece) const {
    return piece == pieces_ ? length_ : (length_ * piece / pieces_ + grain_ / 2) / grain_ * grain_;
  }

  int64_t length_;
  int64_t grain_;
  int64_t pieces_ = 1;
};

constexpr int64_t kRowGrain = 12;
constexpr int64_t kColumnGrain = 16;

// Each tile packs its own copy of the factors. So every core gets one, as nearly square as can be, and only tiles that
// hardly notice the packing are cut further, which evens out cores that start late.
constexpr int64_t kAmpleSide = 256;
constexpr int64_t kMostTilesPerCore = 8;

// A product that is much deeper than it is wide is cut along its depth, in parts that depend only on its shape.
constexpr int64_t kLeastPartDepth = 1024;
constexpr int64_t kLeastDepthToWidth = 4;
constexpr int64_t kMostParts = 32;

// Each part of `depth` gives a matrix of its own, and they follow one another from product.c on.
void MultiplyInTiles(DType dtype, const MatrixProduct& product, const Side& depth, double nanos) {
  Side rows(product.rows, kRowGrain);
  Side columns(product.columns, kColumnGrain);
  const auto tiles = [&] { return depth.pieces() * rows.pieces() * columns.pieces(); };
  while (tiles() < kMostTilesPerCore * CoreCount() && static_cast<double>(tiles()) * kParallelFromNanos < 2 * nanos) {
    const int64_t least = tiles() < CoreCount() ? 0 : kAmpleSide;
    if (!(rows.piece_length() >= columns.piece_length() ? rows : columns).Halve(least)) break;
  }
  const int64_t bytes = SizeOf(dtype);
  ParallelFor(tiles(), nanos / static_cast<double>(tiles()), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t part = i / columns.pieces() / rows.pieces();
      MatrixProduct tile =
          product.Part(bytes, rows[i / columns.pieces() % rows.pieces()], depth[part], columns[i % columns.pieces()]);
      tile.c = static_cast<std::byte*>(tile.c) + part * product.rows * product.c_stride * bytes;
      Loops().product[dtype](tile);
    }
  });
}

}  // namespace

double NanosToMultiply(DType dtype, const MatrixProduct& product) {
  const auto rows = static_cast<double>(product.rows);
  const auto columns = static_cast<double>(product.columns);
  const double nanos_per_term = dtype == DType::kFloat ? 0.02 : dtype == DType::kDouble ? 0.04 : 0.3;
  return static_cast<double>(product.depth) *
             (rows * columns * nanos_per_term + (rows + columns) * SizeOf(dtype) * kNanosPerByte) +
         10;
}

void Multiply(DType dtype, const MatrixProduct& product) {
  const double nanos = NanosToMultiply(dtype, product);
  if (nanos < kParallelFromNanos) return Loops().product[dtype](product);

  Side depth(product.depth, kColumnGrain);
  const int64_t least = std::max(kLeastPartDepth, kLeastDepthToWidth * std::max(product.rows, product.columns));
  while (depth.pieces() < kMostParts && depth.Halve(least)) {
  }
  if (depth.pieces() == 1) return MultiplyInTiles(dtype, product, depth, nanos);

  const Shape shape = {product.rows, product.columns};
  Tensor parts(dtype, shape.Inserting(0, depth.pieces()));
  MatrixProduct in_parts = product;
  in_parts.c = parts.raw();
  in_parts.c_stride = product.columns;
  MultiplyInTiles(dtype, in_parts, depth, nanos);
  const Tensor sum = SumOfRows(std::move(parts), shape);
  const int64_t row_bytes = product.columns * SizeOf(dtype);
  for (int64_t row = 0; row < product.rows; ++row) {
    std::memcpy(static_cast<std::byte*>(product.c) + row * product.c_stride * SizeOf(dtype),
                sum.raw() + row * row_bytes, row_bytes);
  }
}

void MultiplyBatches(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b, Tensor& c) {
  const auto from_back = [](const Tensor& t, int place) { return t.dim(t.rank() - place); };
  MatrixProduct product{.rows = from_back(c, 2),
                        .depth = from_back(a, transpose_a ? 2 : 1),
                        .columns = from_back(c, 1),
                        .a = {a.raw(), from_back(a, 1), transpose_a},
                        .b = {b.raw(), from_back(b, 1), transpose_b},
                        .c = c.raw(),
                        .c_stride = from_back(c, 1)};
  const bool on_host = c.device() == nullptr;
  if (on_host && c.rank() == 2 && transpose_a && product.columns > 1 && product.columns < kColumnGrain &&
      product.rows >= kAmpleSide) {
    // So few columns would leave registers part empty, and the transposed product reads `a` as it lies.
    Tensor turned(c.dtype(), {product.columns, product.rows});
    MultiplyBatches(b, !transpose_b, a, /*transpose_b=*/false, turned);
    Layout layout(turned.shape());
    layout.Permute(Ints{1, 0});
    return CopyStrided(turned, layout, c, Layout(c.shape()));
  }
  if (c.rank() == 2 || (!transpose_a && b.size() == product.depth * product.columns)) {
    // All of `a` meets the same matrix, so it is one tall matrix.
    product.rows = a.size() / product.depth;
    return on_host ? Multiply(c.dtype(), product) : on_gpu::Multiply(product, 1, 0, 0, c);
  }
  const int64_t bytes = SizeOf(c.dtype());
  const Shape a_batch = a.shape().Slice(0, a.rank() - 2);
  const Shape b_batch = b.shape().Slice(0, b.rank() - 2);
  const Shape batch = c.shape().Slice(0, c.rank() - 2);
  const BroadcastWalk walk(batch, {&a_batch, &b_batch});
  const int64_t a_size = product.rows * product.depth;
  const int64_t b_size = product.depth * product.columns;
  const auto multiply_run = [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
    MatrixProduct one = product;
    for (int64_t i = 0; i < count; ++i) {
      one.a.data = a.raw() + (from[0] + i * walk.step(0)) * a_size * bytes;
      one.b.data = b.raw() + (from[1] + i * walk.step(1)) * b_size * bytes;
      one.c = c.raw() + (first + i) * one.rows * one.columns * bytes;
      if (!on_host) return on_gpu::Multiply(one, count, walk.step(0) * a_size, walk.step(1) * b_size, c);
      Multiply(c.dtype(), one);
    }
  };
  ParallelFor(batch.num_elements(), on_host ? NanosToMultiply(c.dtype(), product) : 0,
              [&](int64_t begin, int64_t end) { walk.ForEachRun(begin, end, multiply_run); });
}

}  // namespace graphmill::kernels
