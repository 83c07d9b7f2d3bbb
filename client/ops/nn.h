#pragma once

// The layers of neural networks. Images are [batch, rows, columns, channels] unless `channels_first` says
// [batch, channels, rows, columns].

#include <array>

#include "client/op.h"

namespace graphmill {

// Adds a vector with an element for each channel.
Value BiasAdd(const Operand& x, const Operand& bias, bool channels_first = false);

// Along the last axis.
Value Softmax(const Operand& logits);
Value LogSoftmax(const Operand& logits);

// The loss for each row of a matrix of logits. A label is a row of probabilities or, in the sparse form, a class.
Value SoftmaxCrossEntropy(const Operand& logits, const Operand& labels);
Value SparseSoftmaxCrossEntropy(const Operand& logits, const Operand& labels);

using RowsAndColumns = std::array<int64_t, 2>;

enum class Padding {
  kValid,  // None: the window stays inside the image.
  kSame,   // As much as leaves the output with the input's size, divided by the strides and rounded up.
};

struct ConvolutionOptions {
  RowsAndColumns strides = {1, 1};
  Padding padding = Padding::kValid;
  RowsAndColumns dilations = {1, 1};
  bool channels_first = false;
};

// `filter` is [rows, columns, input channels, output channels]. If x has several times as many channels as that, they
// are convolved in so many groups.
Value Conv2D(const Operand& x, const Operand& filter, const ConvolutionOptions& options = {});
// The transpose of a Conv2D() whose input has `shape`.
Value Conv2DTranspose(const Operand& x, const Operand& filter, const Operand& shape,
                      const ConvolutionOptions& options = {});
// Convolves each channel by itself. `filter` is [rows, columns, channels, outputs for each channel].
Value DepthwiseConv2D(const Operand& x, const Operand& filter, const ConvolutionOptions& options = {});

struct PoolingOptions {
  std::optional<RowsAndColumns> strides;  // By default the window's size.
  Padding padding = Padding::kValid;
  bool channels_first = false;
};

Value MaxPool(const Operand& x, RowsAndColumns window, const PoolingOptions& options = {});
Value AvgPool(const Operand& x, RowsAndColumns window, const PoolingOptions& options = {});  // Padding does not count.

// A float32 vector each, with an element for each channel.
struct Moments {
  Value mean;
  Value variance;
};

struct BatchNormOptions {
  std::optional<Moments> moments;  // To normalise with, for inference. By default those of the batch.
  float epsilon = 0.001F;
  bool channels_first = false;
};

struct Normalized {
  Value y;
  Moments moments;  // Those given, or else the batch's, with an unbiased variance.
};

// (x - mean) / sqrt(variance + epsilon) * scale + offset, for each channel of a batch of images or volumes.
Normalized BatchNorm(const Operand& x, const Operand& scale, const Operand& offset,
                     const BatchNormOptions& options = {});

}  // namespace graphmill
