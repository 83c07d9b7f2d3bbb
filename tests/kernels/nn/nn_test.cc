#include <cmath>

#include "tests/kernels/math/fixture.h"

namespace graphmill::test {
namespace {

using kernels::CastTo;
using List = std::vector<int64_t>;

// A window over some images, and what it means written out pixel by pixel.
struct Geometry {
  Shape Output(int64_t channels) const {
    const auto side = [&](int axis) {
      const int64_t padded = input[1 + axis] + paddings[2 * axis] + paddings[2 * axis + 1];
      return (padded - (size[axis] - 1) * dilations[axis] - 1) / strides[axis] + 1;
    };
    return {input[0], side(0), side(1), channels};
  }

  Attrs ToAttrs(bool channels_first = false) const {
    const auto list = [&](List inner, int64_t outer) {
      const size_t width = inner.size() / 2;
      inner.insert(inner.begin(), width, outer);
      inner.insert(channels_first ? inner.begin() : inner.end(), width, outer);
      return inner;
    };
    return {{"strides", list(strides, 1)},
            {"dilations", list(dilations, 1)},
            {"padding", std::string("EXPLICIT")},
            {"explicit_paddings", list(paddings, 0)},
            {"data_format", std::string(channels_first ? "NCHW" : "NHWC")}};
  }

  // Calls `visit(output pixel, tap, input pixel)` for each tap that is not on the padding.
  void ForEachTap(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    const Shape output = Output(1);
    for (int64_t pixel = 0; pixel < output.num_elements(); ++pixel) {
      for (int64_t tap = 0; tap < size[0] * size[1]; ++tap) {
        const int64_t row = pixel / output[2] % output[1] * strides[0] + tap / size[1] * dilations[0] - paddings[0];
        const int64_t column = pixel % output[2] * strides[1] + tap % size[1] * dilations[1] - paddings[2];
        if (row < 0 || row >= input[1] || column < 0 || column >= input[2]) continue;
        visit(pixel, tap, (pixel / output[2] / output[1] * input[1] + row) * input[2] + column);
      }
    }
  }

  Shape input;
  List size;
  List strides = {1, 1};
  List paddings = {0, 0, 0, 0};
  List dilations = {1, 1};
};

Tensor SizesOf(const Tensor& x) { return Must(FromInts(DType::kInt32, {x.rank()}, x.shape().dims())); }
Tensor Float(const Tensor& x) { return CastTo(DType::kFloat, x); }
Tensor FloatZeros(const Shape& shape) { return Tensor::Zeros(DType::kFloat, shape); }

class Nn : public OnEachInstructionSet {
 protected:
  Tensor ChannelsFirst(const Tensor& x) { return op("Transpose", {x, Vector({0, 3, 1, 2})}); }
};
INSTANTIATE_TEST_SUITE_P(, Nn, OnEachInstructionSet::All());

TEST_P(Nn, ConvolutionsAndTheirGradientsFollowTheDefinition) {
  struct Case {
    Geometry geometry;
    int64_t outputs;
    int64_t groups = 1;
  };
  const Case cases[] = {
      {{{2, 5, 6, 3}, {3, 2}}, 4},
      {{{2, 7, 9, 2}, {3, 3}, {2, 3}, {1, 2, 4, 0}}, 5},
      {{{1, 11, 13, 2}, {3, 2}, {2, 4}, {2, 2, 1, 3}, {3, 2}}, 83},
      {{{1, 4, 5, 85}, {2, 2}, {1, 1}, {1, 0, 0, 1}}, 3},
      {{{3, 4, 4, 6}, {1, 1}}, 4, 2},
      {{{1, 5, 5, 2}, {1, 1}, {2, 2}, {2, 2, 2, 2}}, 3},
      {{{2, 6, 5, 6}, {2, 3}, {1, 2}, {1, 1, 1, 1}}, 9, 3},
      {{{3, 40, 37, 8}, {3, 3}, {1, 1}, {1, 1, 1, 1}}, 2},
      {{{2, 13, 11, 16}, {3, 2}, {1, 1}, {0, 5, 4, 1}, {2, 1}}, 6, 2},
      {{{1, 17, 16, 8}, {2, 2}, {1, 1}, {20, 20, 0, 9}, {40, 1}}, 3},
      {{{2, 4, 3, 2}, {2, 2}, {7, 1}, {9, 9, 50, 50}, {3, 101}}, 3},
      {{{2, 6, 7, 127}, {3, 2}, {2, 1}, {1, 1, 0, 2}, {2, 3}}, 127, 127},
      {{{1, 2, 47, 19}, {1, 3}, {1, 4}, {0, 0, 3, 1}, {1, 2}}, 19, 19},
      {{{2, 30, 41, 3}, {2, 2}, {1, 1}, {1, 0, 1, 0}}, 6, 3},
      // In floats, these take Winograd's method.
      {{{3, 11, 9, 19}, {3, 3}, {1, 1}, {1, 1, 1, 1}}, 57},
      {{{2, 12, 13, 16}, {3, 3}, {1, 1}, {0, 3, 4, 0}}, 64},
      {{{2, 58, 58, 32}, {3, 3}}, 32},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(ToString(c.geometry.input));
    const int64_t inputs = c.geometry.input[3];
    const int64_t depth = inputs / c.groups;
    const Tensor x = SmallNumbers(c.geometry.input);
    const Tensor w = SmallNumbers({c.geometry.size[0], c.geometry.size[1], depth, c.outputs});
    const Tensor dy = SmallNumbers(c.geometry.Output(c.outputs));
    Tensor y = Tensor::Zeros(DType::kDouble, dy.shape());
    Tensor dx = Tensor::Zeros(DType::kDouble, x.shape());
    Tensor dw = Tensor::Zeros(DType::kDouble, w.shape());
    c.geometry.ForEachTap([&](int64_t target, int64_t tap, int64_t source) {
      for (int64_t pair = 0; pair < depth * c.outputs; ++pair) {
        const int64_t in = source * inputs + pair % c.outputs / (c.outputs / c.groups) * depth + pair / c.outputs;
        const int64_t weight = tap * depth * c.outputs + pair;
        const int64_t out = target * c.outputs + pair % c.outputs;
        y.data<double>()[out] += x.data<double>()[in] * w.data<double>()[weight];
        dx.data<double>()[in] += dy.data<double>()[out] * w.data<double>()[weight];
        dw.data<double>()[weight] += dy.data<double>()[out] * x.data<double>()[in];
      }
    });
    for (const DType dtype : {DType::kFloat, DType::kDouble}) {
      const bool first = dtype == DType::kDouble;
      const auto image = [&](const Tensor& t) { return CastTo(dtype, first ? ChannelsFirst(t) : t); };
      const bool depthwise = depth == 1 && first;
      const auto filter = [&](const Tensor& t) {
        return CastTo(dtype, depthwise ? t.Reshaped({t.dim(0), t.dim(1), inputs, c.outputs / inputs}) : t);
      };
      const std::string name = depthwise ? "DepthwiseConv2dNative" : "Conv2D";
      const Attrs attrs = c.geometry.ToAttrs(first);
      EXPECT_THAT(op(name, {image(x), filter(w)}, attrs), IsTensor(image(y)));
      EXPECT_THAT(op(name + "BackpropInput", {SizesOf(image(x)), filter(w), image(dy)}, attrs), IsTensor(image(dx)));
      EXPECT_THAT(op(name + "BackpropFilter", {image(x), SizesOf(filter(w)), image(dy)}, attrs), IsTensor(filter(dw)));
    }
  }
}

TEST_P(Nn, AnInfinityInAConvolutionReachesOnlyItsWindowsAndStaysInfinite) {
  const Geometry geometry = {{1, 18, 18, 32}, {3, 3}};
  const auto ones = [&](const Shape& shape) { return op("OnesLike", {FloatZeros(shape)}); };
  Tensor x = ones(geometry.input);
  x.data<float>()[(5 * 18 + 6) * 32] = INFINITY;
  const Tensor w = ones({3, 3, 32, 32});
  const Tensor y = op("Conv2D", {x, w}, geometry.ToAttrs());
  EXPECT_EQ(std::ranges::count(y.elements<float>(), INFINITY), 9 * 32);
  EXPECT_EQ(std::ranges::count(y.elements<float>(), 9 * 32), y.size() - int64_t{9} * 32);
  const Tensor dw = op("Conv2DBackpropFilter", {x, SizesOf(w), ones(y.shape())}, geometry.ToAttrs());
  EXPECT_EQ(std::ranges::count(dw.elements<float>(), INFINITY), 9 * 32);
  EXPECT_EQ(std::ranges::count(dw.elements<float>(), 16 * 16), dw.size() - int64_t{9} * 32);
}

TEST_P(Nn, PoolingFollowsTheDefinitionAndGivesTiesToTheFirst) {
  constexpr int64_t kChannels = 125;
  const Geometry same = {{2, 5, 14, kChannels}, {3, 3}, {2, 2}, {1, 1, 0, 1}};
  const Tensor x = SmallNumbers(same.input);
  const Tensor dy = SmallNumbers(same.Output(kChannels));
  std::vector<std::vector<int64_t>> windows(dy.size());
  same.ForEachTap([&](int64_t target, int64_t /*tap*/, int64_t source) {
    for (int64_t i = 0; i < kChannels; ++i) windows[target * kChannels + i].push_back(source * kChannels + i);
  });
  Tensor maxima(DType::kDouble, dy.shape());
  Tensor means = Tensor::Zeros(DType::kDouble, dy.shape());
  Tensor to_maxima = Tensor::Zeros(DType::kDouble, x.shape());
  Tensor to_all = Tensor::Zeros(DType::kDouble, x.shape());
  for (int64_t out = 0; out < dy.size(); ++out) {
    const int64_t best = *std::ranges::max_element(windows[out], {}, [&](int64_t in) { return x.data<double>()[in]; });
    maxima.data<double>()[out] = x.data<double>()[best];
    to_maxima.data<double>()[best] += dy.data<double>()[out];
    for (const int64_t in : windows[out]) {
      means.data<double>()[out] += x.data<double>()[in] / static_cast<double>(windows[out].size());
      to_all.data<double>()[in] += dy.data<double>()[out] / static_cast<double>(windows[out].size());
    }
  }
  const Attrs attrs = {{"ksize", List{1, 3, 3, 1}}, {"strides", List{1, 2, 2, 1}}, {"padding", std::string("SAME")}};
  for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kHalf, DType::kInt8}) {
    const auto as = [&](const Tensor& t) { return CastTo(dtype, t); };
    EXPECT_THAT(op("MaxPool", {as(x)}, attrs), IsTensor(as(maxima)));
    EXPECT_THAT(op("MaxPoolGrad", {as(x), as(maxima), as(dy)}, attrs), IsTensor(as(to_maxima)));
  }
  EXPECT_THAT(op("AvgPool", {Float(x)}, attrs), IsTensor(Float(means), 1e-6));
  EXPECT_THAT(op("AvgPoolGrad", {SizesOf(x), dy}, attrs), IsTensor(to_all, 1e-12));
}

TEST_P(Nn, MaxPoolPassesOverNansAndCanRunAcrossChannels) {
  const Tensor x = Tensor::Of<float>({1, 1, 1, 6}, {kNan, -1, 4, kNan, 2, 7});
  EXPECT_THAT(op("MaxPoolV2", {x, Vector({1, 1, 1, 2}), Vector({1, 1, 1, 2})}, {{"padding", std::string("VALID")}}),
              IsTensor(Tensor::Of<float>({1, 1, 1, 3}, {-1, 4, 7})));
}

TEST_P(Nn, SoftmaxNeitherOverflowsNorLosesLongSums) {
  const Tensor logits = Tensor::Of<float>({2, 3}, {1000, 1000, -kInf, -500, 0, 500});
  EXPECT_THAT(op("Softmax", {logits}), IsTensor(Tensor::Of<float>({2, 3}, {0.5, 0.5, 0, 0, 0, 1}), 1e-6));
  const float ln2 = std::log(2.0F);
  EXPECT_THAT(op("LogSoftmax", {logits}),
              IsTensor(Tensor::Of<float>({2, 3}, {-ln2, -ln2, -kInf, -1000, -500, 0}), 1e-6));
  EXPECT_THAT(Must(op.Run("SparseSoftmaxCrossEntropyWithLogits", {logits, Vector({1, 0})})),
              testing::ElementsAre(IsTensor(Vector({ln2, 1000.0F}), 1e-6),
                                   IsTensor(Tensor::Of<float>({2, 3}, {0.5, -0.5, 0, -1, 0, 1}), 1e-6)));
  EXPECT_THAT(op("SoftmaxCrossEntropyWithLogits", {FloatZeros({2, 1}), Vector({0.25F, 0.75F})}),
              IsTensor(Vector({ln2, ln2}), 1e-6));
  const Tensor wide = SmallNumbers({1, 300'000});
  EXPECT_NEAR(op("LogSoftmax", {Float(wide)}).item<float>(), op("LogSoftmax", {wide}).item<double>(), 2e-6);
}

TEST_P(Nn, SoftmaxOfALongRowCopesWithStretchesThatAreMasked) {
  Tensor logits = SmallNumbers({2, 20'000});
  std::fill_n(logits.data<double>() + 1000, 5000, -kInf);
  std::fill_n(logits.data<double>() + 31'000, 3, 800);
  EXPECT_THAT(op("Softmax", {logits}), IsTensor(op("Exp", {op("LogSoftmax", {logits})}), 1e-14));
  std::fill_n(logits.data<double>(), 20'000, -kInf);
  EXPECT_TRUE(std::isnan(op("Softmax", {logits}).item<double>()));
}

TEST_P(Nn, BatchNormKeepsItsPrecisionFarFromZero) {
  constexpr int64_t kChannels = 125;
  Tensor x(DType::kFloat, {4, 10, 10, kChannels});
  Tensor expected(DType::kFloat, x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    const float sign = i / kChannels % 2 == 0 ? 1 : -1;
    x.data<float>()[i] = 10'000 + sign * static_cast<float>(i % kChannels + 1);
    expected.data<float>()[i] = sign + 1;
  }
  const Tensor ones = op("Fill", {Vector<int32_t>({kChannels}), Scalar(1.0F)});
  const auto normalize = [&](const Tensor& input, const std::string& format) {
    return Must(op.Run("FusedBatchNormV3", {input, ones, ones, FloatZeros({0}), FloatZeros({0})},
                       {{"epsilon", 0.0F}, {"data_format", format}}));
  };
  const std::vector<Tensor> outputs = normalize(x, "NHWC");
  EXPECT_THAT(outputs[0], IsTensor(expected, 1e-6));
  EXPECT_FLOAT_EQ(outputs[1].data<float>()[2], 10'000);
  EXPECT_FLOAT_EQ(outputs[2].data<float>()[2], 9.0F * 400 / 399);
  EXPECT_THAT(normalize(ChannelsFirst(x), "NCHW")[0], IsTensor(ChannelsFirst(expected), 1e-6));
}

TEST_P(Nn, BiasesGoWithTheChannelsOfEitherFormat) {
  const Tensor x = Tensor::Of<int32_t>({1, 2, 2}, {1, 2, 3, 4});
  const Attrs first = {{"data_format", std::string("NCHW")}};
  EXPECT_THAT(op("BiasAdd", {x, Vector({10, 20})}), IsTensor(Tensor::Of<int32_t>({1, 2, 2}, {11, 22, 13, 24})));
  EXPECT_THAT(op("BiasAdd", {x, Vector({10, 20})}, first), IsTensor(Tensor::Of<int32_t>({1, 2, 2}, {11, 12, 23, 24})));
  EXPECT_THAT(op("BiasAddGrad", {x}), IsTensor(Vector({4, 6})));
  EXPECT_THAT(op("BiasAddGrad", {x}, first), IsTensor(Vector({3, 7})));
}

TEST(NnOps, EmptyImagesGiveEmptyOrZeroResults) {
  OpRunner op;
  const Attrs padded = Geometry{{}, {}, {1, 1}, {1, 1, 1, 1}}.ToAttrs();
  const Tensor filter = FloatZeros({2, 2, 3, 4});
  EXPECT_THAT(op("Conv2D", {FloatZeros({1, 0, 1, 3}), filter}, padded), IsTensor(FloatZeros({1, 1, 2, 4})));
  EXPECT_THAT(op("Conv2DBackpropFilter", {FloatZeros({0, 1, 1, 3}), SizesOf(filter), FloatZeros({0, 2, 2, 4})}, padded),
              IsTensor(filter));
  EXPECT_THAT(op("Softmax", {FloatZeros({3, 0})}), IsTensor(FloatZeros({3, 0})));
}

TEST(NnOps, SayWhatIsWrongWithTheirInputs) {
  OpRunner op;
  const Tensor x = FloatZeros({1, 4, 4, 6});
  const Tensor filter = FloatZeros({2, 2, 6, 1});
  const auto window = [](const char* name = "padding", const AttrValue& value = std::string("VALID")) {
    Attrs attrs = {{"strides", List{1, 1, 1, 1}}, {"padding", std::string("VALID")}};
    attrs.Set(name, value);
    return attrs;
  };
  const auto pool = [&](const List& strides) {
    Attrs attrs = window("strides", strides);
    attrs.Set("ksize", List{1, 2, 2, 1});
    return attrs;
  };
  const std::pair<OpRunner::Result, const char*> cases[] = {
      {op.Run("Conv2D", {x, FloatZeros({2, 2, 4, 1})}, window()), "divisible by filter depth"},
      {op.Run("Conv2D", {x, FloatZeros({2, 2, 3, 3})}, window()), "divisible by number of groups"},
      {op.Run("Conv2D", {x, FloatZeros({9, 2, 6, 1})}, window()), "output size would be negative"},
      {op.Run("Conv2D", {x, FloatZeros({2, 2, 0, 1})}, window()), "filter must not be empty"},
      {op.Run("Conv2D", {x, filter}, window("strides", List{1, 0, 1, 1})), "strides must be from 1"},
      {op.Run("Conv2D", {x, filter}, window("dilations", List{1, 1LL << 62, 1, 1})), "dilations must be from 1"},
      {op.Run("Conv2D", {x, filter}, window("padding", std::string("EXPLICIT"))), "must have 8 values"},
      {op.Run("Conv2DBackpropInput", {SizesOf(x), filter, x}, window()), "Expected out_backprop"},
      {op.Run("DepthwiseConv2dNative", {x, FloatZeros({2, 2, 3, 1})}, window()), "the same depth"},
      {op.Run("AvgPoolGrad", {SizesOf(x), x}, pool({1, 1, 1, 1})), "Expected grad"},
      {op.Run("AvgPool", {x}, pool({1, 1, 1, 2})), "cannot have a stride of 2 channels"},
      {op.Run("BiasAdd", {x, FloatZeros({4})}), "bias must have one element for each channel"},
      {op.Run("FusedBatchNormV3", {x, FloatZeros({6}), FloatZeros({6}), FloatZeros({0}), FloatZeros({6})},
              {{"is_training", false}}),
       "mean must have one element"},
      {op.Run("SparseSoftmaxCrossEntropyWithLogits", {FloatZeros({1, 3}), Vector({3})}), "label value of 3"},
      {op.Run("Softmax", {Scalar(1.0F)}), "is a scalar"},
  };
  for (const auto& [result, phrase] : cases) EXPECT_THAT(result, IsInvalid(phrase));
  EXPECT_THAT(op.Run("MaxPool", {x}, pool({2, 1, 1, 1})), FailsWith(absl::StatusCode::kUnimplemented, "the batch"));
}

}  // namespace
}  // namespace graphmill::test
