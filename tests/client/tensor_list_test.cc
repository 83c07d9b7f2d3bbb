// Lists, and Map and Scan, which are built on them. A comment above a test names its counterpart in TensorFlow's suite.

#include "tests/client/container_testing.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kAny = Shape::kUnknown;

using Lists = InBothModes;
GM_IN_BOTH_MODES(Lists);

// testGatherEmptyList
TEST_P(Lists, GatherNothingOnlyIfTheShapeIsKnown) {
  for (const int max_size : {-1, 2}) {
    const auto gather_nothing = [&](const Shape& shape) {
      return Evaluate(TensorList(float32, shape, max_size).Gather(std::vector<int>()));
    };
    EXPECT_EQ(gather_nothing({1, 2}).shape(), (Shape{0, 1, 2}));
    for (const Shape& shape : {Shape{kAny, 2}, Shape::UnknownRank()})
      EXPECT_THAT([&] { gather_nothing(shape); }, ThrowsInvalid("non-fully-defined"));
  }
}

// testZerosLikeUninitialized
TEST_P(Lists, WithGapsHaveZeros) {
  const TensorList first = TensorList::Reserve(float32, 3, {}).Set(0, 1);
  EXPECT_THAT(Evaluate(first.ZerosLike().Gather({0})), IsFloats({0}));
  EXPECT_THAT(Evaluate(first.Set(2, 2).ZerosLike().Gather({0, 2})), IsFloats({0, 0}));
}

// testGather
TEST_P(Lists, GatherRowsInAnyOrder) {
  const Value rows = Constant({{1, 2}, {3, 4}, {5, 6}}, float32);
  for (const Shape& shape : {Shape{2}, Shape{kAny}, Shape::UnknownRank()}) {
    const Value gathered = TensorList::FromRows(rows, shape).Gather({2, 0, 2});
    EXPECT_EQ(gathered.shape(), (eager() ? Shape{3, 2} : shape.Inserting(0, 3)));
    EXPECT_THAT(Evaluate(gathered), IsFloats({{5, 6}, {1, 2}, {5, 6}}));
  }
}

// testGatherWithPartiallyDefinedElementShape
TEST_P(Lists, OfVectorsGatherOnlyThoseOfOneLength) {
  const TensorList list = TensorList(float32, {kAny}).PushBack({1}).PushBack({2, 3}).PushBack({4, 5});
  EXPECT_THAT(Evaluate(list.Gather({0})), IsFloats({{1}}));
  EXPECT_THAT(Evaluate(list.Gather({1, 2})), IsFloats({{2, 3}, {4, 5}}));
  EXPECT_THAT([&] { Evaluate(list.Gather({0, 2})); }, ThrowsInvalid("unequal shapes"));
}

// testGatherWithUnknownElementShape
TEST_P(Lists, OfAnythingGatherOnlyElementsOfOneShape) {
  for (const int max_size : {-1, 3}) {
    const TensorList list =
        TensorList(float32, Shape::UnknownRank(), max_size).PushBack(1).PushBack(2).PushBack({3, 4});
    EXPECT_THAT(Evaluate(list.Gather({1, 0})), IsFloats({2, 1}));
    EXPECT_THAT(Evaluate(list.Gather({2})), IsFloats({{3, 4}}));
    EXPECT_THAT([&] { Evaluate(list.Gather({0, 2})); }, ThrowsInvalid("unequal shapes"));
  }
}

// testGatherGrad
TEST_P(Lists, PassGradientsThroughAGather) {
  GradientTape tape;
  const Value x = Constant(1.0F);
  tape.Watch(x);
  const Value both = TensorList(float32, {}).PushBack(x).PushBack(2).Gather({1, 0});
  const Value square = (both[0] + both[1]) * (both[0] + both[1]);
  EXPECT_THAT(EvaluateAll({both, tape.Gradients(square, {x})[0]}), ElementsAre(IsFloats({2, 1}), IsFloats(6)));
}

TEST_P(Lists, AreValuesThatEachOpGivesAnew) {
  const TensorList list = TensorList::FromRows({1.0F, 2.0F, 3.0F});
  const auto [rest, last] = list.PopBack();
  const std::vector<TensorList> pushed = TensorList::PushBackEach({list, rest}, {8, 9});
  const std::pair<Value, Operand> cases[] = {
      {last, 3},
      {list.Get(1), 2},
      {list.Set(1, 7).Stack(), {1, 7, 3}},
      {list.Scatter({4, 0}, {8, 9}).Stack(), {9, 2, 3, 0, 8}},
      {list.Resize(4).Stack(), {1, 2, 3, 0}},
      {rest.Extend(list).Stack(), {1, 2, 1, 2, 3}},
      {pushed[0].Stack(), {1, 2, 3, 8}},
      {pushed[1].Stack(), {1, 2, 9}},
      {TensorList::FromScatter({2, 0}, {5.0F, 6.0F}, 4).Stack(), {6, 0, 5, 0}},
      {TensorList::FromSplit({1.0F, 2.0F, 3.0F}, {1, 2}).Set(0, {4, 5}).Concat(), {4, 5, 2, 3}},
      {TensorList(TensorList(DType::kVariant).PushBack(rest.handle()).Get(0), float32).Stack(), {1, 2}},
      {list.Stack(), {1, 2, 3}},
  };
  for (const auto& [value, expected] : cases) EXPECT_THAT(Evaluate(value), IsFloats(expected));
  EXPECT_THAT(EvaluateAll({rest.Size(), TensorList(int32, {kAny, 2}).DeclaredShape()}),
              ElementsAre(IsTensor(Scalar(2)), IsTensor(Vector({-1, 2}))));
}

TEST_P(Lists, RefuseWhatDoesNotFitAtTheLineThatGivesIt) {
  const TensorList pairs(float32, {2}, 1);
  EXPECT_THAT(
      [&] {
        return pairs.PushBack({1, 2, 3});
      },
      ThrowsInvalid("incompatible shape [3] in a list of shape [2]"));
  EXPECT_THAT([&] { return pairs.Set(0, Constant({1, 2})); }, ThrowsInvalid("tensor_list_test.cc"));
  EXPECT_THAT([] { TensorList::FromRows(1); }, ThrowsInvalid("at least a vector"));
  EXPECT_THAT([] { TensorList(Constant(1), int32); }, ThrowsInvalid("scalar variant"));
  EXPECT_THAT([&] { Evaluate(pairs.PushBack({1, 2}).PushBack({3, 4}).Size()); }, ThrowsInvalid("full list"));
}

TEST_P(Lists, OfDifferentShapesPassThroughOneFunction) {
  const Function first("first", [](const TensorList& list) { return list.Get(0); });
  EXPECT_EQ(first(TensorList::Reserve(float32, 1, {2})).shape(), Shape{2});
  EXPECT_THAT(Evaluate(first(TensorList::Reserve(float32, 1, {3}))), IsFloats({0, 0, 0}));
}

using Sweeps = InBothModes;
GM_IN_BOTH_MODES(Sweeps);

TEST_P(Sweeps, MapTuplesToTuplesOfOtherTypesAndShapes) {
  const auto [sums, names] = Map(
      [](const Value& row, const Value& name) {
        return std::tuple{Sum(row), Stack({name, name + "!"})};
      },
      std::tuple{Constant({{1, 2}, {3, 4}, {5, 6}}, float32), Constant({"a", "b", "c"})});
  EXPECT_EQ(sums.shape(), Shape{3});
  EXPECT_EQ(names.shape(), (Shape{3, 2}));
  EXPECT_THAT(EvaluateAll({sums, names}),
              ElementsAre(IsFloats({3, 7, 11}), IsTensor(Operand({{"a", "a!"}, {"b", "b!"}, {"c", "c!"}}).AsTensor())));
}

TEST_P(Sweeps, ScanFromTheFirstRowToTheLast) {
  const auto step = [](const std::tuple<Value, Value>& state, const Value& digit) {
    return std::tuple{std::get<0>(state) * 10 + digit, std::get<1>(state) + 1};
  };
  const auto [numbers, counts] = Scan(step, Constant({1, 2, 3}, float32), std::tuple{0.0F, 0});
  EXPECT_EQ(numbers.shape(), Shape{3});
  EXPECT_THAT(EvaluateAll({numbers, counts}), ElementsAre(IsFloats({1, 12, 123}), IsTensor(Vector({1, 2, 3}))));
}

TEST_P(Sweeps, OfNoRowsGiveNoRows) {
  const Value none = Zeros({0, 2});
  EXPECT_THAT(Evaluate(Map([](const Value& x) { return Concat({x, x}) > 0; }, none)), IsTensor(Tensor(bool_, {0, 4})));
  EXPECT_THAT(Evaluate(Scan([](const Value& sum, const Value& x) { return sum + x; }, none, Ones({3, 2}))),
              IsTensor(Tensor(float32, {0, 3, 2})));
}

TEST_P(Sweeps, RefuseUnequalLengthsAndAStateThatChanges) {
  const auto add = [](const Value& a, const Value& b) { return a + b; };
  EXPECT_THAT([&] { Map(add, std::tuple{Ones({2}), Ones({3})}); }, ThrowsInvalid("have 2 and 3 rows"));
  EXPECT_THAT([&] { Scan(add, 1.0F, 0.0F); }, ThrowsInvalid("Cannot take rows from a scalar"));
  EXPECT_THAT([&] { Scan(add, Ones({2, 3}), 0.0F); }, ThrowsInvalid("enters with shape [], but has shape [3]"));
}

using SweepsInAGraph = InGraph;

TEST_F(SweepsInAGraph, TakeAnyNumberOfRowsOfAnySize) {
  const Value xs = Placeholder(float32, {kAny, kAny});
  const Value ys = Placeholder(float32, {kAny, kAny});
  const Value sums = Map([](const Value& x, const Value& y) { return x + y; }, std::tuple{xs, ys});
  const auto shape_for = [&](const Shape& x, const Shape& y) {
    return Evaluate(sums, {{xs, Tensor::Zeros(float32, x)}, {ys, Tensor::Zeros(float32, y)}}).shape();
  };
  EXPECT_EQ(sums.shape(), (Shape{kAny, kAny}));
  EXPECT_EQ(shape_for({2, 3}, {2, 3}), (Shape{2, 3}));
  EXPECT_EQ(shape_for({0, 3}, {0, 3}), (Shape{0, 0}));
  EXPECT_THAT([&] { shape_for({2, 3}, {4, 3}); }, ThrowsInvalid("empty list"));
}

// Copying a list in each iteration would take minutes.
// Work that grew with the square of the rows would be ten billion operations.
TEST_P(Sweeps, OfManyRowsHaveSecondDerivatives) {
  constexpr int kRows = 100'000;
  GradientTape outer;
  GradientTape inner;
  const Value xs = Ones({kRows});
  outer.Watch(xs);
  inner.Watch(xs);
  const Value slope = inner.Gradients(Map([](const Value& x) { return x * x; }, xs), {xs})[0];
  EXPECT_THAT(Evaluate(Sum(outer.Gradients(slope, {xs})[0])), IsFloats(2 * kRows));
}

}  // namespace
}  // namespace graphmill::test
