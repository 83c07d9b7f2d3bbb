#include "kernels/math/reduction.h"

#include <cstring>

#include "common/parallel.h"

namespace graphmill::kernels {
namespace {

// How much one level of the tree reduces in sequence: adjacent elements, rows, and rows of a segment.
constexpr int64_t kElementsPerLeaf = 4096;
constexpr int64_t kRowsPerLeaf = 64;
constexpr int64_t kRowsPerSegmentLeaf = 1024;

// Running totals stay in the first-level cache if wide rows are taken in strips.
constexpr int64_t kStripBytes = 4096;

// A tensor seen as three dimensions, the middle one of which is being reduced.
struct Extent {
  int64_t outer, middle, inner;
};

// One level of the tree when `inner` is 1.
Tensor ReduceLeavesOfElements(const ReduceLoops& loops, const Tensor& x, const Extent& extent) {
  const int64_t bytes = SizeOf(x.dtype());
  const int64_t length = extent.middle;
  const int64_t leaves = CeilDiv(length, kElementsPerLeaf);
  Tensor y(x.dtype(), {extent.outer, leaves});
  const double nanos_each = static_cast<double>(std::min(length, kElementsPerLeaf) * bytes) * kNanosPerByte + 2;
  ParallelFor(y.size(), nanos_each, [&](int64_t begin, int64_t end) {
    if (leaves == 1)
      return loops.each_row(x.raw() + begin * length * bytes, end - begin, length, y.raw() + begin * bytes);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % leaves * kElementsPerLeaf;
      loops.each_row(x.raw() + (i / leaves * length + first) * bytes, 1, std::min(kElementsPerLeaf, length - first),
                     y.raw() + i * bytes);
    }
  });
  return y;
}

// One level of the tree otherwise.
Tensor ReduceLeavesOfRows(const ReduceLoops& loops, const Tensor& x, const Extent& extent) {
  const int64_t bytes = SizeOf(x.dtype());
  const int64_t inner = extent.inner;
  const int64_t leaves = CeilDiv(extent.middle, kRowsPerLeaf);
  Tensor y(x.dtype(), {extent.outer, leaves, inner});

  // Narrow rows would leave registers empty, so several that lie side by side count as one wide row, each part of
  // which belongs to a different leaf. A block is the rows of that many leaves.
  const int64_t side_by_side = std::max<int64_t>(1, kStripBytes / 4 / (inner * bytes));
  const int64_t blocks = CeilDiv(leaves, side_by_side);
  const int64_t strip = kStripBytes / bytes;
  const int64_t strips = CeilDiv(inner, strip);
  const int64_t tasks = extent.outer * blocks * strips;
  const double nanos_each = static_cast<double>(x.bytes()) / static_cast<double>(tasks) * kNanosPerByte + 10;
  ParallelFor(tasks, nanos_each, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * strip;
      const int64_t leaf = task / strips % blocks * side_by_side;
      const int64_t outer = task / strips / blocks;
      const int64_t parts = std::min(side_by_side, leaves - leaf);
      const int64_t rows = std::min(parts * kRowsPerLeaf, extent.middle - leaf * kRowsPerLeaf);
      const int64_t width = std::min(strip, inner - column);
      const std::byte* from = x.raw() + ((outer * extent.middle + leaf * kRowsPerLeaf) * inner + column) * bytes;
      std::byte* to = y.raw() + ((outer * leaves + leaf) * inner + column) * bytes;
      // If the rows do not divide evenly, the first parts have one more.
      const int64_t longer = rows % parts;
      const int64_t skip = longer * inner * bytes;
      if (longer > 0) loops.each_column(from, rows / parts + 1, longer * width, parts * inner, to);
      loops.each_column(from + skip, rows / parts, (parts - longer) * width, parts * inner, to + skip);
    }
  });
  return y;
}

Tensor ReduceMiddle(const ReduceLoops& loops, Tensor x, Extent extent) {
  for (; extent.middle > 1; extent.middle = x.dim(1)) {
    x = extent.inner == 1 ? ReduceLeavesOfElements(loops, x, extent) : ReduceLeavesOfRows(loops, x, extent);
  }
  return x;
}

}  // namespace

Tensor ReduceAxes(const Reducer& reducer, Tensor x, const AxisMask& reduced, const Shape& shape) {
  if (x.size() == 0) {
    Tensor y(x.dtype(), shape);
    reducer.loops.fill_identity(y.raw(), y.size());
    return y;
  }
  if (x.size() <= kElementsPerLeaf && shape.num_elements() == 1) {
    Tensor y(x.dtype(), shape);
    reducer.loops.each_row(x.raw(), 1, x.size(), y.raw());
    return y;
  }
  // Each stretch of reduced dimensions goes in turn, from the back.
  const Shape dims = x.shape();
  int64_t inner = 1;
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    int64_t middle = 1;
    for (; axis >= 0 && (reduced[axis] || dims[axis] == 1); --axis) middle *= dims[axis];
    const Extent extent{x.size() / (middle * inner), middle, inner};
    x = ReduceMiddle(reducer.loops, std::move(x), extent);
    if (axis >= 0) inner *= dims[axis];
  }
  return std::move(x).Reshaped(shape);
}

void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y) {
  const int64_t count = std::ssize(segments.starts) - 1;
  const int64_t bytes = SizeOf(x.dtype());
  const int64_t width = y.size() / count;
  const int64_t strip = kStripBytes / bytes;
  const int64_t strips = CeilDiv(width, strip);

  const auto reduce_strip = [&](std::span<const int64_t> rows, int64_t column, int64_t columns, std::byte* total) {
    if (rows.empty()) return reducer.loops.fill_identity(total, columns);
    const auto row = [&](int64_t i) { return x.raw() + (rows[i] * width + column) * bytes; };
    alignas(64) std::byte subtotal[kStripBytes];
    for (int64_t first = 0; first < std::ssize(rows); first += kRowsPerSegmentLeaf) {
      std::byte* leaf = first == 0 ? total : subtotal;
      std::memcpy(leaf, row(first), columns * bytes);
      const int64_t last = std::min<int64_t>(first + kRowsPerSegmentLeaf, std::ssize(rows));
      for (int64_t i = first + 1; i < last; ++i) reducer.combine(leaf, 1, row(i), 1, leaf, columns);
      if (first > 0) reducer.combine(total, 1, subtotal, 1, total, columns);
    }
  };
  const double rows_each = static_cast<double>(segments.rows.size()) / static_cast<double>(count) + 1;
  const double nanos_each = rows_each * (static_cast<double>(std::min(width, strip) * bytes) * kNanosPerByte + 3);
  ParallelFor(count * strips, nanos_each, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t segment = task / strips;
      const int64_t column = task % strips * strip;
      const int64_t start = segments.starts[segment];
      reduce_strip(std::span(segments.rows).subspan(start, segments.starts[segment + 1] - start), column,
                   std::min(strip, width - column), y.raw() + (segment * width + column) * bytes);
    }
  });
}

}  // namespace graphmill::kernels
