#pragma once

#include "kernels/nn/window.h"

namespace graphmill::kernels {

// The channels of the input and of the output are each cut into `groups` equal runs, and a run of the output sees only
// its own run of the input. A depthwise convolution has a group for each channel of the input.
//
// Tensors are not empty, and have their channels last and a dtype with a matrix product. A filter is laid out as
// [window rows, window columns, in_channels / groups, out_channels].
struct Convolution {
  Tensor Forward(const Tensor& x, const Tensor& filter) const;
  Tensor InputGradient(const Tensor& filter, const Tensor& dy) const;
  // Has the filter's elements, in a shape of its own.
  Tensor FilterGradient(const Tensor& x, const Tensor& dy) const;

  Window window;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
};

}  // namespace graphmill::kernels
