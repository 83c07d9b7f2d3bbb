#include "tests/kernels/math/fixture.h"

namespace graphmill::test {
namespace {

using kernels::CastTo;

TEST(RandomOps, SeedsGiveTensorFlowsNumbersRunAfterRun) {
  // From TensorFlow 2.21: one element of each of three runs.
  constexpr int kPositions[] = {1, 30000, 29998};
  const struct {
    std::string name;
    DType dtype;
    double expected[3];
  } cases[] = {
      {"RandomUniform", DType::kFloat, {0.9705474376678467, 0.18665659427642822, 0.4441787004470825}},
      {"RandomUniform", DType::kDouble, {0.5084750905038831, 0.48973773516119223, 0.16514209313959882}},
      {"RandomUniform", DType::kHalf, {0.724609375, 0.0908203125, 0.7119140625}},
      {"RandomUniform", DType::kBFloat16, {0.796875, 0.7265625, 0.6953125}},
      {"RandomStandardNormal", DType::kFloat, {0.46126410365104675, -0.5700550675392151, -0.264700323343277}},
      {"RandomStandardNormal", DType::kDouble, {-1.892819058475076, -0.3761947167701667, -1.3944063022672892}},
      {"RandomStandardNormal", DType::kHalf, {0.461181640625, -0.56982421875, -0.2646484375}},
      {"RandomStandardNormal", DType::kBFloat16, {0.4609375, -0.5703125, -0.265625}},
      {"TruncatedNormal", DType::kFloat, {0.46126410365104675, 0.4146277606487274, 0.944608747959137}},
      {"TruncatedNormal", DType::kDouble, {-1.892819058475076, -0.11465577445686441, 0.14187262054273442}},
      {"TruncatedNormal", DType::kHalf, {0.461181640625, 0.41455078125, 0.94482421875}},
      {"TruncatedNormal", DType::kBFloat16, {0.4609375, 0.4140625, 0.9453125}},
      {"RandomUniformInt", DType::kInt32, {303, 337, 877}},
      {"RandomUniformInt", DType::kInt64, {90, 710, 800}},
  };
  for (const auto& [name, dtype, expected] : cases) {
    OpRunner op;
    Attrs attrs = {{"seed", int64_t{-7}}, {"seed2", (int64_t{1} << 40) + 11}};
    std::vector<Tensor> inputs = {Vector({30001})};
    if (name == "RandomUniformInt") {
      inputs.insert(inputs.end(), {CastTo(dtype, Scalar(-5)), CastTo(dtype, Scalar(1000))});
    } else {
      attrs.Set("dtype", dtype);
    }
    for (int run = 0; run < 3; ++run) {
      const Tensor values = CastTo(DType::kDouble, op(name, inputs, attrs));
      EXPECT_DOUBLE_EQ(values.data<double>()[kPositions[run]], expected[run])
          << Cat(name, " of ", dtype, ", run ", run);
    }
  }
}

TEST(RandomOps, StatelessOnesGiveTensorFlowsNumbersOnEachInstructionSet) {
  OpRunner op;
  // The counter carries into its high word.
  const std::vector<Tensor> inputs = {Vector({99}), Vector<uint64_t>({5}), Vector<uint64_t>({~uint64_t{2}, 7}),
                                      Scalar(1)};
  for (const kernels::InstructionSet set : kernels::AvailableInstructionSets()) {
    kernels::UseInstructionSet(set);
    EXPECT_EQ(op("StatelessRandomUniformV2", inputs).data<float>()[50], 0.6764675378799438F);
    EXPECT_EQ(op("StatelessRandomNormalV2", inputs).data<float>()[50], 0.8495554327964783F);
    EXPECT_EQ(op("StatelessTruncatedNormalV2", inputs).data<float>()[50], -0.4343673884868622F);
    EXPECT_EQ(op("StatelessRandomUniformFullIntV2", inputs).data<uint64_t>()[50], 11299865060272123615U);
  }
  const std::vector<Tensor> scrambled = Must(op.Run("StatelessRandomGetKeyCounter", {Vector({1, -2})}));
  EXPECT_THAT(scrambled[0], IsTensor(Vector<uint64_t>({6403228833514061428})));
  EXPECT_THAT(scrambled[1], IsTensor(Vector<uint64_t>({0, 1432497372691926344})));
  EXPECT_THAT(op.Run("StatelessRandomNormalV2", {inputs[0], inputs[1], inputs[1], inputs[3]}),
              IsInvalid("length at least 2"));
  EXPECT_THAT(op.Run("StatelessRandomNormalV2", {inputs[0], inputs[1], inputs[2], Scalar(2)}),
              IsInvalid("Unsupported algorithm id: 2"));
}

TEST(RandomOps, ShuffleGivesTensorFlowsOrderRunAfterRun) {
  const Attrs seeds = {{"seed", int64_t{3}}, {"seed2", int64_t{5}}};
  for (const DType dtype : {DType::kInt32, DType::kHalf}) {
    OpRunner op;
    const Tensor x = CastTo(dtype, Vector({0, 1, 2, 3, 4, 5, 6}));
    EXPECT_THAT(op("RandomShuffle", {x}, seeds), IsTensor(CastTo(dtype, Vector({6, 5, 3, 4, 0, 2, 1}))));
    EXPECT_THAT(op("RandomShuffle", {x}, seeds), IsTensor(CastTo(dtype, Vector({3, 2, 1, 0, 6, 5, 4}))));
  }
}

TEST(RandomOps, WithoutSeedsEachSessionDiffers) {
  const auto draw = [] { return OpRunner()("RandomUniform", {Vector({4})}, {{"dtype", DType::kDouble}}); };
  EXPECT_THAT(draw(), testing::Not(IsTensor(draw())));
}

TEST(RandomOps, CheckTheirArguments) {
  OpRunner op;
  EXPECT_THAT(op.Run("RandomUniformInt", {Vector({-1}), Scalar(0), Scalar(1)}), IsInvalid("Dimension -1 must be >= 0"));
  EXPECT_THAT(op.Run("RandomUniformInt", {Scalar(1), Scalar(0), Scalar(1)}), IsInvalid("shape must be a vector"));
  EXPECT_THAT(op.Run("RandomUniformInt", {Vector({1}), Vector({0}), Scalar(1)}), IsInvalid("minval must be a scalar"));
  EXPECT_THAT(op.Run("RandomUniformInt", {Vector({1}), Scalar(3), Scalar(3)}), IsInvalid("Need minval < maxval"));
  EXPECT_THAT(op("RandomUniformInt", {Vector({0}), Scalar(3), Scalar(3)}), IsTensor(Vector<int32_t>({})));
}

TEST(Range, CountsUpAndDownWithoutOverflow) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  OpRunner op;
  EXPECT_THAT(op("Range", {Scalar(3), Scalar(-2), Scalar(-2)}), IsTensor(Vector({3, 1, -1})));
  EXPECT_THAT(op("Range", {Scalar(3), Scalar(3), Scalar(1)}), IsTensor(Vector<int32_t>({})));
  EXPECT_THAT(op("Range", {Scalar(0.5F), Scalar(1.1F), Scalar(0.25F)}), IsTensor(Vector({0.5F, 0.75F, 1.0F})));
  EXPECT_THAT(op("Range", {Scalar(-kMost - 1), Scalar(kMost), Scalar(kMost)}),
              IsTensor(Vector<int64_t>({-kMost - 1, -1, kMost - 1})));
  EXPECT_THAT(op.Run("Range", {Scalar(0), Scalar(3), Scalar(0)}), IsInvalid("Requires delta != 0"));
  EXPECT_THAT(op.Run("Range", {Scalar(0), Scalar(3), Scalar(-1)}), IsInvalid("start >= limit when delta < 0"));
  EXPECT_THAT(op.Run("Range", {Scalar(0.0F), Scalar(kNan), Scalar(1.0F)}), IsInvalid("(limit - start) / delta"));
  EXPECT_THAT(op.Run("Range", {Vector<int32_t>({}), Scalar(3), Scalar(1)}), IsInvalid("start must be a scalar"));
  EXPECT_THAT(op.Run("Range", {Scalar<int64_t>(0), Scalar(kMost), Scalar<int64_t>(1)}),
              FailsWith(absl::StatusCode::kResourceExhausted, "Out of memory"));
}

}  // namespace
}  // namespace graphmill::test
