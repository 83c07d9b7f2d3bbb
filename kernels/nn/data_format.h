#pragma once

#include "kernels/context.h"

namespace graphmill::kernels {

// An op's `data_format`. Kernels compute with the channels last and in AccumulatorOf() their dtype, and this takes
// shapes and tensors there and back.
class DataFormat {
 public:
  explicit DataFormat(const Operation& op) : channels_first_(op.attr<std::string>("data_format")[1] == 'C') {}

  // `rank` is at least 2.
  int channel_axis(int rank) const { return channels_first_ ? 1 : rank - 1; }

  // These move the channels of a shape, or of a list with one number for each axis, from or to the op's own place.
  Shape ToChannelsLast(Shape shape) const;
  Shape FromChannelsLast(Shape shape) const;

  // The shape of an input with its channels last, or an error that calls it `what` if it does not have `rank` axes.
  StatusOr<Shape> InputShape(const Shape& shape, int rank, std::string_view what) const;

  Tensor TakeInput(KernelContext& c, int input) const;
  void SetOutput(KernelContext& c, int output, Tensor tensor) const;

 private:
  bool channels_first_;
};

}  // namespace graphmill::kernels
