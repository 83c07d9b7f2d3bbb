// Nodes: their inputs, outputs, attributes and lines, and changing them.

#include "kernels/registry.h"
#include "tests/client/inspection.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

[[maybe_unused]] const bool kRegistered = [] {
  kernels::OpRegistry& ops = kernels::OpRegistry::Global();
  ops.Add("TestSource() -> (number: float, text: string)");
  ops.Add("TestSink(number: float, first: string, second: string) -> ()");
  ops.Add(
      "TestAttrs<text: string = 'abc', count: int = 123, counts: list(int) = [1, 2, 3], scale: float = 10, "
      "flag: bool = true, kind: type = int32, texts: list(string), scales: list(float), flags: list(bool), "
      "kinds: list(type), extent: shape, extents: list(shape), value: tensor, values: list(tensor), f: func>() -> ()");
  return true;
}();

using Nodes = InGraph;

// OperationTest.testTraceback, CreateOpFromTFOperationTest.testBasic
TEST_F(Nodes, KnowTheLineThatMadeThem) {
  const auto line_of = [](const Value& value) { return Here(value.node().location()); };
  const Value x = Placeholder(float32, {2, 2});
  const Variable w(1.0F);
  EXPECT_EQ(line_of(Op("NoOp", {})), Here());
  EXPECT_EQ(line_of(Constant(1)), Here());
  EXPECT_EQ(line_of(x + x), Here());
  EXPECT_EQ(line_of(x[0]), Here());
  EXPECT_EQ(line_of(Mean(x)), Here());
  EXPECT_EQ(line_of(w.AssignAdd(1)), Here());
  EXPECT_EQ(line_of(Gradients(Sum(x * x), {x})[0]), Here());
}

TEST_F(Nodes, AFailedStepQuotesTheLineOfTheNodeAtFault) {
  const Value x = Placeholder(int32).Named("x");
  std::string line;
  const auto divide = [&](const Value& divisor) { return line = Here(), FloorDiv(12, divisor).Named("ratio"); };
  const auto ok = [](const Value& n) { return n >= 0; };
  const Function call("call", divide);
  const Values ways = {divide(x), call(x), While(x, ok, divide), While(x, ok, call),
                       Cond(
                           x > 0, [] { return 1; }, [&] { return divide(x); })};
  for (const Value& way : ways) {
    EXPECT_THAT([&] { Evaluate(way, {{x, 0}}); }, ThrowsInvalid("ratio was made " + line)) << way;
  }
  EXPECT_THAT([&] { Evaluate(ways[0]); }, ThrowsInvalid("x was made " + Here(x.node().location())));
}

// NodeDefConstructorTest.testNoArgs, OperationTest.testNoInputs, OperationTest.testNoShapeFunction
TEST_F(Nodes, ListTheirOutputs) {
  const Node node = Op("TestSource", {}).Named("myop").node();
  EXPECT_EQ(node.name(), "myop");
  EXPECT_EQ(node.op(), "TestSource");
  EXPECT_THAT(node.inputs(), testing::IsEmpty());
  ASSERT_EQ(NamesOf(node.outputs()), "myop:0 myop:1");
  for (const int port : {0, 1}) {
    const Value output = node.output(port);
    EXPECT_EQ(output.dtype(), port == 0 ? float32 : string_);
    EXPECT_EQ(output.node(), node);
    EXPECT_EQ(output.port(), port);
    EXPECT_EQ(output.shape(), Shape::UnknownRank());
    EXPECT_THAT(output.consumers(), testing::IsEmpty());
  }
  EXPECT_THAT([&] { node.output(2); }, Throws(absl::StatusCode::kOutOfRange, "no output 2"));
}

// OperationTest.testNoOutputs, OperationTest.testInputsAndOutputs, OperationTest.testInputsAreImmutable
TEST_F(Nodes, AreConsumersOnceForEachInput) {
  const Value number = Leaf("one");
  const Values pair = Ops("TestSource", {});
  const Node sink = Op("TestSink", {number, pair[1], pair[1]}).node();
  EXPECT_THAT(sink.outputs(), testing::IsEmpty());
  EXPECT_TRUE(sink.inputs()[0].is(number));
  EXPECT_THAT(number.consumers(), ElementsAre(sink));
  EXPECT_THAT(pair[0].consumers(), testing::IsEmpty());
  EXPECT_THAT(pair[1].consumers(), ElementsAre(sink, sink));
  sink.inputs().clear();
  EXPECT_EQ(NamesOf(sink.inputs()), "one:0 TestSource:1 TestSource:1");
}

// CreateOpTest.testNodeDefArgs, ApplyOpTest.testNodeDefArgs, OperationTest.testStr, OperationTest.testRepr
TEST_F(Nodes, PrintAndExportWhatTheyWereGiven) {
  const Value first = Op("TestSource", {}).Named("a");
  const Values second = On("/device:GPU:0", [] { return Ops("TestSource", {}); });
  second[0].Named("b");
  const ControlDependencies after({Op("NoOp", {})});
  const Value sink = Op("TestSink", {first, second[1], first.node().output(1)}).Named("c");
  EXPECT_EQ(ToString(sink.node()), "c = TestSink(a, b:1, a:1, ^NoOp)");
  EXPECT_EQ(ToString(second[1]), "<b:1 string<unknown>>");
  EXPECT_THAT(graph_.Export({.text = true}), testing::StartsWith(R"(node {
  name: "a"
  op: "TestSource"
}
node {
  name: "b"
  op: "TestSource"
  device: "/device:GPU:0"
}
node {
  name: "NoOp"
  op: "NoOp"
}
node {
  name: "c"
  op: "TestSink"
  input: "a"
  input: "b:1"
  input: "a:1"
  input: "^NoOp"
}
)"));
}

// OperationTest.testOpDef, CreateOpFromTFOperationTest.testShape
TEST_F(Nodes, FollowTheSignatureAndShapeFunctionOfTheirOp) {
  const Value x = Constant({{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(ToString(x.node()), "Const = Const()");
  EXPECT_EQ(ToString((x + x).node()), "AddV2 = AddV2(Const, Const)");
  EXPECT_EQ((x + x).node().outputs().size(), 1);
  EXPECT_EQ(Op("Identity", {x}).shape(), Shape({2, 3}));
  EXPECT_THAT([&] { Op("AddV2", {x}); }, ThrowsInvalid(Here()));
  EXPECT_THAT([&] { Op("Identity", {x}, {{"colour", 1}}); }, ThrowsInvalid("colour"));
  EXPECT_THAT([] { Op("Old", {}); }, ThrowsNotFound("Op type not registered 'Old'"));
}

// OperationTest.testDeviceObject
TEST_F(Nodes, CanBeGivenADevice) {
  const Node node = Leaf().node();
  node.SetDevice("/job:goo/device:GPU:0");
  EXPECT_EQ(node.device(), "/job:goo/device:GPU:0");
  node.SetDevice("/cpu:0/job:muu");
  EXPECT_EQ(node.device(), "/job:muu/device:CPU:0");
  EXPECT_THAT([&] { node.SetDevice("/nonsense:"); }, ThrowsInvalid("nonsense"));
}

// OperationTest.testReferenceInput, CreateOpTest.testReferenceInput, ApplyOpTest.testReferenceInput
TEST_F(Nodes, AReferenceServesAsAValueButNotTheOtherWayRound) {
  const Value reference = Op("VariableV2", {}, {{"dtype", float32}, {"shape", Shape()}}).Named("ref");
  const Value plain = Leaf("plain");
  const Value assigned = Op("Assign", {reference, plain});
  EXPECT_EQ(ToString(assigned.node()), "Assign = Assign(ref, plain)");
  EXPECT_THAT(Evaluate(assigned + plain), IsTensor(Scalar(2.0F)));
  EXPECT_THAT([&] { Op("Assign", {plain, plain}); }, ThrowsInvalid("must be a reference to float"));
  EXPECT_THAT([&] { assigned.node().UpdateInput(0, plain); }, ThrowsInvalid("expected float_ref"));
}

// OperationTest.testInvalidNames
TEST_F(Nodes, RefuseInvalidNames) {
  for (const char* name : {"", "_invalid", "-invalid", "/invalid", "invalid:0"}) {
    EXPECT_THAT([&] { Leaf(name); }, ThrowsInvalid(Cat("'", name, "' is not a valid name")));
  }
}

// OperationTest.testGetAttr
TEST_F(Nodes, HoldAttributesOfEveryKindWithTheirDefaults) {
  const std::vector<std::string> texts = {"abc", ""};
  const std::vector<Shape> extents = {Shape(), Shape({1})};
  const Attrs given = {{"texts", texts},
                       {"scales", std::vector{10.0F}},
                       {"flags", std::vector{true, false}},
                       {"kinds", std::vector{int32, float32}},
                       {"extent", Shape({2, 1})},
                       {"extents", extents},
                       {"value", Scalar(1)},
                       {"values", std::vector{Scalar(1)}},
                       {"f", FunctionName{"MyFunc"}}};
  const Node node = Op("TestAttrs", {}, given).node();
  EXPECT_EQ(node.attr<std::string>("text"), "abc");
  EXPECT_EQ(node.attr<int64_t>("count"), 123);
  EXPECT_EQ(node.attr<float>("scale"), 10);
  EXPECT_TRUE(node.attr<bool>("flag"));
  EXPECT_EQ(node.attr<DType>("kind"), int32);
  EXPECT_EQ(node.attr<Shape>("extent"), Shape({2, 1}));
  EXPECT_THAT(node.attr<Tensor>("value"), IsTensor(Scalar(1)));
  EXPECT_EQ(node.attr<FunctionName>("f").name, "MyFunc");
  EXPECT_EQ(node.attr<std::vector<std::string>>("texts"), texts);
  EXPECT_THAT(node.attr<std::vector<int64_t>>("counts"), ElementsAre(1, 2, 3));
  EXPECT_THAT(node.attr<std::vector<float>>("scales"), ElementsAre(10));
  EXPECT_THAT(node.attr<std::vector<bool>>("flags"), ElementsAre(true, false));
  EXPECT_THAT(node.attr<std::vector<DType>>("kinds"), ElementsAre(int32, float32));
  EXPECT_EQ(node.attr<std::vector<Shape>>("extents"), extents);
  EXPECT_THAT(node.attr<std::vector<Tensor>>("values"), ElementsAre(IsTensor(Scalar(1))));
  EXPECT_THAT([&] { node.attr<bool>("FakeAttr"); }, ThrowsNotFound("'TestAttrs' has no attr named 'FakeAttr'"));
  EXPECT_THAT([&] { node.attr<bool>("count"); }, ThrowsNotFound("of that kind"));
}

// OperationTest.testSetAttr
TEST_F(Nodes, AnAttributeMayChangeUnlessTypesOrShapesWould) {
  const Value product = MatMul(Constant({{1.0F, 2.0F}, {3.0F, 4.0F}}), Constant({{1.0F}, {0.0F}}));
  const Node node = product.node();
  EXPECT_THAT(Evaluate(product), IsTensor(Tensor::Of<float>({2, 1}, {1, 3})));
  node.SetAttr("transpose_a", true);
  EXPECT_TRUE(node.attr<bool>("transpose_a"));
  EXPECT_THAT([&] { node.SetAttr("transpose_a", 2); }, ThrowsInvalid("transpose_a"));
  EXPECT_THAT([&] { node.SetAttr("transpose_b", true); }, ThrowsInvalid("Cannot change MatMul"));
  EXPECT_THAT([&] { node.SetAttr("T", float64); }, ThrowsInvalid("types of the inputs or outputs"));
  EXPECT_THAT([] { Leaf().node().SetAttr("value", Vector({1.0F})); }, ThrowsInvalid("Cannot change the shape"));
  EXPECT_THAT(Evaluate(product), IsTensor(Tensor::Of<float>({2, 1}, {1, 2})));
}

// OperationTest.testAddControlInput
TEST_F(Nodes, GainEachControlInputOnce) {
  const Node x = Leaf().node();
  const Node y = Leaf().node();
  const Node z = Leaf().node();
  z.AddControlInput(x);
  z.AddControlInput(x);
  EXPECT_THAT(z.control_inputs(), ElementsAre(x));
  for (const Node& before : {x, y, y}) z.AddControlInput(before);
  EXPECT_THAT(z.control_inputs(), ElementsAre(x, y));
  EXPECT_THAT(x.control_outputs(), ElementsAre(z));
}

// OperationTest.testRemoveAllControlInputs
TEST_F(Nodes, CanLoseTheirControlInputsAndKeepTheOthers) {
  const Values leaves = {Leaf("a"), Leaf("c"), Leaf("d"), Leaf("e")};
  const ControlDependencies after({leaves[0], leaves[1]});
  const Node sum = (leaves[2] + leaves[3]).node();
  EXPECT_EQ(ToString(sum), "AddV2 = AddV2(d, e, ^a, ^c)");
  for (int round = 0; round < 2; ++round) {
    sum.ClearControlInputs();
    EXPECT_EQ(ToString(sum), "AddV2 = AddV2(d, e)");
    EXPECT_THAT(leaves[0].node().control_outputs(), testing::IsEmpty());
  }
}

// OperationTest.testControlInputCycle
TEST_F(Nodes, ACycleFailsTheStepUntilItIsBroken) {
  const Value x = Leaf("x");
  const Value y = Leaf("y");
  y.node().AddControlInput(Leaf("z"));
  y.node().AddControlInput(x);
  x.node().AddControlInput(y);
  EXPECT_THAT([&] { Evaluate(x); }, ThrowsInvalid("has a cycle"));
  y.node().ClearControlInputs();
  EXPECT_THAT(Evaluate(x), IsTensor(Scalar(1.0F)));
}

// OperationTest.testUpdateInput
TEST_F(Nodes, AChangedInputReachesOldSessionsAndNew) {
  const Value x = Constant(1).Named("x");
  const Value y = Constant(2).Named("y");
  const Value z = (x + y).Named("z");
  const Value tenfold = z * 10;
  const auto expect = [&](const char* inputs, const char* of_x, const char* of_y, int sum) {
    EXPECT_EQ(NamesOf(z.node().inputs()), inputs);
    EXPECT_EQ(NamesOf(x.consumers()), of_x);
    EXPECT_EQ(NamesOf(y.consumers()), of_y);
    EXPECT_THAT(Evaluate(tenfold), IsTensor(Scalar(10 * sum)));
    EXPECT_THAT(Session(graph_).Run(z), IsTensor(Scalar(sum)));
  };
  expect("x:0 y:0", "z", "z", 3);
  z.node().UpdateInput(0, y);
  EXPECT_FALSE(KnownValue(tenfold).has_value());
  expect("y:0 y:0", "", "z z", 4);
  z.node().UpdateInput(0, x);
  expect("x:0 y:0", "z", "z", 3);
  z.node().UpdateInput(1, y);
  expect("x:0 y:0", "z", "z", 3);
}

// OperationTest.testUpdateInputTypeError, OperationTest.testUpdateInputShapeError,
// OperationTest.testUpdateInputOutOfRange
TEST_F(Nodes, RefuseAnInputThatDoesNotFit) {
  const Node add = (Zeros({3, 1}, int32).Named("w") + Ones({3, 1}, int32).Named("x")).Named("add").node();
  EXPECT_THAT([&] { add.UpdateInput(0, Constant("").Named("text")); },
              ThrowsInvalid("Input 0 of node add was passed string from text:0 incompatible with expected int32"));
  EXPECT_THAT(
      [&] {
        add.UpdateInput(0, Ones({2, 2}, int32));
      },
      ThrowsInvalid("Cannot update edge, incompatible shapes: [2,2] and [3,1]"));
  for (const int index : {-1, 2}) {
    EXPECT_THAT([&] { add.UpdateInput(index, add.inputs()[0]); },
                Throws(absl::StatusCode::kOutOfRange, "Cannot update edge"));
  }
  EXPECT_EQ(ToString(add), "add = AddV2(w, x)");
}

// OperationTest.testUpdateInputGraphError, OperationTest.testInputFromDifferentGraphError
TEST_F(Nodes, TakeInputsOnlyFromTheirOwnGraph) {
  const Value foreign = Constant(1);
  const Graph other;
  const Value own = Constant(2) * 2;
  EXPECT_THAT([&] { own* foreign; }, ThrowsInvalid("must be from the same graph"));
  EXPECT_THAT([&] { own.node().UpdateInput(0, foreign); }, ThrowsInvalid("must be from the same graph"));
  EXPECT_THAT([&] { own.node().AddControlInput(foreign); }, ThrowsInvalid("must be from the same graph"));
}

TEST_F(Nodes, WhatShapesRestOnCanBeNeitherChangedNorFed) {
  const Value rows = Constant(2);
  const Value doubled = rows * 2;
  const Value sizes = Constant({2, 3});
  graph_.PreventFeeding(doubled);
  EXPECT_EQ(Op("Fill", {{doubled, 3}, 0.0F}).shape(), Shape({4, 3}));
  EXPECT_THAT([&] { rows.node().SetAttr("value", Scalar(5)); }, ThrowsPrecondition("shapes in the graph rest on"));
  EXPECT_THAT([&] { doubled.node().UpdateInput(1, rows); }, ThrowsPrecondition("shapes in the graph rest on"));
  EXPECT_THAT([&] { Evaluate(doubled, {{rows, 5}}); }, ThrowsInvalid("may not be fed"));
  const Node reshape = Reshape(Range(6), sizes).node();
  EXPECT_THAT([&] { reshape.UpdateInput(1, Constant({3, 2})); }, ThrowsInvalid("Cannot change the shape"));
}

TEST_F(Nodes, ChangesAfterAStepKeepNamesAndVariables) {
  const Variable total(0);
  const Value step = Constant(1);
  const Value after = Identity(total.AssignAdd(step));
  Evaluate(graph_.initializer());
  EXPECT_THAT(Evaluate(after), IsTensor(Scalar(1)));
  const PreparedStep prepared = session_.Prepare({after});
  step.node().SetAttr("value", Scalar(10));
  after.Named("renamed");
  total.handle().node().SetDevice("/job:localhost");
  const Results traced = session_.Run({after}, {.trace = true});
  EXPECT_THAT(traced[0], IsTensor(Scalar(11)));
  EXPECT_EQ(traced.trace().TaskOf(after.node().inputs()[0]), "/job:localhost/task:0");
  EXPECT_THAT(Evaluate(after, {{step, 100}}), IsTensor(Scalar(111)));
  EXPECT_THAT(prepared.Run()[0], IsTensor(Scalar(112)));
  after.node().SetDevice("/job:nowhere");
  EXPECT_THAT([&] { Evaluate(after); }, ThrowsInvalid("Cannot assign a device for operation renamed:"));
}

// OperationTest.testAddWhileInput
TEST_F(Nodes, ALoopThatHasRunGainsInputsForItsGradient) {
  const Value x = Constant(2.0F);
  const Value power = While(
      x, [](const Value& y) { return y < 10; }, [](const Value& y) { return y * y; });
  const Node loop = power.node();
  EXPECT_EQ(loop.op(), "StatelessWhile");
  loop.AddControlInput(Leaf("before"));
  EXPECT_THAT(Evaluate(power), IsTensor(Scalar(16.0F)));
  EXPECT_THAT([&] { loop.SetAttr("T", std::vector{float32, bool_}); }, ThrowsInvalid("Cannot change the number"));
  EXPECT_THAT(Evaluate(Gradients(power, {x})[0]), IsTensor(Scalar(32.0F)));
  EXPECT_EQ(loop.inputs().size(), 3);
  EXPECT_EQ(ControlsOf(power), "before");
}

// CreateOpFromTFOperationTest.testCond, CreateOpFromTFOperationTest.testWhileLoop
TEST_F(Nodes, ThoseOfABodyStayInsideItAndTakeOuterValuesThroughItsNode) {
  const Value x = Placeholder(int32, {}).Named("x");
  Value inner;
  const auto use_x = [&] { return inner = Identity(x).Named("myop"); };
  const auto expect_enclosed = [&](const Value& result) {
    EXPECT_TRUE(result.node().inputs().back().is(x));
    EXPECT_FALSE(inner.node().inputs()[0].is(x));
    EXPECT_THAT([&] { graph_.node("myop"); }, ThrowsNotFound("myop"));
    EXPECT_THAT([&] { Identity(inner); }, ThrowsInvalid("can leave it only as a result"));
    EXPECT_FALSE(graph_.IsFetchable(inner) || graph_.IsFeedable(inner));
    EXPECT_THAT(Evaluate(result, {{x, 7}}), IsTensor(Scalar(7)));
  };
  expect_enclosed(Cond(x < 10, use_x, [] { return 0; }));
  expect_enclosed(While(
      0, [](const Value& i) { return i < 5; }, [&](const Value&) { return use_x(); }));
}

// CreateOpFromTFOperationTest.testWhileLoopWithInternalControlDep,
// CreateOpFromTFOperationTest.testWhileLoopWithExternalControlDep
TEST_F(Nodes, ALoopWaitsForTheOuterNodesThatItsBodyWaitsFor) {
  const Value outer = Leaf("outer");
  Value next;
  const auto body = [&](const Value& i) {
    const Value one = Constant(1);
    const ControlDependencies after({outer, Leaf("inner")});
    return next = i + one;
  };
  const Value count = While(
      0, [](const Value& i) { return i < 10; }, body);
  EXPECT_EQ(ControlsOf(next), "inner");
  EXPECT_EQ(ControlsOf(count), "outer");
  EXPECT_THAT(Evaluate(count), IsTensor(Scalar(10)));
}

}  // namespace
}  // namespace graphmill::test
