#include "client/ops/nn.h"

#include "client/ops/array.h"

namespace graphmill {
namespace {

Attrs::Entry DataFormat(bool channels_first) { return {"data_format", std::string(channels_first ? "NCHW" : "NHWC")}; }

Attrs::Entry PaddingAttr(Padding padding) {
  return {"padding", std::string(padding == Padding::kSame ? "SAME" : "VALID")};
}

std::vector<int64_t> ForEachAxis(RowsAndColumns sizes, bool channels_first) {
  if (channels_first) return {1, 1, sizes[0], sizes[1]};
  return {1, sizes[0], sizes[1], 1};
}

Attrs AttrsOf(const ConvolutionOptions& options) {
  return {{"strides", ForEachAxis(options.strides, options.channels_first)},
          {"dilations", ForEachAxis(options.dilations, options.channels_first)},
          PaddingAttr(options.padding),
          DataFormat(options.channels_first)};
}

Attrs AttrsOf(RowsAndColumns window, const PoolingOptions& options) {
  return {{"ksize", ForEachAxis(window, options.channels_first)},
          {"strides", ForEachAxis(options.strides.value_or(window), options.channels_first)},
          PaddingAttr(options.padding),
          DataFormat(options.channels_first)};
}

}  // namespace

Value BiasAdd(const Operand& x, const Operand& bias, bool channels_first) {
  return Op("BiasAdd", {x, bias}, {DataFormat(channels_first)});
}

Value Softmax(const Operand& logits) { return Op("Softmax", {logits}); }
Value LogSoftmax(const Operand& logits) { return Op("LogSoftmax", {logits}); }

Value SoftmaxCrossEntropy(const Operand& logits, const Operand& labels) {
  return Op("SoftmaxCrossEntropyWithLogits", {logits, labels});
}

Value SparseSoftmaxCrossEntropy(const Operand& logits, const Operand& labels) {
  return Op("SparseSoftmaxCrossEntropyWithLogits", {logits, labels});
}

Value Conv2D(const Operand& x, const Operand& filter, const ConvolutionOptions& options) {
  return Op("Conv2D", {x, filter}, AttrsOf(options));
}

Value Conv2DTranspose(const Operand& x, const Operand& filter, const Operand& shape,
                      const ConvolutionOptions& options) {
  return Op("Conv2DBackpropInput", {shape, filter, x}, AttrsOf(options));
}

Value DepthwiseConv2D(const Operand& x, const Operand& filter, const ConvolutionOptions& options) {
  return Op("DepthwiseConv2dNative", {x, filter}, AttrsOf(options));
}

Value MaxPool(const Operand& x, RowsAndColumns window, const PoolingOptions& options) {
  return Op("MaxPool", {x}, AttrsOf(window, options));
}

Value AvgPool(const Operand& x, RowsAndColumns window, const PoolingOptions& options) {
  return Op("AvgPool", {x}, AttrsOf(window, options));
}

Normalized BatchNorm(const Operand& x, const Operand& scale, const Operand& offset, const BatchNormOptions& options) {
  const CalledAt caller(x);
  const Moments given = options.moments ? *options.moments : Moments{Zeros(Shape{0}), Zeros(Shape{0})};
  const Values outputs =
      Ops("FusedBatchNormV3", {x, scale, offset, given.mean, given.variance},
          {{"epsilon", options.epsilon}, {"is_training", !options.moments}, DataFormat(options.channels_first)});
  return {outputs[0], {outputs[1], outputs[2]}};
}

}  // namespace graphmill
