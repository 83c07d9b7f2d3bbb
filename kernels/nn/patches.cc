#include "kernels/nn/patches.h"

#include "kernels/array/strided_copy.h"

namespace graphmill::kernels {
namespace {

bool Overhangs(const WindowAxis& a) { return a.before != 0 || a.span() > a.input; }

// One axis of the padded input. Windows overlap there as they do in the input, unless strides or dilations leave such
// gaps that laying them side by side takes less room.
struct PaddedAxis {
  // `count` positions, evenly spaced in the input and in the padded input.
  struct Piece {
    int64_t source, source_step, target, target_step, count;
  };

  PaddedAxis(const WindowAxis& a, bool copied) : extent(a.input), pixel_step(a.stride), tap_step(a.dilation) {
    if (!copied) return;
    extent = std::min(a.span(), a.output * a.size);
    if (extent == a.span()) {
      AddPartInside(a.input, {-a.before, 1, 0, 1, extent});
      return;
    }
    pixel_step = a.size;
    tap_step = 1;
    for (int64_t tap = 0; tap < a.size; ++tap) {
      AddPartInside(a.input, {tap * a.dilation - a.before, a.stride, tap, a.size, a.output});
    }
  }

  void AddPartInside(int64_t input, const Piece& p) {
    const int64_t first = p.source < 0 ? CeilDiv(-p.source, p.source_step) : 0;
    const int64_t end = std::min(p.count, CeilDiv(input - p.source, p.source_step));
    if (first >= end) return;
    pieces.push_back({p.source + first * p.source_step, p.source_step, p.target + first * p.target_step, p.target_step,
                      end - first});
  }

  int64_t extent, pixel_step, tap_step;
  absl::InlinedVector<Piece, 1> pieces;
};

Tensor Pad(const Tensor& x, const PaddedAxis& rows, const PaddedAxis& columns) {
  Tensor padded = Tensor::Zeros(x.dtype(), {x.dim(0), rows.extent, columns.extent, x.dim(3)});
  for (const PaddedAxis::Piece& row : rows.pieces) {
    for (const PaddedAxis::Piece& column : columns.pieces) {
      Layout source(x.shape());
      Layout target(padded.shape());
      for (const auto& [axis, piece] : {std::pair{1, row}, std::pair{2, column}}) {
        source.Narrow(axis, piece.source, piece.count, piece.source_step);
        target.Narrow(axis, piece.target, piece.count, piece.target_step);
      }
      CopyStrided(x, source, padded, target);
    }
  }
  return padded;
}

// The offset of each element of a three-dimensional grid, in order.
Tensor Offsets(const Shape& grid, const std::array<int64_t, 3>& strides) {
  Tensor offsets(DType::kInt64, grid);
  int64_t* next = offsets.data<int64_t>();
  const int64_t run = grid[2];
  const int64_t step = strides[2];
  for (int64_t i = 0; i < grid[0]; ++i) {
    for (int64_t j = 0; j < grid[1]; ++j, next += run) {
      const int64_t first = i * strides[0] + j * strides[1];
      for (int64_t k = 0; k < run; ++k) next[k] = first + k * step;
    }
  }
  return offsets;
}

}  // namespace

Patches::Patches(const Window& window, const Tensor& x, int64_t groups)
    : padded_(x),
      pixels_(window.batch * window.rows.output * window.columns.output),
      group_channels_(x.dim(3) / groups),
      width_(window.rows.size * window.columns.size * group_channels_) {
  if (window.pointwise()) return;
  const bool copied = Overhangs(window.rows) || Overhangs(window.columns);
  const PaddedAxis rows(window.rows, copied);
  const PaddedAxis columns(window.columns, copied);
  if (copied) padded_ = Pad(x, rows, columns);
  const Ints strides = Layout(padded_.shape()).strides;
  pixel_offsets_ = Offsets({window.batch, window.rows.output, window.columns.output},
                           {strides[0], rows.pixel_step * strides[1], columns.pixel_step * strides[2]});
  patch_offsets_ = Offsets({window.rows.size, window.columns.size, group_channels_},
                           {rows.tap_step * strides[1], columns.tap_step * strides[2], 1});
}

MatrixProduct Patches::AsFactor(int64_t group, bool transposed) const {
  MatrixProduct product{
      .rows = pixels_,
      .depth = width_,
      .a = {padded_.raw() + group * group_channels_ * SizeOf(padded_.dtype()), padded_.dim(3), transposed}};
  if (pixel_offsets_.defined()) {
    product.row_offsets = pixel_offsets_.data<int64_t>();
    product.depth_offsets = patch_offsets_.data<int64_t>();
  }
  if (transposed) {
    std::swap(product.rows, product.depth);
    std::swap(product.row_offsets, product.depth_offsets);
  }
  return product;
}

}  // namespace graphmill::kernels
