// Values: their shapes, identities and operators, what converts to one, and how variables get their first.

#include <limits>
#include <map>

#include "tests/client/inspection.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kAny = Shape::kUnknown;

using GraphValue = InGraph;
using AnyValue = InBothModes;
GM_IN_BOTH_MODES(AnyValue);

// TensorAndShapeTest.testShape
TEST_F(GraphValue, AShapeCanBeRefinedButNotContradicted) {
  const Value x = Placeholder(float32);
  EXPECT_EQ(x.shape(), Shape::UnknownRank());
  EXPECT_EQ(x.dim(5), kAny);
  x.SetShape({1, kAny, 3}).SetShape({kAny, 2, kAny});
  EXPECT_EQ(x.shape(), Shape({1, 2, 3}));
  EXPECT_EQ(x.dim(-1), 3);
  EXPECT_THAT([&] { x.SetShape({1, 2, 4}); }, ThrowsInvalid("Incompatible shapes"));
}

// TensorAndShapeTest.testNdim, OperationTest.testShapeTuple
TEST_P(AnyValue, AnArgumentHasTheShapeOfWhatWasPassed) {
  const Function rank_of("rank_of", [](const Value& x) { return x.rank(); });
  EXPECT_THAT(Evaluate(rank_of(Zeros({3, 4}))), IsTensor(Scalar(2)));
  EXPECT_EQ(Constant(1).shape(), Shape());
}

// TensorAndShapeTest.testAddShape, TensorAndShapeTest.testUnknownDim, TensorAndShapeTest.testUnknownShape,
// TensorAndShapeTest.testScalarShape
TEST_F(GraphValue, ASumKnowsAsMuchOfItsShapeAsItsTermsTell) {
  EXPECT_EQ((Zeros({2, 3}) + Ones({1, 3})).shape(), Shape({2, 3}));
  EXPECT_EQ((Placeholder(float32, {2, kAny, 3}) + Placeholder(float32, {2, kAny, 3})).shape(), Shape({2, kAny, 3}));
  EXPECT_EQ((Placeholder(float32) + Ones({1, 3})).shape(), Shape::UnknownRank());
  EXPECT_EQ((Placeholder(float32, {}) + Ones(Shape())).shape(), Shape());
}

// TensorAndShapeTest.testShapeFunctionError
TEST_P(AnyValue, ShapesThatDoNotFitThrowAtTheLineThatJoinsThem) {
  const Value a = Ones({1, 2, 3});
  const Value b = Ones({4, 5, 6});
  EXPECT_THAT([&] { a + b; }, ThrowsInvalid("for AddV2 with input shapes: [1,2,3], [4,5,6] (" + Here() + ")"));
  EXPECT_THAT([&] { Sum(a, 7); }, ThrowsInvalid(Here()));
  EXPECT_THAT([&] { a[3]; }, ThrowsInvalid(Here()));
}

// TensorAndShapeTest.testImplicitBool, TensorAndShapeTest.testNumpyArray, TensorTest.testToArrayFunctionMode
TEST_F(GraphValue, HasNoElementsToBranchOnOrRead) {
  const Value flag = Placeholder(bool_).Named("flag");
  EXPECT_THAT([&] { return static_cast<bool>(flag); }, ThrowsPrecondition("use Cond or While"));
  EXPECT_THAT([] { Ones({3, 4}).Named("ones").tensor(); }, ThrowsPrecondition("<ones:0 float[3,4]> is a value of a"));
  const Function peek("peek", [] { return Constant(32).item<int32_t>(); });
  EXPECT_THAT(peek, ThrowsPrecondition("has no elements until a Session runs it"));
}

// TensorAndShapeTest.testNumpyArray, TensorTest.testToArrayEagerMode, OperationTest.testConvertToTensorEager
TEST(EagerValue, HasItsElementsAndNoNode) {
  const Value ones = Ones({3, 1});
  EXPECT_TRUE(ones.is_eager() && Constant(ones).is_eager() && Constant(1).is_eager());
  EXPECT_THAT(ones.tensor(), IsTensor(Tensor::Of<float>({3, 1}, {1, 1, 1})));
  EXPECT_EQ(Cast(Constant(32), float32).item<float>(), 32);
  EXPECT_EQ(Constant(32, int64).item<int64_t>(), 32);
  EXPECT_TRUE(Constant(2) > 1);
  EXPECT_THAT([&] { ones.item<float>(); }, ThrowsInvalid("Expected one float"));
  EXPECT_THAT([&] { ones.node(); }, ThrowsPrecondition("belongs to no graph"));
}

// TensorAndShapeTest.testIterable, TensorAndShapeTest.testIterableGraph
TEST_F(GraphValue, ItsRowsCanBeListedOnlyIfTheirNumberIsKnown) {
  EXPECT_EQ(Unstack(Placeholder(float32, {3, kAny})).size(), 3);
  EXPECT_THAT([] { Unstack(Placeholder(float32)); }, ThrowsInvalid(Here()));
}

// TensorAndShapeTest.testRef, TensorAndShapeTest.testRefDeref, TensorAndShapeTest.testRefInSet,
// TensorAndShapeTest.testRefInDict, ComparisonTest.testMembershipAllowed
TEST_P(AnyValue, CopiesAreTheSameValueAndEqualOnesAreNot) {
  const Value x = Constant(3);
  const Variable w(5);
  const Values distinct = {x, Constant(3), Constant({6, 10}), w.handle()};
  std::map<const void*, int> positions;
  for (int i = 0; i < distinct.size(); ++i) {
    positions[distinct[i].id()] = i;
    for (int j = 0; j < distinct.size(); ++j) EXPECT_EQ(distinct[i].is(distinct[j]), i == j);
  }
  positions[Value(x).id()] = 7;
  EXPECT_EQ(positions.size(), 4);
  EXPECT_EQ(positions[x.id()], 7);
  EXPECT_EQ(positions[Variable(w).handle().id()], 3);
}

// TensorAndShapeTest.testTensorRefStrong, TensorAndShapeTest.testVariableRefStrong
TEST_P(AnyValue, ACopyOutlivesItsOriginal) {
  std::optional<Value> value = Constant(1.0F);
  std::optional<Variable> variable(std::in_place, 2.0F);
  const Value kept_value = *value;
  const Variable kept_variable = *variable;
  value.reset();
  variable.reset();
  EXPECT_THAT(Evaluate(kept_value + kept_variable), IsTensor(Scalar(3.0F)));
}

// TensorAndShapeTest.testBitwiseAndNumeric, TensorAndShapeTest.testBitwiseOrNumeric,
// TensorAndShapeTest.testBitwiseXorNumeric, TensorAndShapeTest.testBitwiseNotNumeric
TEST_P(AnyValue, BitOperatorsWorkOnTheBitsOfIntegers) {
  using Limits = std::numeric_limits<int32_t>;
  const Value ones = Constant({1, 1, 1});
  EXPECT_THAT(Evaluate(Constant({0, 1, 3}) & ones), IsTensor(Vector({0, 1, 1})));
  EXPECT_THAT(Evaluate(Constant({0, 1, 2}) | ones), IsTensor(Vector({1, 1, 3})));
  EXPECT_THAT(Evaluate(Constant({0, 1, 3}) ^ ones), IsTensor(Vector({1, 0, 2})));
  EXPECT_THAT(Evaluate(~Constant({0, Limits::min(), 1})), IsTensor(Vector({-1, Limits::max(), -2})));
}

// TensorAndShapeTest.testBitwiseAndBool, TensorAndShapeTest.testBitwiseOrBool, TensorAndShapeTest.testBitwiseXorBool,
// TensorAndShapeTest.testBitwiseNotBool
TEST_P(AnyValue, BitOperatorsAreLogicalOnBools) {
  const Value x = Constant({false, false, true, true});
  const Value y = Constant({false, true, false, true});
  EXPECT_THAT(Evaluate(x & y), IsTensor(Vector({false, false, false, true})));
  EXPECT_THAT(Evaluate(x | y), IsTensor(Vector({false, true, true, true})));
  EXPECT_THAT(Evaluate(x ^ y), IsTensor(Vector({false, true, true, false})));
  EXPECT_THAT(Evaluate(~y), IsTensor(Vector({true, false, true, false})));
}

// TensorAndShapeTest.testBitwiseAndErrors, TensorAndShapeTest.testBitwiseOrErrors,
// TensorAndShapeTest.testBitwiseXorErrors, TensorAndShapeTest.testBitwiseNotErrors
TEST_P(AnyValue, BitOperatorsRefuseStringsAndMixedTypes) {
  const Value number = Constant(0);
  const Value truth = Constant(true);
  const Value text = Constant("a");
  for (const Values& pair :
       std::vector<Values>{{number, truth}, {number, text}, {truth, number}, {truth, text}, {text, text}}) {
    SCOPED_TRACE(Cat(pair[0], " and ", pair[1]));
    EXPECT_THAT([&] { pair[0] & pair[1]; }, ThrowsInvalid(Here()));
    EXPECT_THAT([&] { pair[0] | pair[1]; }, ThrowsInvalid(Here()));
    EXPECT_THAT([&] { pair[0] ^ pair[1]; }, ThrowsInvalid(Here()));
  }
  EXPECT_THAT([&] { ~text; }, ThrowsInvalid("string"));
}

// OperationTest.testConvertToTensorNestedArray, OperationTest.testConvertToTensorNestedTuple,
// OperationTest.testConvertToTensorNestedTensors, OperationTest.testConvertToTensorNestedMix
TEST_P(AnyValue, NestedListsOfNumbersAndValuesMakeOneTensor) {
  const Values ways = {
      Constant({{2}, {3}, {5}, {7}}),
      Constant({std::vector{2}, std::vector{3}, std::vector{5}, std::vector{7}}),
      Constant(Values{Constant({2}), Constant({3}), Constant({5}), Constant({7})}),
      Constant({{Constant(2)}, {Constant(3)}, {Constant(5)}, {Constant(7)}}),
      Constant({{2}, std::vector{3}, {Constant(5)}, Constant({7})}),
  };
  for (const Value& way : ways) {
    EXPECT_EQ(way.shape(), Shape({4, 1}));
    EXPECT_THAT(Evaluate(way), IsTensor(Tensor::Of({4, 1}, {2, 3, 5, 7})));
  }
  EXPECT_THAT([] { Constant({{1, 2}, {3}}); }, ThrowsInvalid("must be alike"));
}

// OperationTest.testConvertToTensorPreferred, OperationTest.testConvertToInvalidTensorType,
// OperationTest.testConvertToLongLongTensorType
TEST_P(AnyValue, ALiteralTakesTheWantedTypeIfItCan) {
  EXPECT_THAT(Evaluate(Constant({2, 3, 5, 7}, float32)), IsTensor(Vector<float>({2, 3, 5, 7})));
  EXPECT_THAT(Evaluate(Constant(std::vector<float>(), int64)), IsTensor(Vector<int64_t>({})));
  EXPECT_THAT(Evaluate(Constant(1LL, int64)), IsTensor(Scalar<int64_t>(1)));
  EXPECT_EQ(Constant({1.23F}).dtype(), float32);
  EXPECT_EQ(Constant({1, 2.5}).dtype(), float64);
  EXPECT_THAT([] { Constant({1.23}, int64); }, ThrowsInvalid("Cannot convert the double 1.23 to int64"));
  EXPECT_THAT([] { Constant(300, int8); }, ThrowsInvalid(Here()));
  EXPECT_THAT([] { Constant(-1, uint64); }, ThrowsInvalid(Here()));
}

// OperationTest.testConvertToTensorFromValidTensor, OperationTest.testConvertToTensorFromInvalidTensor
TEST_P(AnyValue, AValueIsNeverConverted) {
  const Value wide = Constant(413, int64);
  EXPECT_TRUE(Constant(wide, int64).is(wide));
  EXPECT_THAT([] { Constant(Constant(42.0F), int32); }, ThrowsInvalid("Use Cast"));
}

// OperationTest.testConvertToTensorProtocol
TEST_P(AnyValue, AnyClassWithToValueIsAnOperand) {
  struct Counting {
    static Value ToValue(Location /*where*/) { return Constant({1, 2, 3}); }
  };
  EXPECT_THAT(Evaluate(Constant(Counting(), int32)), IsTensor(Vector({1, 2, 3})));
  EXPECT_THAT(Evaluate(Sum(Counting())), IsTensor(Scalar(6)));
}

// CustomConvertToCompositeTensorTest.testCompositeTensorConversion
TEST_P(AnyValue, AStructureIsConvertedPartByPart) {
  const Function pass("pass", [](const auto& parts) { return parts; });
  const auto [one, row, matrix] = pass(std::tuple{1, std::vector{2.0F, 3.0F}, Tensor::Of({2, 2}, {4, 5, 6, 7})});
  EXPECT_THAT(EvaluateAll({one, row, matrix}), ElementsAre(IsTensor(Scalar(1)), IsTensor(Vector({2.0F, 3.0F})),
                                                           IsTensor(Tensor::Of({2, 2}, {4, 5, 6, 7}))));
}

// OperationTest.testNoConvert
TEST_F(GraphValue, ANodeWithoutOutputsIsNoTensor) {
  EXPECT_THAT([] { Identity(Op("NoOp", {})); }, ThrowsInvalid("<NoOp>, a node without outputs"));
  EXPECT_THAT([] { Identity(Value()); }, ThrowsInvalid("undefined"));
}

// IndexedSlicesTest.testToTensor
TEST_P(AnyValue, SlicesBecomeATensorOnceTheyHaveAShape) {
  IndexedSlices slices = {Constant({{2, 3}, {5, 7}}), Constant({0, 2})};
  EXPECT_THAT([&] { Constant(slices); }, ThrowsInvalid("without a dense_shape"));
  slices.dense_shape = Constant({3, 2});
  EXPECT_EQ(Constant(slices).shape(), Shape({3, 2}));
  EXPECT_THAT(Evaluate(Constant(slices)), IsTensor(Tensor::Of({3, 2}, {2, 3, 0, 0, 5, 7})));
}

// IndexedSlicesTest.testNegation, IndexedSlicesTest.testScalarMul
TEST_P(AnyValue, ScaledSlicesStaySparse) {
  const IndexedSlices slices = {Constant({{2, 3}, {5, 7}}), Constant({0, 2})};
  const IndexedSlices negated = -slices;
  const IndexedSlices scaled = ScalarMul(-2, slices);
  EXPECT_THAT(Evaluate(negated.values), IsTensor(Tensor::Of({2, 2}, {-2, -3, -5, -7})));
  EXPECT_THAT(Evaluate(scaled.values), IsTensor(Tensor::Of({2, 2}, {-4, -6, -10, -14})));
  EXPECT_THAT(EvaluateAll({negated.indices, scaled.indices}), testing::Each(IsTensor(Vector({0, 2}))));
}

// IndexedSlicesTest.testEagerCopy
TEST_P(AnyValue, TheSparseGradientsOfAVariableAreJoined) {
  const Variable table({{1.0F}, {2.0F}, {3.0F}, {4.0F}});
  GradientTape tape;
  const Value products = Sum(Gather(table.Gather({0, 1}), {0, 1}) * Gather(table.Gather({2, 3}), {0, 1}), 1);
  const Gradient gradient = tape.SparseGradients({products}, {table})[0];
  ASSERT_NE(gradient.slices(), nullptr);
  EXPECT_EQ(gradient.slices()->values.shape(), Shape({4, 1}));
  EXPECT_THAT(Evaluate(gradient.ToValue()), IsTensor(Tensor::Of<float>({4, 1}, {3, 4, 1, 2})));
}

// ResourceTest.testBuildGraph
TEST_F(GraphValue, HandlesOfOneNameShareAResource) {
  const auto handle = [] {
    return Op("VarHandleOp", {}, {{"container", "a"}, {"shared_name", "b"}, {"dtype", int32}, {"shape", Shape()}});
  };
  Evaluate(Op("AssignVariableOp", {handle(), 4}));
  EXPECT_THAT(Evaluate(Op("ReadVariableOp", {handle()}, {{"dtype", int32}})), IsTensor(Scalar(4)));
}

// ResourceTest.testInitialize
TEST_F(GraphValue, TheInitializerReachesEveryVariableSoFar) {
  const Variable first(1);
  EXPECT_THAT(Evaluate(first.IsInitialized()), IsTensor(Scalar(false)));
  EXPECT_THAT([&] { Evaluate(first.Read()); }, ThrowsPrecondition(Here()));
  Evaluate(graph_.initializer());
  const Variable second(2);
  EXPECT_EQ(NamesOf(graph_.variables()), "Variable Variable_1");
  const Value ready = Stack({first.IsInitialized(), second.IsInitialized()});
  EXPECT_THAT(Evaluate(ready), IsTensor(Vector({true, false})));
  Evaluate(graph_.initializer());
  EXPECT_THAT(Evaluate(ready), IsTensor(Vector({true, true})));
}

TEST_F(GraphValue, AVariableStartsFromTheInitialValuesOfThoseThatItReads) {
  const Variable noise(RandomNormal({2}));
  const Variable doubled(noise * 2);
  const Variable last(doubled.Gather(1));
  const Variable chosen(Cond(
      Constant(true), [&] { return last * 3; }, [] { return 0.0F; }));
  Evaluate(chosen.initializer());
  EXPECT_THAT(Evaluate(noise.IsInitialized()), IsTensor(Scalar(false)));
  Evaluate(graph_.initializer());
  EXPECT_THAT(Evaluate(doubled.Read()), IsTensor(Evaluate(noise * 2)));
  EXPECT_THAT(Evaluate(chosen.Read()), IsTensor(Evaluate(noise.Gather(1) * 6), 1e-6));
}

TEST_F(GraphValue, AVariableMadeInAFunctionIsMadeOnce) {
  const Function count("count", [] { return Variable(10, {.name = "calls"}).AssignAdd(1); });
  const Value next = count();
  Evaluate(graph_.initializer());
  Evaluate(next);
  EXPECT_THAT(Evaluate(count()), IsTensor(Scalar(12)));
  EXPECT_EQ(NamesOf(graph_.variables()), "calls");
  const Function from_argument("from_argument", [](const Value& x) { return Variable(x).Read(); });
  EXPECT_THAT([&] { from_argument(1.0F); }, ThrowsInvalid("Compute it in an InitScope"));
}

}  // namespace
}  // namespace graphmill::test
