#include <cmath>

#include "common/variant.h"
#include "kernels/math/arithmetic.h"
#include "kernels/registry.h"
#include "tests/kernels/math/fixture.h"

namespace graphmill::test {
namespace {

using kernels::CastTo;

constexpr int32_t kLowest = std::numeric_limits<int32_t>::lowest();

class ElementwiseOps : public OnEachInstructionSet {};
INSTANTIATE_TEST_SUITE_P(Math, ElementwiseOps, OnEachInstructionSet::All());

std::vector<DType> AllowedDTypes(const std::string& op, DTypeSet among) {
  return DTypesOf({kernels::OpRegistry::Global().Find(op)->signature.FindAttr("T")->dtypes.bits & among.bits});
}

double ToleranceOf(DType dtype) { return SizeOf(dtype) == 2 ? 1e-2 : 1e-6; }

TEST_P(ElementwiseOps, UnaryOpsAgreeWithTheStandardLibraryOnEveryType) {
  const std::pair<std::string, double (*)(double)> cases[] = {
      {"Abs", std::abs},
      {"Sqrt", std::sqrt},
      {"Exp", std::exp},
      {"Log", std::log},
      {"Sin", std::sin},
      {"Cos", std::cos},
      {"Tanh", std::tanh},
      {"Floor", std::floor},
      {"Ceil", std::ceil},
      {"Rint", std::rint},
      {"Expm1", std::expm1},
      {"Log1p", std::log1p},
      {"Tan", std::tan},
      {"Asin", std::asin},
      {"Acos", std::acos},
      {"Atan", std::atan},
      {"Sinh", std::sinh},
      {"Cosh", std::cosh},
      {"Asinh", std::asinh},
      {"Acosh", std::acosh},
      {"Atanh", std::atanh},
      {"Erf", std::erf},
      {"Erfc", std::erfc},
      {"Lgamma", std::lgamma},
      {"Round", std::rint},
      {"Softplus", [](double x) { return std::log(1 + std::exp(x)); }},
      {"Softsign", [](double x) { return x / (1 + std::abs(x)); }},
      {"Elu", [](double x) { return x < 0 ? std::exp(x) - 1 : x; }},
      {"Selu", [](double x) { return 1.05070099 * (x < 0 ? 1.67326324 * (std::exp(x) - 1) : x); }},
      {"LeakyRelu", [](double x) { return std::max(x, 0.2 * x); }},
      {"Relu6", [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {"Neg", [](double x) { return -x; }},
      {"Sign", [](double x) { return std::copysign(1, x); }},
      {"Square", [](double x) { return x * x; }},
      {"Rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"Reciprocal", [](double x) { return 1 / x; }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"Relu", [](double x) { return std::max(x, 0.0); }}};
  for (const auto& [name, reference] : cases) {
    for (const DType dtype : AllowedDTypes(name, NumericTypes::kSet)) {
      const bool is_signed = Union<FloatingTypes, SignedTypes>::kSet.contains(dtype);
      Tensor x = SmallNumbers({531});
      for (double& value : x.elements<double>()) value = 2.5 * value + (is_signed ? -6.25 : 1);
      if (FloatingTypes::kSet.contains(dtype)) x.item<double>() = 0.375;
      x = CastTo(dtype, x);
      Tensor expected = CastTo(DType::kDouble, x).Clone();
      for (double& value : expected.elements<double>()) value = reference(value);
      // Outside a function's real domain, its complex form has a value.
      const bool defined = std::ranges::none_of(expected.elements<double>(), [](double y) { return std::isnan(y); });
      if (!defined && ComplexTypes::kSet.contains(dtype)) continue;
      EXPECT_THAT(op(name, {x}), IsTensor(CastTo(dtype, expected), ToleranceOf(dtype))) << Cat(name, " of ", dtype);
    }
  }
}

TEST_P(ElementwiseOps, BinaryOpsAgreeWithPlainArithmeticOnEveryType) {
  const std::pair<std::string, double (*)(double, double)> cases[] = {
      {"Add", [](double x, double y) { return x + y; }},
      {"Sub", [](double x, double y) { return x - y; }},
      {"Mul", [](double x, double y) { return x * y; }},
      {"RealDiv", [](double x, double y) { return x / y; }},
      {"FloorDiv", [](double x, double y) { return std::floor(x / y); }},
      {"FloorMod", std::fmod},
      {"TruncateDiv", [](double x, double y) { return std::trunc(x / y); }},
      {"TruncateMod", std::fmod},
      {"Pow", std::pow},
      {"Atan2", std::atan2},
      {"MulNoNan", [](double x, double y) { return x * y; }},
      {"DivNoNan", [](double x, double y) { return x / y; }},
      {"Xdivy", [](double x, double y) { return x / y; }},
      {"Xlogy", [](double x, double y) { return x * std::log(y); }},
      {"Xlog1py", [](double x, double y) { return x * std::log1p(y); }},
      {"SquaredDifference", [](double x, double y) { return (x - y) * (x - y); }},
      {"Maximum", std::fmax},
      {"Minimum", std::fmin},
      {"Equal", [](double x, double y) -> double { return x == y; }},
      {"NotEqual", [](double x, double y) -> double { return x != y; }},
      {"Less", [](double x, double y) -> double { return x < y; }},
      {"LessEqual", [](double x, double y) -> double { return x <= y; }},
      {"Greater", [](double x, double y) -> double { return x > y; }},
      {"GreaterEqual", [](double x, double y) -> double { return x >= y; }}};
  const Shape full = {531};
  for (const auto& [x_shape, y_shape] : {std::pair(full, full), {full, {}}, {{}, full}}) {
    const Tensor x = SmallNumbers(x_shape);
    const Tensor y = op("AddV2", {SmallNumbers(y_shape), Scalar(1.0)});
    for (const auto& [name, reference] : cases) {
      Tensor expected(DType::kDouble, full);
      for (int64_t i = 0; i < expected.size(); ++i) {
        expected.data<double>()[i] = reference(x.data<double>()[i % x.size()], y.data<double>()[i % y.size()]);
      }
      for (const DType dtype : AllowedDTypes(name, NumericTypes::kSet)) {
        const Tensor z = op(name, {CastTo(dtype, x), CastTo(dtype, y)});
        EXPECT_THAT(z, IsTensor(CastTo(z.dtype(), expected), ToleranceOf(dtype))) << Cat(name, " of ", dtype);
      }
    }
  }
}

TEST_P(ElementwiseOps, EdgeValuesFollowTensorFlow) {
  const Tensor extremes = Vector({-kInf, -200.0F, 0.0F, 200.0F, kInf, kNan});
  const struct {
    std::string name;
    std::vector<Tensor> inputs;
    Tensor expected;
  } cases[] = {
      {"Exp", {extremes}, Vector({0.0F, 0.0F, 1.0F, kInf, kInf, kNan})},
      {"Exp", {Vector<double>({-kInf, -800, 800, kNan})}, Vector<double>({0, 0, kInf, kNan})},
      {"Exp", {Vector<Complex64>({{-kInf, 1}, {0, 0}})}, Vector<Complex64>({{0, 0}, {1, 0}})},
      {"Erfc", {extremes}, Vector({2.0F, 2.0F, 1.0F, 0.0F, 0.0F, kNan})},
      {"FloorDiv", {Scalar(BFloat16(150)), Scalar(BFloat16(1.0078125F))}, Scalar(BFloat16(149))},
      {"TruncateDiv", {Scalar(BFloat16(-150)), Scalar(BFloat16(1.0078125F))}, Scalar(BFloat16(-149))},
      {"Sigmoid", {extremes}, Vector({0.0F, 0.0F, 0.5F, 1.0F, 1.0F, kNan})},
      {"Tanh", {extremes}, Vector({-1.0F, -1.0F, 0.0F, 1.0F, 1.0F, kNan})},
      {"Sign", {extremes}, Vector({-1.0F, -1.0F, 0.0F, 1.0F, 1.0F, kNan})},
      {"Relu", {extremes}, Vector({0.0F, 0.0F, 0.0F, 200.0F, kInf, kNan})},
      {"Log", {Vector({-1.0F, 0.0F, 1.0F, kInf, kNan})}, Vector({kNan, -kInf, 0.0F, kInf, kNan})},
      {"Sin", {Vector({kInf, kNan})}, Vector({kNan, kNan})},
      {"Sign", {Vector<Complex64>({0, {0, -4}})}, Vector<Complex64>({0, {0, -1}})},
      {"Conj", {Scalar(Complex128(1, 2))}, Scalar(Complex128(1, -2))},
      {"Abs", {Scalar(kLowest)}, Scalar(kLowest)},
      {"Invert", {Scalar<uint8_t>(1)}, Scalar<uint8_t>(254)},
      {"LogicalNot", {Vector({true, false})}, Vector({false, true})},
      {"LogicalAnd", {Vector({true, true, false}), Vector({true, false, false})}, Vector({true, false, false})},
      {"LogicalOr", {Vector({true, true, false}), Vector({true, false, false})}, Vector({true, true, false})},
      {"BitwiseAnd", {Scalar(6), Scalar(3)}, Scalar(2)},
      {"BitwiseOr", {Scalar(6), Scalar(3)}, Scalar(7)},
      {"BitwiseXor", {Scalar(6), Scalar(3)}, Scalar(5)},
      {"Maximum", {Vector({kNan, 1.0F}), Vector({1.0F, kNan})}, Vector({kNan, kNan})},
      {"Minimum", {Vector({kNan, 1.0F}), Vector({1.0F, kNan})}, Vector({kNan, kNan})},
      {"Div", {Vector({kLowest, -7}), Vector({-1, 2})}, Vector({kLowest, -3})},
      {"FloorDiv", {Vector({kLowest, -7, 7, -8}), Vector({-1, 2, -2, 2})}, Vector({kLowest, -4, -4, -4})},
      {"FloorMod", {Vector({kLowest, -7, 7}), Vector({-1, 2, -2})}, Vector({0, 1, -1})},
      {"FloorMod", {Vector({-7.5F, 1.0F}), Vector({2.0F, 0.0F})}, Vector({0.5F, kNan})},
      {"Div", {Vector<int32_t>({}), Scalar(0)}, Vector<int32_t>({})},
      {"SigmoidGrad", {Scalar(0.25F), Scalar(2.0F)}, Scalar(0.375F)},
      {"TanhGrad", {Scalar(Complex64(1, 1)), Scalar(Complex64(2))}, Scalar(Complex64(2, -4))},
      {"ReluGrad", {Vector({2.0F, 2.0F, kNan}), Vector({1.0F, 0.0F, -1.0F})}, Vector({2.0F, 0.0F, kNan})},
      {"Relu6Grad", {Vector({2, 2, 2}), Vector({0, 5, 6})}, Vector({0, 2, 0})},
      {"EluGrad", {Vector({2.0, 2.0}), Vector({-0.25, 3.0})}, Vector({1.5, 2.0})},
      {"SoftplusGrad", {Vector({2.0F, 2.0F, 2.0F}), Vector({-kInf, 0.0F, kInf})}, Vector({0.0F, 1.0F, 2.0F})},
      {"SoftsignGrad", {Vector({2.0F, 2.0F, 2.0F}), Vector({-1.0F, 0.0F, kInf})}, Vector({0.5F, 2.0F, 0.0F})},
      {"LeakyReluGrad", {Vector({2.0F, 2.0F}), Vector({0.0F, 1.0F})}, Vector({0.4F, 2.0F})},
      {"SqrtGrad", {Vector({0.0, 2.0}), Vector({0.0, 8.0})}, Vector({0.0, 2.0})},
      {"RsqrtGrad", {Vector({kInf, 2.0F}), Vector({0.0F, 8.0F})}, Vector({0.0F, -32.0F})},
      {"ReciprocalGrad", {Vector({kInf, 2.0F}), Vector({0.0F, 8.0F})}, Vector({0.0F, -32.0F})},
      {"Softplus", {Vector({-kInf, 200.0F, kInf, kNan})}, Vector({0.0F, 200.0F, kInf, kNan})},
      {"Elu", {extremes}, Vector({-1.0F, -1.0F, 0.0F, 200.0F, kInf, kNan})},
      {"Relu6", {extremes}, Vector({0.0F, 0.0F, 0.0F, 6.0F, 6.0F, kNan})},
      {"IsNan", {extremes}, Vector({false, false, false, false, false, true})},
      {"IsInf", {extremes}, Vector({true, false, false, false, true, false})},
      {"IsFinite", {CastTo(DType::kHalf, extremes)}, Vector({false, true, true, true, false, false})},
      {"Round", {Vector({0.5, 1.5, -2.5})}, Vector({0.0, 2.0, -2.0})},
      {"Expm1", {Scalar(Complex64(1e-20F, 1e-30F))}, Scalar(Complex64(1e-20F, 1e-30F))},
      {"Log1p", {Scalar(Complex64(1e-20F, 1e-30F))}, Scalar(Complex64(1e-20F, 1e-30F))},
      {"Pow",
       {Vector({-2.0F, -2.0F, -2.0F, -0.0F, 10.0F, -1.0F, kNan}), Vector({3.0F, 2.0F, 0.5F, -1.0F, 5.0F, kInf, 0.0F})},
       Vector({-8.0F, 4.0F, kNan, -kInf, 1e5F, 1.0F, 1.0F})},
      {"Pow", {Vector({-3.0, 10.0, 49.0}), Vector({5.0, 15.0, 0.5})}, Vector({-243.0, 1e15, 7.0})},
      {"MulNoNan", {Scalar(kNan), Vector({0.0F, 1.0F})}, Vector({0.0F, kNan})},
      {"DivNoNan", {Scalar(kInf), Vector({0.0F, 1.0F})}, Vector({0.0F, kInf})},
      {"Xlogy", {Vector({0.0F, 1.0F}), Scalar(0.0F)}, Vector({0.0F, -kInf})},
      {"TruncateMod", {Vector({kLowest, -7, 7}), Vector({-1, 2, -2})}, Vector({0, -1, 1})},
      {"LeftShift", {Scalar(1), Vector({-1, 3, 40})}, Vector({1, 8, kLowest})},
      {"RightShift", {Scalar(-8), Vector({-1, 2, 40})}, Vector({-8, -2, -1})},
      {"Complex", {Scalar(1.0F), Vector({2.0F})}, Vector({Complex64(1, 2)})},
      {"Real", {Scalar(Complex64(3, 4))}, Scalar(3.0F)},
      {"Imag", {Scalar(Complex64(3, 4))}, Scalar(4.0F)},
      {"ComplexAbs", {Scalar(Complex64(3, 4))}, Scalar(5.0F)},
      {"Angle", {Scalar(Complex64(-1, 0))}, Scalar(3.14159265F)},
      {"SquaredDifference", {Scalar(Complex64(4, 4)), Scalar(Complex64(1))}, Scalar(Complex64(25))},
      {"ClipByValue",
       {Vector({kNan, -5.0F, 5.0F}), Scalar(-1.0F), Vector({1.0F, 2.0F, 3.0F})},
       Vector({kNan, -1.0F, 3.0F})},
      {"ClipByValue",
       {Scalar(Complex64(-5, 5)), Scalar(Complex64(0)), Scalar(Complex64(1, 2))},
       Scalar(Complex64(0, 2))},
      {"Add", {Scalar<std::string>("a"), Vector<std::string>({"b", "c"})}, Vector<std::string>({"ab", "ac"})},
      {"Equal", {Scalar<std::string>("a"), Vector<std::string>({"a", "c"})}, Vector({true, false})},
      {"AddN", {Vector({1, 2}), Vector({10, 20}), Vector({100, 200})}, Vector({111, 222})},
      {"AddN", {Scalar(Half(2048)), Scalar(Half(1)), Scalar(Half(1))}, Scalar(Half(2050))},
  };
  for (const auto& [name, inputs, expected] : cases) EXPECT_THAT(op(name, inputs), IsTensor(expected)) << name;
}

TEST_P(ElementwiseOps, ErfcKeepsItsRelativePrecisionInTheTail) {
  const Tensor x = op("Range", {Scalar(-3.0F), Scalar(9.0F), Scalar(0.001F)});
  const Tensor y = op("Erfc", {x});
  for (int64_t i = 0; i < x.size(); ++i) {
    ASSERT_NEAR(y.data<float>()[i] / std::erfc(double{x.data<float>()[i]}), 1, 8e-7) << x.data<float>()[i];
  }
}

TEST_P(ElementwiseOps, ComplexExpAgreesWithTheStandardLibrary) {
  Tensor x(DType::kComplex64, {700});
  Tensor expected(x.dtype(), x.shape());
  for (int i = 0; i < x.size(); ++i) {
    x.data<Complex64>()[i] = {static_cast<float>(i % 89), static_cast<float>(i - 350) * 0.37F};
    expected.data<Complex64>()[i] = std::exp(x.data<Complex64>()[i]);
  }
  EXPECT_THAT(op("Exp", {x}), IsTensor(expected, 1e-6));
}

TEST_P(ElementwiseOps, BroadcastsAlongAnyAxes) {
  const std::pair<Shape, Shape> cases[] = {{{2, 3}, {3}},
                                           {{2, 1}, {1, 3}},
                                           {{1, 1}, {1}},
                                           {{4}, {1, 1, 1}},
                                           {{0, 3}, {1, 3}},
                                           {{2, 1, 3, 1, 2, 2}, {3, 1, 2, 2, 2}},
                                           {{37, 1, 101}, {211, 101}},
                                           {{3, 700, 3}, {3, 1, 3}},
                                           {{2, 900, 1}, {5}},
                                           {{2, 2}, {50, 2, 1}}};
  for (const auto& [x_shape, y_shape] : cases) {
    const Tensor x = SmallNumbers(x_shape);
    const Tensor y = SmallNumbers(y_shape);
    Tensor expected(DType::kDouble, Must(Broadcast(x_shape, y_shape)));
    for (int64_t i = 0; i < expected.size(); ++i) {
      expected.data<double>()[i] = x.data<double>()[BroadcastSource(x_shape, expected.shape(), i)] -
                                   y.data<double>()[BroadcastSource(y_shape, expected.shape(), i)];
    }
    EXPECT_THAT(op("Sub", {x, y}), IsTensor(expected)) << Cat(x_shape, " - ", y_shape);
  }
}

TEST_P(ElementwiseOps, CastsBetweenEveryPairOfTypes) {
  const Tensor numbers = SmallNumbers({531});
  for (const DType from : DTypesOf(PlainTypes::kSet)) {
    for (const DType to : DTypesOf(PlainTypes::kSet)) {
      const Tensor cast = op("Cast", {CastTo(from, numbers)}, {{"DstT", to}});
      const bool clipped = from == DType::kBool || to == DType::kBool;
      EXPECT_THAT(CastTo(DType::kDouble, cast), IsTensor(clipped ? op("Sign", {numbers}) : numbers))
          << Cat(from, " to ", to);
    }
  }
}

TEST_P(ElementwiseOps, CastOutOfRangeGivesWhatTensorFlowGives) {
  const Tensor x = Vector({kNan, kInf, 3e9F, -1.5F, 300.0F});
  EXPECT_THAT(CastTo(DType::kInt32, x), IsTensor(Vector({kLowest, kLowest, kLowest, -1, 300})));
  EXPECT_THAT(CastTo(DType::kUInt8, x), IsTensor(Vector<uint8_t>({0, 0, 0, 255, 44})));
  EXPECT_THAT(CastTo(DType::kUInt32, x), IsTensor(Vector<uint32_t>({0, 0, 3000000000, 4294967295, 300})));
  EXPECT_THAT(CastTo(DType::kUInt64, Scalar(0x1.8p63)), IsTensor(Scalar(uint64_t{3} << 62)));
}

TEST_P(ElementwiseOps, CastTruncatesWhenAsked) {
  const Tensor x = Vector({1.999999F, kNan});
  EXPECT_THAT(op("Cast", {x}, {{"DstT", DType::kHalf}}), IsTensor(Vector({Half(2), Half(kNan)})));
  EXPECT_THAT(op("Cast", {x}, {{"DstT", DType::kBFloat16}, {"Truncate", true}}),
              IsTensor(Vector({BFloat16(1.9921875F), BFloat16(kNan)})));
  EXPECT_THAT(op("Cast", {Scalar(1.9999999999)}, {{"DstT", DType::kFloat}, {"Truncate", true}}),
              IsTensor(Scalar(std::nextafter(2.0F, 0.0F))));
}

TEST(Select, ChoosesWholeTensorsRowsOrElementsOfAnyType) {
  OpRunner op;
  for (const DType dtype : DTypesOf(NumericTypes::kSet)) {
    const auto matrix = [&](std::initializer_list<int> values) { return CastTo(dtype, Tensor::Of({2, 2}, values)); };
    const Tensor x = matrix({1, 2, 3, 4});
    const Tensor y = matrix({5, 6, 7, 8});
    EXPECT_THAT(op("Select", {Scalar(false), x, y}), IsTensor(y));
    EXPECT_THAT(op("Select", {Vector({true, false}), x, y}), IsTensor(matrix({1, 2, 7, 8})));
    EXPECT_THAT(op("Select", {Tensor::Of({2, 2}, {false, true, true, false}), x, y}), IsTensor(matrix({5, 2, 3, 8})));
    EXPECT_THAT(op("SelectV2", {Vector({true, false}), x, y}), IsTensor(matrix({1, 6, 3, 8})));
    EXPECT_THAT(op("SelectV2", {Scalar(true), x.Row(0), y}), IsTensor(matrix({1, 2, 1, 2})));
  }
  EXPECT_THAT(op("SelectV2", {Vector({true, false}), Scalar<std::string>("a"), Scalar<std::string>("b")}),
              IsTensor(Vector<std::string>({"a", "b"})));
  EXPECT_THAT(op.Run("Select", {Vector({true}), Vector({1, 2}), Vector({1, 2})}), IsInvalid("Number of batches"));
  EXPECT_THAT(op.Run("Select", {Scalar(true), Vector({1}), Scalar(1)}), IsInvalid("must have the same size"));
  EXPECT_THAT(op.Run("SelectV2", {Vector({true, true}), Vector({1, 2, 3}), Scalar(1)}),
              IsInvalid("must be broadcastable"));
}

TEST(ElementwiseErrors, NameTheCause) {
  OpRunner op;
  for (const char* name : {"Div", "FloorDiv", "FloorMod"}) {
    EXPECT_THAT(op.Run(name, {Scalar(1), Vector({1, 0})}), IsInvalid("Integer division by zero"));
  }
  EXPECT_THAT(op.Run("Div", {Tensor::Zeros(DType::kInt8, {1 << 20}), Scalar<int8_t>(0)}),
              IsInvalid("division by zero"));
  EXPECT_THAT(op.Run("Real", {Scalar(Complex128(1))}), IsInvalid("needs Tout double"));
  EXPECT_THAT(op.Run("Complex", {Scalar(1.0), Scalar(1.0)}), IsInvalid("needs Tout complex128"));
  EXPECT_THAT(op.Run("ClipByValue", {Vector({1, 2}), Vector({1}), Scalar(1)}), IsInvalid("or a scalar"));
  EXPECT_THAT(op.Run("Pow", {Scalar(2), Scalar(-1)}), IsInvalid("negative integer powers"));
  EXPECT_THAT(op.Run("Equal", {Vector({1, 2}), Vector({1, 2, 3})}), IsInvalid("Incompatible shapes: [2] vs. [3]"));
  EXPECT_THAT(op("NotEqual", {Vector({1, 2}), Vector({1, 2, 3})}, {{"incompatible_shape_error", false}}),
              IsTensor(Scalar(true)));
  EXPECT_THAT(op.Run("ReluGrad", {Vector({1, 2}), Scalar(1)}), IsInvalid("must have the same size and shape"));
  EXPECT_THAT(op.Run("AddN", {Vector({1, 2}), Vector({1})}), IsInvalid("[2] != input 1: [1]"));
  EXPECT_THAT(
      op.Run("Mul", {Tensor(DType::kInt8, {0, int64_t{1} << 40, 1}), Tensor(DType::kInt8, {0, 1, int64_t{1} << 40})}),
      IsInvalid("too large"));
  EXPECT_THAT(op.Run("Cast", {Scalar<std::string>("1")}, {{"DstT", DType::kFloat}}),
              FailsWith(absl::StatusCode::kUnimplemented, "Cast string to float"));
}

TEST(ElementwiseBuffers, AreReusedOnlyWhenNobodyElseHoldsThem) {
  if (OpsRunOnGpu()) GTEST_SKIP() << "The runner copies the tensors";
  OpRunner op;
  const Tensor kept = Vector({1.0F, 2.0F});
  for (const char* name : {"Mul", "AddN"}) {
    std::vector<Tensor> inputs = {kept, kept.Clone()};
    const std::byte* spare = inputs[1].raw();
    EXPECT_EQ(op(name, std::move(inputs)).raw(), spare) << name;
  }
  EXPECT_NE(op("Neg", {kept}).raw(), kept.raw());
  EXPECT_THAT(kept, IsTensor(Vector({1.0F, 2.0F})));
}

TEST(Arithmetic, UpdatesARowOfASharedTensorInPlace) {
  const Tensor table = Tensor::Of({2, 2}, {1, 2, 3, 4});
  Tensor row = table.Row(1);
  kernels::AddInto(row, Vector({10, 20}));
  kernels::SubtractFrom(row, table.Row(0));
  EXPECT_THAT(table, IsTensor(Tensor::Of({2, 2}, {1, 2, 12, 22})));
}

Tensor List(std::vector<Tensor> items, const Shape& element_shape = Shape::UnknownRank(), DType dtype = DType::kInt32) {
  return Scalar(Variant{Variant::Kind::kList, 0, std::move(items), dtype, element_shape});
}

TEST(Arithmetic, AddsListsWithUnsetElementsAsZero) {
  const Tensor a = List({Vector({1}), Vector({2}), {}, {}});
  const Tensor sum = OpRunner()("AddN", {a, List({Vector({10}), {}, Vector({30}), {}}, {1})});
  const Variant& list = sum.item<Variant>();
  EXPECT_EQ(list.element_shape, Shape{1});
  EXPECT_THAT(list.items[0], IsTensor(Vector({11})));
  EXPECT_THAT(list.items[1], IsTensor(Vector({2})));
  EXPECT_THAT(list.items[2], IsTensor(Vector({30})));
  EXPECT_FALSE(list.items[3].defined());
  EXPECT_THAT(a.item<Variant>().items[0], IsTensor(Vector({1})));
}

TEST(Arithmetic, AddsOnlyVariantsThatMatch) {
  const Tensor some = Scalar(Variant{Variant::Kind::kSome, 0, {Scalar(1)}});
  EXPECT_THAT(Must(kernels::Add(some, some)).item<Variant>().items[0], IsTensor(Scalar(2)));
  EXPECT_THAT(kernels::Add(some, Scalar(Variant{Variant::Kind::kNone})), IsInvalid("one has a value"));
  EXPECT_THAT(kernels::Add(some, List({})), FailsWith(absl::StatusCode::kInternal, "both are lists"));
  EXPECT_THAT(kernels::Add(List({}), List({Scalar(1)})), IsInvalid("different lengths"));
  EXPECT_THAT(kernels::Add(List({}, {1}), List({}, {2})), IsInvalid("incompatible element shapes"));
  EXPECT_THAT(kernels::Add(List({}), List({}, {}, DType::kFloat)), IsInvalid("different dtypes"));
  EXPECT_THAT(kernels::Add(List({Scalar(1)}), List({Vector({1})})), IsInvalid("incompatible element shapes"));
}

}  // namespace
}  // namespace graphmill::test
