#include "kernels/registry.h"
#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

TEST(Signature, ReadsEveryKindOfAttributeAndArgument) {
  const auto signature = Must(kernels::Signature::Parse(
      "Op<N: int >= 2, T: integer|float = int32, mode: 'A'|'B' = 'B', rate: float = 1e-3, axes: list(int) = [1, -2], "
      "only: type(bool)>(xs: N*T, v: ref T) -> (y: string)"));
  EXPECT_EQ(signature.attrs[0].minimum, 2);
  EXPECT_TRUE(signature.attrs[1].dtypes.contains(DType::kFloat));
  EXPECT_FALSE(signature.attrs[1].dtypes.contains(DType::kDouble));
  EXPECT_THAT(signature.attrs[2].choices, testing::ElementsAre("A", "B"));
  EXPECT_EQ(std::get<float>(*signature.attrs[3].default_value), 1e-3F);
  EXPECT_THAT(std::get<std::vector<int64_t>>(*signature.attrs[4].default_value), testing::ElementsAre(1, -2));
  EXPECT_EQ(ToString(signature.attrs[5].dtypes), "bool");
  EXPECT_EQ(signature.inputs[0].count_attr, "N");
  EXPECT_TRUE(signature.inputs[1].is_ref);
  EXPECT_EQ(signature.outputs[0].dtype, DType::kString);
}

TEST(Signature, PointsAtAMistake) {
  EXPECT_THAT(kernels::Signature::Parse("Op<T>(x: U) -> ()"), IsInvalid("before \") -> ()\""));
}

TEST(Operation, NamesTheAttributeThatIsWrong) {
  OpRunner op;
  EXPECT_THAT(op.Run("EnsureShape", {Scalar(1)}), IsInvalid("Attribute 'shape' of EnsureShape is missing"));
  EXPECT_THAT(op.Run("EnsureShape", {Scalar(1)}, {{"shape", true}}), IsInvalid("must be of kind shape, not bool"));
  EXPECT_THAT(op.Run("Identity", {Scalar(1)}, {{"colour", true}}), IsInvalid("Identity has no attribute 'colour'"));
  EXPECT_THAT(op("Identity", {Scalar(1)}, {{"_note", true}}), IsTensor(Scalar(1)));
}

TEST(BasicOps, PlaceholderAsksToBeFed) {
  EXPECT_THAT(OpRunner().Run("Placeholder", {}, {{"dtype", DType::kFloat}, {"shape", Shape{-1, 2}}}),
              IsInvalid("You must feed a value for placeholder tensor 'Placeholder' with dtype float and shape [?,2]"));
}

TEST(BasicOps, EnsureShapeChecksWhatIsKnown) {
  OpRunner op;
  EXPECT_THAT(op("EnsureShape", {Vector({1, 2})}, {{"shape", Shape{-1}}}), IsTensor(Vector({1, 2})));
  EXPECT_THAT(op.Run("EnsureShape", {Vector({1, 2})}, {{"shape", Shape{3}}}),
              IsInvalid("[2] is not compatible with expected shape [3]"));
}

TEST(BasicOps, ToBoolFollowsPython) {
  OpRunner op;
  EXPECT_THAT(op("ToBool", {Scalar(Half(-0.0F))}), IsTensor(Scalar(false)));
  EXPECT_THAT(op("ToBool", {Scalar<std::string>("0")}), IsTensor(Scalar(true)));
  EXPECT_THAT(op("ToBool", {Vector({0})}), IsTensor(Scalar(true)));
  EXPECT_THAT(op("ToBool", {Vector<int32_t>({})}), IsTensor(Scalar(false)));
}

}  // namespace
}  // namespace graphmill::test
