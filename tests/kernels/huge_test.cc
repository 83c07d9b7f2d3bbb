// Tensors with more than 2^31 elements. These tests take up to 18 GiB, so they run only when asked: see
// tests/README.md.

#include "tests/kernels/math/fixture.h"

namespace graphmill::test {
namespace {

using kernels::CastTo;

constexpr int64_t kRows = (1 << 15) + 1;
constexpr int64_t kColumns = 1 << 16;
constexpr int64_t kSize = kRows * kColumns;

Tensor Longs(std::initializer_list<int64_t> values) { return Vector<int64_t>(values); }

double At(const Tensor& x, int64_t position) { return CastTo(DType::kDouble, x.View(position, {})).item<double>(); }
double Last(const Tensor& x) { return At(x, x.size() - 1); }

// A matrix of zeros whose last element is 7.
Tensor Marked(DType dtype) {
  Tensor x = Tensor::Zeros(dtype, {kRows, kColumns});
  CopyElements(CastTo(dtype, Scalar(7)), 0, x, kSize - 1, 1);
  return x;
}

TEST(DISABLED_HugeTensors, AreRearrangedAndIndexed) {
  OpRunner op;
  const Tensor x = Marked(DType::kInt8);
  const Tensor flat = x.Reshaped({kSize});
  const Tensor seven = Scalar<int8_t>(7);
  EXPECT_EQ(Last(op("Fill", {Longs({kSize}), seven})), 7);
  EXPECT_EQ(Last(op("Transpose", {x, Vector({1, 0})})), 7);
  EXPECT_EQ(At(op("ReverseV2", {flat, Vector({0})}), 0), 7);
  EXPECT_EQ(At(op("Roll", {flat, Scalar(2), Scalar(0)}), 1), 7);
  EXPECT_EQ(Last(op("ConcatV2", {x, x, Scalar(1)})), 7);
  EXPECT_EQ(Last(op("Tile", {x, Vector({1, 2})})), 7);
  EXPECT_EQ(At(op("Pad", {flat, Tensor::Of<int32_t>({1, 2}, {1, 1})}), kSize), 7);
  EXPECT_EQ(Last(op("StridedSlice", {flat, Longs({1}), Longs({kSize}), Longs({2})})), 7);
  EXPECT_EQ(Last(op("GatherV2", {flat, Longs({kSize - 1}), Scalar(0)})), 7);
  EXPECT_EQ(Last(op("GatherNd", {x, Longs({kRows - 1, kColumns - 1})})), 7);
  EXPECT_EQ(Last(op("ScatterNd", {Tensor::Of<int64_t>({1, 1}, {kSize - 1}), seven.Reshaped({1}), Longs({kSize})})), 7);
  EXPECT_EQ(Last(op("Where", {flat})), kSize - 1);
  const Tensor labels = op("Fill", {Longs({kRows}), Scalar(kColumns - 1)});
  EXPECT_EQ(Last(op("OneHot", {labels, Scalar<int32_t>(kColumns), seven, Scalar<int8_t>(0)})), 7);
  EXPECT_EQ(Last(Must(op.Run("TopKV2", {flat, Scalar(1)}, {{"index_type", DType::kInt64}}))[1]), kSize - 1);
  EXPECT_THAT(op.Run("Size", {x}), IsInvalid("int32"));
}

TEST(DISABLED_HugeTensors, AreMappedAndReduced) {
  OpRunner op;
  const Tensor x = Marked(DType::kInt8);
  const Tensor flat = x.Reshaped({kSize});
  EXPECT_EQ(Last(op("Neg", {x})), -7);
  EXPECT_EQ(Last(op("Mul", {x, x.Row(kRows - 1)})), 49);
  EXPECT_EQ(Last(op("SelectV2", {CastTo(DType::kBool, x), Scalar<int8_t>(1), x})), 1);
  for (const int axis : {0, 1}) EXPECT_EQ(Last(op("Sum", {x, Scalar(axis)})), 7);
  EXPECT_EQ(Last(op("Max", {flat, Scalar(0)})), 7);
  EXPECT_EQ(Last(op("ArgMax", {flat, Scalar(0)})), kSize - 1);
  EXPECT_EQ(At(op("Cumsum", {flat, Scalar(0)}, {{"reverse", true}}), 0), 7);
  EXPECT_EQ(Last(op("SegmentSum", {x, op("Fill", {Longs({kRows}), Scalar(0)})})), 7);
  const Tensor noise = op("RandomUniform", {Longs({kSize})}, {{"dtype", DType::kHalf}, {"seed", int64_t{1}}});
  EXPECT_NEAR(Last(op("Mean", {noise.View(kSize - kColumns, {kColumns}), Scalar(0)})), 0.5, 0.01);
}

TEST(DISABLED_HugeTensors, GoThroughTheLayersOfANetwork) {
  OpRunner op;
  const Tensor x = Marked(DType::kFloat);
  const auto ones = [&](std::initializer_list<int64_t> shape) { return op("Fill", {Longs(shape), Scalar(1.0F)}); };
  EXPECT_EQ(Last(op("MatMul", {x, ones({kColumns, 2})})), 7);
  EXPECT_EQ(Last(op("MatMul", {ones({2, kRows}), x})), 7);
  EXPECT_EQ(Last(op("BiasAddGrad", {x})), 7);
  const Tensor images = x.Reshaped({kRows, 64, 64, 16});
  const std::vector<int64_t> halving = {1, 2, 2, 1};
  const Attrs strided = {{"strides", halving}, {"padding", std::string("VALID")}};
  EXPECT_EQ(Last(op("Conv2D", {images, ones({2, 2, 16, 2})}, strided)), 7);
  EXPECT_EQ(Last(op("DepthwiseConv2dNative", {images, ones({2, 2, 16, 1})}, strided)), 7);
  Attrs pooled = strided;
  pooled.Set("ksize", halving);
  EXPECT_EQ(Last(op("MaxPool", {images}, pooled)), 7);
  EXPECT_NEAR(Last(op("Softmax", {x})), std::exp(7) / (std::exp(7) + kColumns - 1), 1e-7);
}

}  // namespace
}  // namespace graphmill::test
