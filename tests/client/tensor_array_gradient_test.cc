// Gradient arrays, and gradients through arrays. The comment above a test names its counterpart in TensorFlow's suite.

#include "tests/client/container_testing.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

constexpr DType kNumbers[] = {float32, float64, int32, int64, complex64, complex128};

// In a graph the tape records nothing, and gives Gradients().
class ArrayGradients : public InBothModes {
 protected:
  Value Watched(const Operand& value, DType dtype = float32) {
    Value watched = Constant(value, dtype);
    tape_.Watch(watched);
    return watched;
  }
  std::vector<Tensor> Slopes(const Values& ys, const std::vector<Source>& xs, const Operands& weights = {}) {
    return EvaluateAll(tape_.Gradients(ys, xs, weights));
  }

  GradientTape tape_;
};
GM_IN_BOTH_MODES(ArrayGradients);

// testTensorGradArrayWriteRead
// testTensorGradArrayDynamicWriteRead
TEST_P(ArrayGradients, AreKeptInAnArrayOfTheSameSize) {
  for (const bool dynamic : {false, true}) {
    const TensorArray empty(float32, dynamic ? 0 : 3, {.dynamic_size = dynamic, .infer_shape = false});
    const TensorArray values = empty.Write(0, {{4, 5}}).Write(1, {{1}}).Write(2, -3);
    const TensorArray unwritten = (dynamic ? values : empty).Grad("grad");
    const TensorArray slopes = unwritten.Write(0, {{5, 6}}).Write(1, {{2}}).Write(2, -2);
    EXPECT_THAT(EvaluateAll({values.Read(0), values.Read(1), values.Read(2), slopes.Read(0), slopes.Read(1),
                             slopes.Read(2), values.Size(), unwritten.Size()}),
                ElementsAre(IsFloats({{4, 5}}), IsFloats({{1}}), IsFloats(-3), IsFloats({{5, 6}}), IsFloats({{2}}),
                            IsFloats(-2), IsTensor(Scalar(3)), IsTensor(Scalar(3))));
  }
}

// testTensorGradAccessTwiceReceiveSameObject
TEST_P(ArrayGradients, OfOneSourceAreOneArray) {
  const TensorArray array(float32, 3);
  const TensorArray first = array.Grad("grad");
  const TensorArray second = array.Grad("grad");
  const ControlDependencies after({first.Write(0, {{4, 5}}).flow()});
  EXPECT_THAT(Evaluate(second.Read(0)), IsFloats({{4, 5}}));
}

// testTensorArrayWriteGradientAddMultipleAdds
TEST_P(ArrayGradients, AddUpWritesOfOneShapeWhereValuesRefuseThem) {
  for (const DType dtype : kNumbers) {
    const TensorArray array(dtype, 3, {.name = "foo", .infer_shape = false});
    const TensorArray slopes = array.Grad("grad");
    EXPECT_THAT(Evaluate(slopes.Write(2, 3).Write(2, 4).Write(2, 5).Read(2)), IsTensor(Operand(12).AsTensor(dtype)));
    EXPECT_THAT([&] { Evaluate(array.Write(2, 3).Write(2, 4).flow()); },
                testing::ThrowsMessage<Error>(testing::ContainsRegex(
                    "TensorArray foo_.*: Could not write to TensorArray index 2 because it has already been written")));
    EXPECT_THAT([&] { Evaluate(slopes.Write(1, 1).Write(1, {1}).flow()); },
                ThrowsInvalid("Could not aggregate to TensorArray index 1 because the existing shape is [] but the "
                              "new input shape is [1]"));
  }
}

// testTensorArrayGradientWriteRead
TEST_P(ArrayGradients, FlowFromEachReadToItsWrite) {
  for (const DType dtype : kNumbers) {
    const auto is = [&](const Operand& expected) { return IsTensor(expected.AsTensor(dtype)); };
    const Value row = Watched({{4, 5}}, dtype);
    const Value scalar = Watched(3, dtype);
    // A graph need not run the reads to differentiate them.
    const TensorArray array =
        TensorArray(dtype, 3, {.clear_after_read = !eager(), .infer_shape = false}).Write(0, row).Write(1, scalar);
    const Values reads = {array.Read(0), array.Read(0), array.Read(1)};
    const Operands weights = {{{2, 3}}, {{1, -1}}, -2};
    EXPECT_THAT(Slopes({reads[0]}, {row}, {weights[0]}), ElementsAre(is({{2, 3}})));
    EXPECT_THAT(Slopes({reads[0], reads[1]}, {row}, {weights[0], weights[1]}), ElementsAre(is({{3, 2}})));
    EXPECT_THAT(Slopes({reads[2]}, {scalar}, {weights[2]}), ElementsAre(is(-2)));
    EXPECT_THAT(Slopes(reads, {row, scalar}, weights), ElementsAre(is({{3, 2}}), is(-2)));
  }
}

// testTensorArrayGradientWritePackConcatAndRead
TEST_P(ArrayGradients, AddUpOverStackReadAndConcat) {
  const Value a = Watched({-1, 1});
  const Value b = Watched({-10, 10});
  const TensorArray array = TensorArray(float32, 2, {.clear_after_read = false}).Write(0, a).Write(1, b);
  const Values ys = {array.Stack(), array.Read(0), array.Concat()};
  const ControlDependencies after(ys);
  EXPECT_THAT(Slopes(ys, {a, b}, {{{2, 3}, {4, 5}}, {-0.5, 1.5}, {20, 30, 40, 50}}),
              ElementsAre(IsFloats({21.5, 34.5}), IsFloats({44, 55})));
}

// testTensorArrayGradientUnpackRead
TEST_P(ArrayGradients, ReachUnstackedRows) {
  const Value x = Watched({{1, -1}, {10, -10}});
  const TensorArray array = TensorArray(float32, 2, {.clear_after_read = false}).Unstack(x);
  EXPECT_THAT(Slopes({array.Read(0), array.Read(0), array.Read(1)}, {x}, {{2, 3}, {-1.5, 1.5}, {4, 5}}),
              ElementsAre(IsFloats({{0.5, 4.5}, {4, 5}})));
}

// testTensorArrayGradientDynamicUnpackRead
// testTensorArrayScatterReadAndGradients
TEST_P(ArrayGradients, ReachRowsThatMadeTheArrayGrow) {
  for (const bool scatter : {false, true}) {
    const Value x = Watched({{1, -1}, {10, -10}});
    const TensorArray empty(float32, 0, {.dynamic_size = true});
    const TensorArray array = scatter ? empty.Scatter({1, 8}, x) : empty.Unstack(x);
    const Values reads = {array.Read(scatter ? 1 : 0), array.Read(scatter ? 8 : 1)};
    EXPECT_THAT(EvaluateAll({reads[0], reads[1], tape_.Gradients(reads, {x}, {{2, 3}, {4, 5}})[0]}),
                ElementsAre(IsFloats({1, -1}), IsFloats({10, -10}), IsFloats({{2, 3}, {4, 5}})));
  }
}

// testTensorArrayGradientSplitConcat
TEST_P(ArrayGradients, PassThroughAnUnevenSplit) {
  const Value x = Watched({{1, -1}, {10, -10}, {100, -100}});
  const Operand weight = {{2, -2}, {20, -20}, {200, -200}};
  EXPECT_THAT(Slopes({TensorArray(float32, 2, {.infer_shape = false}).Split(x, {2, 1}).Concat()}, {x}, {weight}),
              ElementsAre(IsFloats(weight)));
}

// testGradientWhenNotAllComponentsRead
TEST_P(ArrayGradients, AreZeroForWhatIsNotRead) {
  const Value x = Watched({2, 3});
  EXPECT_THAT(Slopes({TensorArray(float32, 2).Unstack(x).Read(0)}, {x}, {1}), ElementsAre(IsFloats({1, 0})));
}

// testTensorArrayUnpackDynamic
// testTensorArraySplitDynamic
TEST_P(ArrayGradients, LeaveOutWhatWasAppendedLater) {
  const Value x = Watched({1, 2, 3});
  const auto growing = [] { return TensorArray(float32, 3, {.dynamic_size = true}); };
  for (const Value& y :
       {growing().Unstack(x).Write(3, 4).Stack(), growing().Split(x, {1, 1, 1}).Write(3, {4}).Concat()}) {
    EXPECT_THAT(Evaluate(y), IsFloats({1, 2, 3, 4}));
    EXPECT_THAT(Slopes({y}, {x}), ElementsAre(IsFloats({1, 1, 1})));
  }
}

// testTensorArrayWriteGatherAndGradients
TEST_P(ArrayGradients, ReachOnlyTheGatheredRows) {
  const Value x = Watched(ExpandDims(Range(10.0F), 1) * Constant({1, -1}, float32));
  const Value y = TensorArray(float32, 0, {.dynamic_size = true}).Unstack(x).Gather({1, 8});
  EXPECT_THAT(EvaluateAll({y, tape_.Gradients(y, {x}, {{{2, 3}, {4, 5}}})[0]}),
              ElementsAre(IsFloats({{1, -1}, {8, -8}}),
                          IsFloats({{0, 0}, {2, 3}, {0, 0}, {0, 0}, {0, 0}, {0, 0}, {0, 0}, {0, 0}, {4, 5}, {0, 0}})));
}

// testWhileLoopWritePackGradients
// testWhileLoopDynamicWritePackGradients
TEST_P(ArrayGradients, PassThroughALoopThatWrites) {
  for (const bool dynamic : {false, true}) {
    const Value rows = Watched(Reshape(Range(15.0F), {3, 5}));
    const Value start = Watched(Ones({5}));
    const Variable bias(Range(100.0F, 105.0F));
    const auto body = [&](const Value& i, const TensorArray& array, const Value& total) {
      const Value row = Squeeze(Slice(rows, {i, 0}, {1, -1}));
      return std::tuple{i + 1, array.Write(i, row + bias + total), total + row};
    };
    const auto last = While(std::tuple{0, TensorArray(float32, dynamic ? 0 : 3, {.dynamic_size = dynamic}), start},
                            [](auto i, auto, auto) { return i < 3; }, body,
                            {.shapes = {{}, {}, {}, Shape::UnknownRank()}, .parallel_iterations = 3});
    const Value y = std::get<1>(last).Stack();
    const auto slope = [&](const Source& x) { return tape_.Gradients(y, {x}, {-Reshape(Range(15.0F), {3, 5})})[0]; };
    const Value of_rows = slope(rows);
    const auto is_of_rows = IsFloats({{-15, -18, -21, -24, -27}, {-15, -17, -19, -21, -23}, {-10, -11, -12, -13, -14}});
    const auto is_column_sums = IsFloats({-15, -18, -21, -24, -27});
    EXPECT_THAT(EvaluateAll({y, of_rows, slope(start), slope(bias)}),
                ElementsAre(IsFloats({{101, 103, 105, 107, 109}, {106, 109, 112, 115, 118}, {116, 120, 124, 128, 132}}),
                            is_of_rows, is_column_sums, is_column_sums));
    EXPECT_THAT(Evaluate(of_rows), is_of_rows);
  }
}

// testGradSerialTwoLoops
TEST_P(ArrayGradients, PassThroughTwoLoopsInARow) {
  const Value x = Watched(2);
  const auto up_to = [](int end) { return [end](const Value& i, const TensorArray&) { return i < end; }; };
  const auto doubling = [&](const Value& i, const TensorArray& array) {
    const auto twice_the_last = [&] { return array.Read(i - 1) * 2; };
    return std::tuple{i + 1, array.Write(i, Cond(i > 0, twice_the_last, [&] { return x; }))};
  };
  const auto padding = [](const Value& i, const TensorArray& array) { return std::tuple{i + 1, array.Write(i, 0)}; };
  const TensorArray empty(float32, 100, {.clear_after_read = false, .element_shape = {}});
  const auto [count, full] = While(While(std::tuple{0, empty}, up_to(5), doubling), up_to(100), padding);
  EXPECT_THAT(Slopes({full.Stack()}, {x}), ElementsAre(IsFloats(31)));
}

// testSumOfTwoReadVariablesWithoutRepeatGrad
TEST_P(ArrayGradients, OfSeparateDifferentiationsDoNotMix) {
  const Value a = Watched(Reshape(Range(1.0F, 16.0F), {3, 5}));
  const Value b = Watched(Reshape(Range(16.0F, 31.0F), {3, 5}));
  const TensorArray array = TensorArray(float32, 2).Write(0, a).Write(1, b);
  const Value sum = array.Read(0) + array.Read(1);
  const Tensor weight = Evaluate(-a);
  const Values slopes = {tape_.Gradients(sum, {a}, {weight})[0], tape_.Gradients(sum, {b}, {weight})[0]};
  for (const Value& slope : slopes) EXPECT_THAT(Evaluate(slope), IsTensor(weight));
  EXPECT_THAT(EvaluateAll(slopes), ElementsAre(IsTensor(weight), IsTensor(weight)));
}

// testTensorArrayGradYsInCorrectScope
TEST_P(ArrayGradients, TakeAWeightThatWasMadeBefore) {
  const Value x = Watched({{1.42}});
  const Value weight = Constant({{2.42F}});
  const Value y = TensorArray(float32, 1, {.element_shape = {1}}).Write(0, x[0]).Stack();
  EXPECT_THAT(Slopes({y}, {x}, {weight}), ElementsAre(IsFloats({{2.42}})));
}

// testGetGradSource_NoEnclosingScope
// testGetGradSource_EnclosingScope
// testGetGradSource_NestedUsesInnermost
TEST(ArrayGradientsInAGraph, AreNamedForTheScopeOfTheirDifferentiation) {
  const Graph graph;
  const Value x = Constant(1.0F);
  const Value y = TensorArray(float32, 1).Write(0, x).Read(0);
  const std::pair<const char*, const char*> cases[] = {
      {"", "gradients/"},
      {"", "gradients_1/"},
      {"foo/", "foo/gradients/"},
      {"foo/", "foo/gradients_1/"},
      {"foo/bar/", "foo/bar/gradients/"},
      {"foo/gradients/bar/", "foo/gradients/bar/gradients/"},
  };
  for (const auto& [prefix, source] : cases) {
    const NameScope scope(prefix);
    const Value gradient_array = Gradients(y, {x})[0].node().inputs()[0];
    EXPECT_EQ(gradient_array.node().attr<std::string>("source"), source);
  }
}

}  // namespace
}  // namespace graphmill::test
