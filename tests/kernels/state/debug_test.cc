#include <limits>

#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

TEST(DebugOps, AFailedAssertSummarisesItsData) {
  OpRunner op;
  const Tensor cube = Tensor::Of<int>({2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7});
  const std::vector<Tensor> failing = {Scalar(false), Scalar<std::string>("x ="), cube, cube.Reshaped({8}),
                                       cube.View(0, {2, 3})};
  EXPECT_THAT(op.Run("Assert", failing),
              IsInvalid("assertion failed: [x =] [[[0 1][2...]]...] [0 1 2...] [[0 1 2]...]"));
  EXPECT_THAT(op.Run("Assert", failing, {{"summarize", int64_t{-1}}}), IsInvalid("[[[0 1][2 3]][[4 5][6 7]]]"));
  EXPECT_THAT(op.Run("Assert", {Vector<bool>({}), cube}), IsInvalid("must be a scalar"));
  Must(op.Run("Assert", {Scalar(true), cube}));
}

TEST(DebugOps, CheckNumericsSaysWhatItFound) {
  OpRunner op;
  constexpr float kInf = std::numeric_limits<float>::infinity();
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const Attrs attrs = {{"message", std::string("loss")}};
  const Tensor finite = Vector({std::numeric_limits<float>::lowest(), 0.0F});
  EXPECT_THAT(op("CheckNumerics", {finite}, attrs), IsTensor(finite));
  for (const auto& [value, found] : {std::pair{Vector({1.0F, -kInf}), "Inf"},
                                     {Vector<double>({kNan}), "NaN"},
                                     {Vector({Half(kNan), Half(kInf)}), "Inf and NaN"},
                                     {Scalar(BFloat16(kInf)), "Inf"}}) {
    EXPECT_THAT(op.Run("CheckNumerics", {value}, attrs), IsInvalid(Cat("loss : Tensor had ", found, " values")));
  }
}

TEST(DebugOps, PrintsGoToStandardStreamsOnly) {
  OpRunner op;
  testing::internal::CaptureStderr();
  for (const int step : {1, 2, 3}) {
    const Attrs attrs = {{"message", std::string("step ")}, {"first_n", int64_t{2}}};
    EXPECT_THAT(op("Print", {Scalar(0.5F), Scalar(step)}, attrs), IsTensor(Scalar(0.5F)));
  }
  const Tensor text = Scalar<std::string>("done");
  op("PrintV2", {text});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "step [1]\nstep [2]\ndone\n");
  EXPECT_THAT(op.Run("PrintV2", {text}, {{"output_stream", std::string("file://out")}}),
              IsInvalid("'output_stream' of PrintV2 is 'file://out'"));
}

TEST(DebugOps, StringFormatFillsEachPlaceholder) {
  OpRunner op;
  const Attrs attrs = {{"template", std::string("%s and %s!")}, {"summarize", int64_t{1}}};
  EXPECT_THAT(op("StringFormat", {Vector({1, 2, 3}), Scalar<std::string>("x")}, attrs),
              IsTensor(Scalar<std::string>("[1 ... 3] and \"x\"!")));
  EXPECT_THAT(op("StringFormat", {Vector({0.1F, 1.0F / 3}), Scalar(1.0 / 3)}, attrs),
              IsTensor(Scalar<std::string>("[0.1 0.333333343] and 0.33333333333333331!")));
  EXPECT_THAT(op.Run("StringFormat", {Scalar(1)}, attrs), IsInvalid("must match: 2 vs. 1"));
}

}  // namespace
}  // namespace graphmill::test
