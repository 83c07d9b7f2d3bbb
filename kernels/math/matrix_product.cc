#include "kernels/math/matrix_product.h"

#include <algorithm>

#include "common/parallel.h"
#include "common/thread_pool.h"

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

  // Each tile packs its own copy of the factors, so there are few of them, as nearly square as can be.
  const double wanted = std::min<double>(CoreCount(), 2 * nanos / kParallelFromNanos);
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

}  // namespace graphmill::kernels
