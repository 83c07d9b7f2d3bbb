#include <numeric>
#include <random>

#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

const std::vector<Shape> kShapes = {{2}, {3}, {2, 3}, {3, 2}, {4, 3, 2}};

// Each element is its own position.
Value Positions(const Shape& shape, DType dtype) { return Cast(Reshape(Range(shape.num_elements()), shape), dtype); }

// The positions of the elements whose coordinate on `axis` is `index`.
Tensor PositionsInPart(const Shape& shape, int axis, int index) {
  Tensor part(int32, shape.Removing(axis));
  const int64_t stride = shape.From(axis + 1).num_elements();
  int32_t* next = part.data<int32_t>();
  for (int32_t position = 0; position < shape.num_elements(); ++position) {
    if (position / stride % shape[axis] == index) *next++ = position;
  }
  return part;
}

class Unstacking : public InBothModes {
 protected:
  void ExpectParts(const Values& parts, const Shape& shape, int axis, DType dtype) {
    ASSERT_EQ(parts.size(), shape[axis]);
    for (int i = 0; i < parts.size(); ++i)
      EXPECT_THAT(Evaluate(parts[i]), IsTensor(Evaluate(Cast(PositionsInPart(shape, axis, i), dtype)))) << shape << i;
  }

  // The op is linear, so a weight for each element of a part must come back to exactly that element's position.
  void ExpectGradients(const Shape& shape, int axis) {
    for (int i = 0; i < shape[axis]; ++i) {
      const Value x = Positions(shape, float64);
      GradientTape tape;
      tape.Watch(x);
      const Value part = Unstack(x, axis, shape[axis])[i];
      const Tensor positions = PositionsInPart(shape, axis, i);
      Tensor expected = Tensor::Zeros(float64, shape);
      for (const int32_t position : positions.elements<int32_t>()) expected.data<double>()[position] = position + 1;
      EXPECT_THAT(Evaluate(tape.Gradients(part, {x}, {Cast(positions, float64) + 1})[0]), IsTensor(expected));
    }
  }
};
GM_IN_BOTH_MODES(Unstacking);

// testSimple
TEST_P(Unstacking, GivesTheRowsOfAnyDType) {
  for (const Shape& shape : kShapes) {
    for (const DType dtype : {bool_, float16, float32, float64, int32, int64})
      ExpectParts(Unstack(Positions(shape, dtype), 0, shape[0]), shape, 0, dtype);
  }
}

// testSimpleGpu
TEST_P(Unstacking, GivesTheRowsWhereAGpuIsAskedFor) {
  if (!eager()) session_.emplace(*graph_, SessionOptions{.soft_placement = true});
  const DeviceScope gpu("/device:GPU:0");
  for (const Shape& shape : kShapes) {
    for (const DType dtype : {float16, float32, float64, int32, int64})
      ExpectParts(Unstack(Positions(shape, dtype), 0, shape[0]), shape, 0, dtype);
  }
}

// testGradientsAxis0
TEST_P(Unstacking, HasAGradientAlongTheFirstAxis) {
  for (const Shape& shape : kShapes) ExpectGradients(shape, 0);
}

// testGradientsAxis1
TEST_P(Unstacking, HasAGradientAlongTheSecondAxis) {
  for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}, Shape{4, 3, 2}}) ExpectGradients(shape, 1);
}

// testInferNum
TEST_P(Unstacking, TakesTheCountFromTheShape) {
  for (const Shape& shape : kShapes)
    EXPECT_EQ(Unstack(eager() ? Zeros(shape) : Placeholder(float32, shape)).size(), shape[0]);
}

using UnstackingUnknownShapes = InGraph;

// testCannotInferNumFromUnknownShape
TEST_F(UnstackingUnknownShapes, NeedsACountWithoutARank) {
  EXPECT_THAT([] { Unstack(Placeholder(float32)); }, ThrowsInvalid("Cannot infer num from shape <unknown>"));
}

// testUnknownShapeOkWithNum
TEST_F(UnstackingUnknownShapes, WorksWithACount) {
  const Value x = Placeholder(float32);
  const Values parts = Unstack(x, 0, 2);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_THAT(Evaluate(parts[1], {{x, {3, 4}}}), IsTensor(Scalar(4.0f)));
}

// testCannotInferNumFromNoneShape
TEST_F(UnstackingUnknownShapes, NeedsACountWithoutASize) {
  EXPECT_THAT([] { Unstack(Placeholder(float32, {-1})); }, ThrowsInvalid("Cannot infer num from shape [?]"));
}

// testAgainstNumpy
TEST_P(Unstacking, WorksAlongEveryAxisOfEveryRank) {
  std::mt19937 bits(7);
  for (int rank = 1; rank <= 5; ++rank) {
    Ints dims(rank);
    std::iota(dims.begin(), dims.end(), 1);
    std::ranges::shuffle(dims, bits);
    const Shape shape(dims);
    for (int axis = -rank; axis < rank; ++axis)
      ExpectParts(Unstack(Positions(shape, float64), axis), shape, (axis + rank) % rank, float64);
  }
}

// testAxis0Default
TEST_P(Unstacking, DefaultsToTheFirstAxis) {
  EXPECT_THAT(EvaluateAll(Unstack({{1, 2, 3}, {4, 5, 6}})),
              ElementsAre(IsTensor(Vector({1, 2, 3})), IsTensor(Vector({4, 5, 6}))));
}

// testAxisOutOfRange
TEST_P(Unstacking, RefusesAnAxisPastTheLast) {
  EXPECT_THAT([] { Unstack({{1, 2, 3}, {4, 5, 6}}, 2); }, ThrowsInvalid("axis = 2 not in [-2, 2)"));
}

// testAxisOutOfNegativeRange
TEST_P(Unstacking, RefusesAnAxisBeforeTheFirst) {
  EXPECT_THAT([] { Unstack({{1, 2, 3}, {4, 5, 6}}, -3); }, ThrowsInvalid("axis = -3 not in [-2, 2)"));
}

// testZeroLengthDim
TEST_P(Unstacking, KeepsAnEmptyAxis) { EXPECT_EQ(Evaluate(Unstack(Zeros({0, 1, 2}), 1)[0]).shape(), Shape({0, 2})); }

}  // namespace
}  // namespace graphmill::test
