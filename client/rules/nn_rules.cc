// The gradients of the layers of neural networks.

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

// Runs an op that is a relative of `f`, and takes the same attributes.
Value Relative(const Call& f, std::string_view op, std::initializer_list<Operand> inputs) {
  return Op(op, inputs, KernelAttrs(f));
}

// A convolution and its two gradients are each linear in both their operands, and have the other two as gradients.
void AddConvolutionRules(GradientRules& rules, const std::string& op) {
  const std::string of_input = op + "BackpropInput";
  const std::string of_filter = op + "BackpropFilter";
  rules.Add(
      op,
      [=](const Call& f, const Value& dy) {
        return Relative(f, of_input, {ShapeOf(f.input(0)), f.input(1), dy});
      },
      [=](const Call& f, const Value& dy) {
        return Relative(f, of_filter, {f.input(0), ShapeOf(f.input(1)), dy});
      });
  rules.Add(
      of_input, nullptr,
      [=](const Call& f, const Value& dy) {
        return Relative(f, of_filter, {dy, ShapeOf(f.input(1)), f.input(2)});
      },
      [=](const Call& f, const Value& dy) {
        return Relative(f, op, {dy, f.input(1)});
      });
  rules.Add(
      of_filter,
      [=](const Call& f, const Value& dy) {
        return Relative(f, of_input, {ShapeOf(f.input(0)), dy, f.input(2)});
      },
      nullptr,
      [=](const Call& f, const Value& dy) {
        return Relative(f, op, {f.input(0), dy});
      });
}

void AddPoolingRules(GradientRules& rules) {
  rules.Add("MaxPool", [](const Call& f, const Value& dy) {
    return Relative(f, "MaxPoolGrad", {f.input(0), f.output(), dy});
  });
  rules.Add("MaxPoolV2", [](const Call& f, const Value& dy) {
    return Relative(f, "MaxPoolGradV2", {f.input(0), f.output(), dy, f.input(1), f.input(2)});
  });
  rules.Add("AvgPool", [](const Call& f, const Value& dy) {
    return Relative(f, "AvgPoolGrad", {ShapeOf(f.input(0)), dy});
  });
  rules.Add("AvgPoolGrad", nullptr, [](const Call& f, const Value& dy) { return Relative(f, "AvgPool", {dy}); });
}

// The gradient of the logits, given that of their softmax `p`.
Value ThroughSoftmax(const Value& p, const Value& dp) { return (dp - Sum(dp * p, -1, true)) * p; }

// The second output of a cross entropy is the softmax less the labels, which is the gradient of the first.
Value LogitsGradient(const Call& f, const std::function<Value()>& softmax) {
  const Value by_loss = ExpandDims(f.gradient(0), -1) * f.output(1);
  return f.has_gradient(1) ? by_loss + ThroughSoftmax(softmax(), f.gradient(1)) : by_loss;
}

std::vector<Gradient> CrossEntropyRule(const Call& f) {
  std::vector<Gradient> gradients(2);
  if (f.wants(0)) gradients[0] = SumToInput(LogitsGradient(f, [&] { return f.output(1) + f.input(1); }), f, 0);
  if (f.wants(1)) {
    const Value logarithms = LogSoftmax(BroadcastTo(f.input(0), ShapeOf(f.output(1))));
    gradients[1] = -SumToInput(ExpandDims(f.gradient(0), -1) * logarithms + f.gradient(1), f, 1);
  }
  return gradients;
}

void AddSoftmaxRules(GradientRules& rules) {
  rules.Add("Softmax", [](const Call& f, const Value& dy) { return ThroughSoftmax(f.output(), dy); });
  rules.Add("LogSoftmax", [](const Call& f, const Value& dy) { return dy - Sum(dy, -1, true) * Exp(f.output()); });
  rules.AddJoint("SoftmaxCrossEntropyWithLogits", CrossEntropyRule);
  rules.AddJoint("SparseSoftmaxCrossEntropyWithLogits", [](const Call& f) {
    return std::vector<Gradient>{LogitsGradient(f, [&] { return Softmax(f.input(0)); })};
  });
}

// Goes between vectors with an element for each channel, and tensors of the shape of `x`, whatever its rank.
class Channels {
 public:
  Channels(const Call& f, Value x) : first_(f.attr<std::string>("data_format").starts_with("NC")), x_(std::move(x)) {}

  Value Spread(const Value& vector) const { return BiasAdd(Zeros(ShapeOf(x_), vector.dtype()), vector, first_); }
  Value Sum(const Value& tensor) const {
    return Op("BiasAddGrad", {tensor}, {{"data_format", std::string(first_ ? "NCHW" : "NHWC")}});
  }
  // How many elements each channel has.
  Value Count(const Value& vector) const { return Cast(SizeOf(x_, int64), float32) / Cast(SizeOf(vector), float32); }

 private:
  bool first_;
  Value x_;
};

// Outputs 3 and 4 are the mean and the variance that were used. Outputs 1 and 2 are the running ones.
std::vector<Gradient> BatchNormRule(const Call& f) {
  const bool training = f.attr<bool>("is_training");
  const Value& x = f.input(0);
  const Value& scale = f.input(1);
  const Value& mean = training ? f.output(3) : f.input(3);
  const Value& variance = training ? f.output(4) : f.input(4);
  const float epsilon = f.attr<float>("epsilon");
  const Values of_y =
      Ops("FusedBatchNormGradV3", {f.gradient(0), x, scale, mean, variance, f.output(5)},
          {{"epsilon", epsilon}, {"is_training", training}, {"data_format", f.attr<std::string>("data_format")}});
  std::vector<Gradient> gradients = {of_y[0], of_y[1], of_y[2], {}, {}};
  if (!training) {
    if (f.wants(3)) gradients[3] = f.gradient(1) + f.gradient(3) - scale * Rsqrt(variance + epsilon) * of_y[2];
    if (f.wants(4)) gradients[4] = f.gradient(2) + f.gradient(4) - scale * of_y[1] / (2 * (variance + epsilon));
    return gradients;
  }
  if (std::ranges::none_of(std::array{1, 2, 3, 4}, [&](int output) { return f.has_gradient(output); }))
    return gradients;

  const float factor = f.attr<float>("exponential_avg_factor");
  const Channels channels(f, x);
  const Value count = channels.Count(scale);
  const Value d_mean = f.gradient(3) + factor * f.gradient(1);
  const Value d_variance = f.gradient(4) + factor * count / Maximum(count - 1, 1) * f.gradient(2);
  const Value centered = Cast(x, float32) - channels.Spread(mean);
  gradients[0] =
      of_y[0] + Cast((channels.Spread(d_mean) + 2 * centered * channels.Spread(d_variance)) / count, x.dtype());
  if (factor != 1) {
    gradients[3] = (1 - factor) * f.gradient(1);
    gradients[4] = (1 - factor) * f.gradient(2);
  }
  return gradients;
}

// Writes the op out in simpler ones, and differentiates those.
std::vector<Gradient> BatchNormGradientRule(const Call& f) {
  GradientTape tape;
  Values inputs;  // Distinct values, even if the op's own depend on each other.
  for (int i = 0; i < 5; ++i) tape.Watch(inputs.emplace_back(Identity(f.input(i))));
  const Channels channels(f, f.input(1));
  const Value dy = Cast(inputs[0], float32);
  const Value inverse_deviation = Rsqrt(inputs[4] + f.attr<float>("epsilon"));
  const Value normalized = (Cast(inputs[1], float32) - channels.Spread(inputs[3])) * channels.Spread(inverse_deviation);
  const Value d_scale = channels.Sum(dy * normalized);
  const Value d_offset = channels.Sum(dy);
  Value dx = dy;
  if (f.attr<bool>("is_training")) {
    dx = dy - (channels.Spread(d_offset) + normalized * channels.Spread(d_scale)) / channels.Count(f.input(2));
  }
  dx = Cast(dx * channels.Spread(inputs[2] * inverse_deviation), f.input(0).dtype());
  const Values gradients = tape.Gradients({dx, d_scale, d_offset}, {inputs.begin(), inputs.end()},
                                          {f.gradient(0), f.gradient(1), f.gradient(2)});
  return {gradients.begin(), gradients.end()};
}

}  // namespace

void AddNnRules(GradientRules& rules) {
  AddConvolutionRules(rules, "Conv2D");
  AddConvolutionRules(rules, "DepthwiseConv2dNative");
  AddPoolingRules(rules);
  AddSoftmaxRules(rules);
  rules.Add(
      "BiasAdd", [](const Call&, const Value& dy) { return dy; },
      [](const Call& f, const Value& dy) { return Channels(f, dy).Sum(dy); });
  rules.Add("BiasAddGrad", [](const Call& f, const Value& dy) { return Channels(f, f.input(0)).Spread(dy); });
  rules.AddJoint("FusedBatchNormV3", BatchNormRule);
  rules.AddJoint("FusedBatchNormGradV3", BatchNormGradientRule);
}

}  // namespace graphmill
