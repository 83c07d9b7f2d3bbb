// The gradient cases of the layers of neural networks.

#include "client/ops.h"
#include "tests/client/gradient_cases.h"

namespace graphmill {
namespace {

using Cases = std::vector<GradientCase>;
using X = const Values&;

// Batch normalisation has no float64 kernel. This has the value of `exact`, for finite differences to see, and the
// gradient of `fused`, so the two must be the same function.
Value WithGradientOf(const Value& fused, const Value& exact) {
  const Value wide = Cast(fused, float64);
  return wide + StopGradient(exact - wide);
}

Value Narrow(const Value& x) { return Cast(x, float32); }

void AddBatchNormCases(Cases& cases) {
  constexpr float kEpsilon = 0.5;
  const std::vector<Shape> shapes = {{2, 1, 2, 3}, {3}, {3}, {3}, {3}};
  const auto mean = [](const Value& x) { return Mean(x, {0, 1, 2}); };
  cases.push_back({"BatchNormTraining",
                   {"FusedBatchNormV3"},
                   Samples(shapes),
                   [=](X x) {
                     const Normalized fused =
                         BatchNorm(Narrow(x[0]), Narrow(x[1]), Narrow(x[2]), {.epsilon = kEpsilon});
                     const Value variance = mean(Square(x[0] - mean(x[0])));
                     const Value y = (x[0] - mean(x[0])) * Rsqrt(variance + kEpsilon) * x[1] + x[2];
                     return WithGradientOf(fused.y + fused.moments.mean * fused.moments.variance,
                                           y + mean(x[0]) * variance * 4 / 3);
                   },
                   false});
  cases.push_back({"BatchNormInference",
                   {"FusedBatchNormV3"},
                   Samples(shapes),
                   [](X x) {
                     const BatchNormOptions options = {Moments{Narrow(x[3]), Narrow(x[4])}, kEpsilon};
                     return WithGradientOf(BatchNorm(Narrow(x[0]), Narrow(x[1]), Narrow(x[2]), options).y,
                                           (x[0] - x[3]) * Rsqrt(x[4] + kEpsilon) * x[1] + x[2]);
                   },
                   false});
  cases.push_back(
      {"BatchNormGrad",
       {"FusedBatchNormGradV3"},
       Samples({shapes[0], shapes[0], {3}, {3}, {3}}),
       [=](X x) {
         const Values fused =
             Ops("FusedBatchNormGradV3", {Narrow(x[0]), Narrow(x[1]), Narrow(x[2]), Narrow(x[3]), Narrow(x[4]), 0.0F},
                 {{"epsilon", kEpsilon}});
         const Value inverse = Rsqrt(x[4] + kEpsilon);
         const Value normalized = (x[1] - x[3]) * inverse;
         const Value slope = mean(x[0] * normalized);
         return WithGradientOf(fused[0] + (fused[1] - fused[2]) / 4,
                               x[2] * inverse * (x[0] - mean(x[0]) - normalized * slope) + slope - mean(x[0]));
       },
       false});
}

void AddWindowCases(Cases& cases) {
  const ConvolutionOptions options = {.strides = {2, 1}, .padding = Padding::kSame, .dilations = {1, 2}};
  cases.push_back({"Conv2D",
                   {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"},
                   Samples({{1, 3, 3, 2}, {2, 2, 2, 1}}),
                   [=](X x) { return Conv2D(x[0] - 1, x[1], options); }});
  cases.push_back({"Conv2DTranspose", {"Conv2DBackpropInput"}, Samples({{1, 2, 3, 1}, {2, 2, 2, 1}}), [=](X x) {
                     return Conv2DTranspose(x[0] - 1, x[1], {1, 3, 3, 2}, options);
                   }});
  cases.push_back(
      {"DepthwiseConv2D",
       {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"},
       Samples({{1, 2, 2, 3}, {1, 2, 2, 2}}),
       [](X x) { return DepthwiseConv2D(x[0] - 1, x[1], {.channels_first = true}); }});
  const std::vector<Tensor> image = Samples({{1, 3, 3, 2}});
  cases.push_back({"AvgPool", {"AvgPool", "AvgPoolGrad"}, image, [](X x) {
                     return AvgPool(x[0], {2, 2}, {.padding = Padding::kSame});
                   }});
  cases.push_back({"MaxPool",
                   {"MaxPool"},
                   image,
                   [](X x) {
                     return MaxPool(x[0], {2, 2}, {.strides = RowsAndColumns{1, 1}});
                   },
                   false});
  cases.push_back({"MaxPoolV2",
                   {"MaxPoolV2"},
                   image,
                   [](X x) {
                     return Op("MaxPoolV2", {x[0], {1, 2, 2, 1}, {1, 2, 1, 1}}, {{"padding", std::string("SAME")}});
                   },
                   false});
}

Cases NnCases() {
  Cases cases = {
      {"BiasAdd", {"BiasAdd", "BiasAddGrad"}, Samples({{2, 3, 2}, {3}}), [](X x) { return BiasAdd(x[0], x[1], true); }},
      {"Softmax", {"Softmax"}, Samples({{2, 3}}), [](X x) { return Softmax(x[0]); }},
      {"LogSoftmax", {"LogSoftmax"}, Samples({{2, 3}}), [](X x) { return LogSoftmax(x[0]); }},
      {"SoftmaxCrossEntropy",
       {"SoftmaxCrossEntropyWithLogits"},
       Samples({{2, 3}, {3}}),
       [](X x) { return SoftmaxCrossEntropy(x[0], Softmax(x[1])); }},
      {"SparseSoftmaxCrossEntropy",
       {"SparseSoftmaxCrossEntropyWithLogits"},
       Samples({{2, 3}}),
       [](X x) {
         return SparseSoftmaxCrossEntropy(x[0], {2, 0});
       }},
  };
  AddWindowCases(cases);
  AddBatchNormCases(cases);
  return cases;
}

const bool kAdded = AddGradientCases(NnCases);

}  // namespace
}  // namespace graphmill
