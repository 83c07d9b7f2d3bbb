#pragma once

// The geometry of a window that slides over a batch of images, for convolutions and pooling alike. Shapes here have
// their channels last.

#include "kernels/nn/data_format.h"
#include "kernels/nn/loops.h"

namespace graphmill::kernels {

// While a graph is built, `input`, `size` and `output` may be Shape::kUnknown.
struct WindowAxis {
  Taps Forward() const;
  Taps Backward() const;
  // From the first tap of the first window to the last of the last.
  int64_t span() const { return (output - 1) * stride + (size - 1) * dilation + 1; }
  // For a stride of 1: the axis that slides the reversed window over the output, and gives the input's size.
  WindowAxis Reversed() const {
    const int64_t reach = (size - 1) * dilation;
    return {output, size, 1, dilation, reach - before, reach - after, input};
  }

  int64_t input;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before = 0, after = 0;  // Padding.
  int64_t output = Shape::kUnknown;
};

struct Window {
  // Lays a window of `size` rows and columns over `input`, padded and dilated as the op's attributes say. `strides` is
  // from WindowList().
  static StatusOr<Window> Place(const Operation& op, const Shape& input, const Shape& size, const Shape& strides);

  Shape InputShape(int64_t channels) const { return {batch, rows.input, columns.input, channels}; }
  Shape OutputShape(int64_t channels) const { return {batch, rows.output, columns.output, channels}; }

  // Whether each pixel of the output sees just the pixel of the input at its own place.
  bool pointwise() const {
    const auto is_point = [](const WindowAxis& a) { return a.size == 1 && a.stride == 1 && a.output == a.input; };
    return is_point(rows) && is_point(columns);
  }

  // For a window whose input and output are not empty.
  Sweep Forward(int64_t channels) const { return {rows.Forward(), columns.Forward(), channels}; }
  Sweep Backward(int64_t channels) const { return {rows.Backward(), columns.Backward(), channels}; }

  int64_t batch;
  WindowAxis rows, columns;
};

// Checks sizes, strides or dilations that are in the op's data format, and puts the channels last. Each must be
// positive, and that of the batch 1.
StatusOr<Shape> WindowList(const Operation& op, std::span<const int64_t> list, std::string_view what);

// Fails unless the input called `what`, such as a gradient, has the shape of the forward op's output.
Status CheckOutputShape(const Shape& shape, const Shape& output, std::string_view what);

// Roughly how long a loop of NnLoops() takes for one line of a sweep.
double NanosPerLine(const Sweep& sweep, DType dtype);

// Runs one of those loops over all the lines of a batch.
Tensor Fold(const ByDType<FoldLoop>& loops, const Sweep& sweep, const Tensor& sources, const void* filter = nullptr);

}  // namespace graphmill::kernels
