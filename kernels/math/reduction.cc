#include "kernels/math/reduction.h"

#include "common/parallel.h"
#include "kernels/gpu/primitives.h"

namespace graphmill::kernels {
namespace {

// How much one level of the tree reduces in sequence: adjacent elements, rows, and rows of a segment.
constexpr int64_t kElementsPerLeaf = 4096;
constexpr int64_t kRowsPerLeaf = 64;
constexpr int64_t kRowsPerSegmentLeaf = 1024;

// Running totals stay in the first-level cache if wide rows are taken in strips.
constexpr int64_t kStripBytes = 4096;

// A tensor seen as three dimensions, the middle one of which is being reduced.
struct Axes {
  int64_t outer, middle, inner;
};

// The loops for runs of the elements of `x`, which prepare them on the way if need be. Offsets count elements.
class Leaves {
 public:
  Leaves(const Reducer& reducer, const Tensor& x)
      : reducer_(reducer), x_(x.raw()), x_bytes_(SizeOf(x.dtype())), bytes_(SizeOf(reducer.total)) {}

  // A row has at most kElementsPerLeaf elements.
  void EachRow(int64_t offset, int64_t rows, int64_t columns, std::byte* y) const {
    if (reducer_.prepare == nullptr) return reducer_.loops.each_row(At(offset), rows, columns, y);
    alignas(64) std::byte tile[kElementsPerLeaf * sizeof(Complex128)];
    for (int64_t row = 0, count = 0; row < rows; row += count) {
      count = std::min(kElementsPerLeaf / columns, rows - row);
      reducer_.prepare(At(offset + row * columns), tile, count * columns);
      reducer_.loops.each_row(tile, count, columns, y + row * bytes_);
    }
  }

  // The result has at most kStripBytes. A null `list` stands for consecutive rows.
  void EachColumn(int64_t offset, const int64_t* list, int64_t rows, int64_t columns, int64_t stride,
                  std::byte* y) const {
    if (reducer_.prepare == nullptr) {
      return list == nullptr ? reducer_.loops.each_column(At(offset), rows, columns, stride, y)
                             : reducer_.loops.listed_rows(At(offset), list, rows, columns, stride, y);
    }
    alignas(64) std::byte tile[kStripBytes];
    for (int64_t row = 0; row < rows; ++row) {
      reducer_.prepare(At(offset + (list == nullptr ? row : list[row]) * stride), row == 0 ? y : tile, columns);
      if (row > 0) reducer_.combine(y, 1, tile, 1, y, columns);
    }
  }

 private:
  const std::byte* At(int64_t offset) const { return x_ + offset * x_bytes_; }

  const Reducer& reducer_;
  const std::byte* x_;
  int64_t x_bytes_;
  int64_t bytes_;
};

// One level of the tree when `inner` is 1.
Tensor ReduceLeavesOfElements(const Reducer& reducer, const Tensor& x, const Axes& axes) {
  const Leaves loops(reducer, x);
  const int64_t bytes = SizeOf(reducer.total);
  const int64_t length = axes.middle;
  const int64_t leaves = CeilDiv(length, kElementsPerLeaf);
  Tensor y(reducer.total, {axes.outer, leaves});
  const double nanos_each = static_cast<double>(std::min(length, kElementsPerLeaf) * bytes) * kNanosPerByte + 2;
  ParallelFor(y.size(), nanos_each, [&](int64_t begin, int64_t end) {
    if (leaves == 1) return loops.EachRow(begin * length, end - begin, length, y.raw() + begin * bytes);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % leaves * kElementsPerLeaf;
      loops.EachRow(i / leaves * length + first, 1, std::min(kElementsPerLeaf, length - first), y.raw() + i * bytes);
    }
  });
  return y;
}

// One level of the tree otherwise.
Tensor ReduceLeavesOfRows(const Reducer& reducer, const Tensor& x, const Axes& axes) {
  const Leaves loops(reducer, x);
  const int64_t bytes = SizeOf(reducer.total);
  const int64_t inner = axes.inner;
  const int64_t leaves = CeilDiv(axes.middle, kRowsPerLeaf);
  Tensor y(reducer.total, {axes.outer, leaves, inner});

  // Narrow rows would leave registers empty, so several that lie side by side count as one wide row, each part of
  // which belongs to a different leaf. A block is the rows of that many leaves.
  const int64_t side_by_side = std::max<int64_t>(1, kStripBytes / 4 / (inner * bytes));
  const int64_t blocks = CeilDiv(leaves, side_by_side);
  const int64_t strip = kStripBytes / bytes;
  const int64_t strips = CeilDiv(inner, strip);
  const int64_t tasks = axes.outer * blocks * strips;
  const double nanos_each = static_cast<double>(x.bytes()) / static_cast<double>(tasks) * kNanosPerByte + 10;
  ParallelFor(tasks, nanos_each, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * strip;
      const int64_t leaf = task / strips % blocks * side_by_side;
      const int64_t outer = task / strips / blocks;
      const int64_t parts = std::min(side_by_side, leaves - leaf);
      const int64_t rows = std::min(parts * kRowsPerLeaf, axes.middle - leaf * kRowsPerLeaf);
      const int64_t width = std::min(strip, inner - column);
      const int64_t from = (outer * axes.middle + leaf * kRowsPerLeaf) * inner + column;
      std::byte* to = y.raw() + ((outer * leaves + leaf) * inner + column) * bytes;
      // If the rows do not divide evenly, the first parts have one more.
      const int64_t longer = rows % parts;
      const int64_t skip = longer * inner;
      if (longer > 0) loops.EachColumn(from, nullptr, rows / parts + 1, longer * width, parts * inner, to);
      loops.EachColumn(from + skip, nullptr, rows / parts, (parts - longer) * width, parts * inner, to + skip * bytes);
    }
  });
  return y;
}

// Only the first level prepares its input.
Tensor ReduceMiddle(Reducer& reducer, Tensor x, Axes axes) {
  for (; axes.middle > 1; axes.middle = x.dim(1)) {
    x = x.device() != nullptr ? on_gpu::ReduceLeaves(reducer, x, axes.middle, axes.inner)
        : axes.inner == 1     ? ReduceLeavesOfElements(reducer, x, axes)
                              : ReduceLeavesOfRows(reducer, x, axes);
    reducer.prepare = nullptr;
    reducer.squares = false;
  }
  return x;
}

}  // namespace

Tensor ReduceAxes(const Reducer& reducer, Tensor x, const AxisMask& reduced, const Shape& shape) {
  if (x.size() == 0) {
    Tensor y(reducer.total, shape);
    reducer.loops.fill_identity(y.raw(), y.size());
    return y;
  }
  if (x.size() <= kElementsPerLeaf && shape.num_elements() == 1 && x.device() == nullptr) {
    Tensor y(reducer.total, shape);
    Leaves(reducer, x).EachRow(0, 1, x.size(), y.raw());
    return y;
  }
  // Each stretch of reduced dimensions goes in turn, from the back.
  Reducer level = reducer;
  const Shape dims = x.shape();
  int64_t inner = 1;
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    int64_t middle = 1;
    for (; axis >= 0 && (reduced[axis] || dims[axis] == 1); --axis) middle *= dims[axis];
    const Axes axes{x.size() / (middle * inner), middle, inner};
    x = ReduceMiddle(level, std::move(x), axes);
    if (axis >= 0) inner *= dims[axis];
  }
  if (level.prepare == nullptr) return std::move(x).Reshaped(shape);
  if (x.device() != nullptr) return on_gpu::ReduceLeaves(level, x, 1, x.size()).Reshaped(shape);
  Tensor y(reducer.total, shape);
  Apply({level.prepare, x.dtype(), y.dtype()}, x.raw(), y.raw(), y.size());
  return y;
}

Tensor AllFinite(const Tensor& x, const AxisMask& reduced, const Shape& shape) {
  return ReduceAxes(Reducer::Of<formula::LogicalAnd>(DType::kBool), Test<formula::IsFinite>(x).Compute(), reduced,
                    shape);
}

Tensor SumOfRows(Tensor x, const Shape& shape) {
  const Reducer sum = Reducer::Of<formula::Add>(x.dtype());
  const Shape matrix = {x.size() / shape.num_elements(), shape.num_elements()};
  return ReduceAxes(sum, std::move(x).Reshaped(matrix), {true, false}, shape);
}

void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y) {
  if (y.device() != nullptr) return on_gpu::ReduceSegments(reducer, x, segments, y);
  const Leaves loops(reducer, x);
  const int64_t* starts = segments.starts.data<int64_t>();
  const int64_t* list = segments.rows.defined() ? segments.rows.data<int64_t>() : nullptr;
  const int64_t count = segments.starts.size() - 1;
  const int64_t bytes = SizeOf(reducer.total);
  const int64_t width = y.size() / count;
  const int64_t strip = kStripBytes / bytes;

  const auto reduce_strip = [&](int64_t begin, int64_t end, int64_t column, int64_t columns, std::byte* total) {
    if (begin == end) return reducer.loops.fill_identity(total, columns);
    alignas(64) std::byte subtotal[kStripBytes];
    for (int64_t first = begin; first < end; first += kRowsPerSegmentLeaf) {
      std::byte* leaf = first == begin ? total : subtotal;
      const int64_t rows = std::min(kRowsPerSegmentLeaf, end - first);
      if (list != nullptr) {
        loops.EachColumn(column, list + first, rows, columns, width, leaf);
      } else if (width == 1) {
        loops.EachRow(first, 1, rows, leaf);
      } else {
        loops.EachColumn(first * width + column, nullptr, rows, columns, width, leaf);
      }
      if (first > begin) reducer.combine(total, 1, subtotal, 1, total, columns);
    }
  };
  const double rows_each = static_cast<double>(starts[count]) / static_cast<double>(count) + 1;
  const double nanos_each = rows_each * (static_cast<double>(std::min(width, strip) * bytes) * kNanosPerByte + 1);
  ParallelFor(count * CeilDiv(width, strip), nanos_each, [&](int64_t begin, int64_t end) {
    int64_t segment = begin / CeilDiv(width, strip);
    int64_t column = begin % CeilDiv(width, strip) * strip;
    for (int64_t task = begin; task < end; ++task) {
      reduce_strip(starts[segment], starts[segment + 1], column, std::min(strip, width - column),
                   y.raw() + (segment * width + column) * bytes);
      if ((column += strip) < width) continue;
      column = 0;
      ++segment;
    }
  });
}

}  // namespace graphmill::kernels
