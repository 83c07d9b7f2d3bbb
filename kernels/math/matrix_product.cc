#include "kernels/math/matrix_product.h"

#include <algorithm>

#include "common/parallel.h"
#include "common/thread_pool.h"
#include "kernels/math/broadcast.h"

namespace graphmill::kernels {
namespace {

// The sides of a tile are multiples of this, so that only the last one has a ragged edge.
constexpr int64_t kTileGrain = 16;

int64_t HalfOf(int64_t side) { return CeilDiv(side, 2 * kTileGrain) * kTileGrain; }

// The part of `whole` that computes c from (row, column) on, with at most `rows` by `columns` elements.
MatrixProduct Tile(const MatrixProduct& whole, int64_t bytes, int64_t row, int64_t rows, int64_t column,
                   int64_t columns) {
  MatrixProduct tile = whole;
  tile.rows = std::min(rows, whole.rows - row);
  tile.columns = std::min(columns, whole.columns - column);
  tile.a.data = static_cast<const std::byte*>(whole.a.data) + row * whole.a.down() * bytes;
  tile.b.data = static_cast<const std::byte*>(whole.b.data) + column * whole.b.across() * bytes;
  tile.c = static_cast<std::byte*>(whole.c) + (row * whole.c_stride + column) * bytes;
  return tile;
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
  const ProductLoop loop = Loops().product[dtype];
  const double nanos = NanosToMultiply(dtype, product);
  if (nanos < kParallelFromNanos) return loop(product);

  // Each tile packs its own copy of the factors, so there are few of them, as nearly square as can be, and only
  // one if no core is free.
  const double wanted = std::min<double>(SpareCore() ? CoreCount() : 1, 2 * nanos / kParallelFromNanos);
  int64_t rows = product.rows;
  int64_t columns = product.columns;
  const auto tiles = [&] { return CeilDiv(product.rows, rows) * CeilDiv(product.columns, columns); };
  while (static_cast<double>(tiles()) < wanted && std::max(rows, columns) > kTileGrain) {
    int64_t& longer = rows >= columns ? rows : columns;
    longer = HalfOf(longer);
  }
  const int64_t across = CeilDiv(product.columns, columns);
  ParallelFor(tiles(), nanos / static_cast<double>(tiles()), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      loop(Tile(product, SizeOf(dtype), i / across * rows, rows, i % across * columns, columns));
  });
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
  if (c.rank() == 2) return Multiply(c.dtype(), product);
  if (!transpose_a && b.size() == product.depth * product.columns) {
    // All of `a` meets the same matrix, so it is one tall matrix.
    product.rows = a.size() / product.depth;
    return Multiply(c.dtype(), product);
  }
  const int64_t bytes = SizeOf(c.dtype());
  const Shape a_batch = a.shape().Slice(0, a.rank() - 2);
  const Shape b_batch = b.shape().Slice(0, b.rank() - 2);
  const Shape batch = c.shape().Slice(0, c.rank() - 2);
  const BroadcastWalk walk(batch, {&a_batch, &b_batch});
  ParallelFor(batch.num_elements(), NanosToMultiply(c.dtype(), product), [&](int64_t begin, int64_t end) {
    walk.ForEachRun(begin, end, [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
      MatrixProduct one = product;
      for (int64_t i = 0; i < count; ++i) {
        one.a.data = a.raw() + (from[0] + i * walk.step(0)) * one.rows * one.depth * bytes;
        one.b.data = b.raw() + (from[1] + i * walk.step(1)) * one.depth * one.columns * bytes;
        one.c = c.raw() + (first + i) * one.rows * one.columns * bytes;
        Multiply(c.dtype(), one);
      }
    });
  });
}

}  // namespace graphmill::kernels
