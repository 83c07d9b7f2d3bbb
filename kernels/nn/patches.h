#pragma once

#include "kernels/nn/window.h"

namespace graphmill::kernels {

// The matrix that has, for each pixel of a convolution's output, a row with the patch of the input that the pixel sees.
// It is never written out. Once the input is padded, each element lies at the sum of an offset for its pixel and one
// for its place in the patch, and a product can read it there.
class Patches {
 public:
  // A patch has the channels of one of `groups` equal runs.
  Patches(const Window& window, const Tensor& x, int64_t groups);

  // A product that has the patches of `group` for its first factor, and lacks only the columns and what has them.
  MatrixProduct AsFactor(int64_t group, bool transposed) const;

 private:
  Tensor padded_;
  int64_t pixels_;
  int64_t group_channels_;
  int64_t width_;
  // Undefined if each patch is just its pixel.
  Tensor pixel_offsets_;
  Tensor patch_offsets_;
};

}  // namespace graphmill::kernels
