#pragma once

// Convolutions of floats by a 3 by 3 filter, as in "Fast Algorithms for Convolutional Neural Networks" (Lavin and Gray,
// 2016). Each 2 by 2 tile of the output takes 16 multiplications for each pair of channels instead of 36. Larger tiles
// would save more, but these alone keep whole numbers exact, and a pixel's rounding error out of windows that lack it.

#include "kernels/nn/convolution.h"

namespace graphmill::kernels::winograd {

// These give no tensor unless the method applies and pays. Nor do they for a result that is not all finite, since the
// method would have turned an infinity into NaN.
Tensor Forward(const Convolution& convolution, const Tensor& x, const Tensor& filter);
Tensor FilterGradient(const Convolution& convolution, const Tensor& x, const Tensor& dy);

}  // namespace graphmill::kernels::winograd
