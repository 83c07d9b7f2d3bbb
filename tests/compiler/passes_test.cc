#include "compiler/expand.h"
#include "compiler/graph_proto.h"
#include "compiler/node_reader.h"
#include "compiler/prune.h"
#include "compiler/simplify.h"
#include "compiler/source_graph.h"
#include "compiler/step_graph.h"
#include "protos/link.pb.h"
#include "tests/support/graph_builder.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

using compiler::Graph;
using compiler::Node;
using compiler::Role;
using Form = GraphBuilder::Form;
using testing::Contains;
using testing::Not;
using testing::UnorderedElementsAre;

constexpr auto kNotFound = absl::StatusCode::kNotFound;

std::vector<std::string> OpsOf(const Graph& graph) {
  std::vector<std::string> ops;
  for (const Node& node : graph.nodes) ops.push_back(node.op->name);
  return ops;
}

const Node& NodeNamed(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.nodes, name, &Node::name);
  if (found == graph.nodes.end()) throw std::runtime_error("No node is named " + name);
  return *found;
}

class Passes : public testing::Test {
 protected:
  StatusOr<Graph> Compile(const compiler::StepSignature& step) {
    compiler::SourceGraph source;
    GM_RETURN_IF_ERROR(source.Extend(g_.graph()));
    return BuildStepGraph(source, step);
  }
  StatusOr<Graph> Fetch(const Out& out) { return Compile({.fetches = {out.tensor}}); }

  // Counts to three, and adds the second of `invariants` to a sum.
  Outs CountingLoop(Form form, const Outs& invariants) {
    return g_.While(
        form, {g_.Constant(0), g_.Constant(0)}, invariants,
        [&](const Outs& v) {
          return Outs{g_.Op("Less", {v[0], g_.Constant(3)})};
        },
        [&](const Outs& v) {
          return Outs{g_.Named("count").Op("AddV2", {v[0], g_.Constant(1)}), g_.Op("Mul", {v[1], v[2]})};
        });
  }

  GraphBuilder g_;
};

using Import = Passes;

TEST_F(Import, NamesWhatIsMalformed) {
  const Out x = g_.Named("x").Constant(1);
  g_.Named("y").Op("Neg", {x});
  const auto broken = [&](auto spoil) {
    tensorflow::GraphDef graph = g_.graph();
    spoil(*graph.mutable_node(1));
    return compiler::SourceGraph().Extend(graph);
  };
  EXPECT_THAT(broken([](auto& y) { y.set_name("x"); }), IsInvalid("'x' is not unique"));
  EXPECT_THAT(broken([](auto& y) { y.set_name(""); }), IsInvalid("op 'Neg' has no name"));
  EXPECT_THAT(broken([](auto& y) { y.set_input(0, "z"); }), IsInvalid("Node 'y': The input 'z' was not found"));
  EXPECT_THAT(broken([](auto& y) { y.set_input(0, "x:one"); }), IsInvalid("'x:one' is not of the form"));
  EXPECT_THAT(broken([](auto& y) { y.set_device("/job:a/tsak:0"); }), IsInvalid("'tsak:0'"));
}

TEST_F(Import, AFailedExtensionLeavesNothingBehind) {
  g_.Named("y").Op("Neg", {g_.Named("x").Constant(1)});
  tensorflow::GraphDef bad = g_.graph();
  bad.mutable_node(1)->set_input(0, "nowhere");
  compiler::SourceGraph source;
  EXPECT_FALSE(source.Extend(bad).ok());
  EXPECT_EQ(source.graph().size(), 0);
  EXPECT_TRUE(source.Extend(g_.graph()).ok());
}

TEST_F(Import, AFunctionMayComeAgainButNotChanged) {
  g_.Function({{.dtype = DType::kInt32}}, [&](const Outs& in) { return Outs{g_.Op("AddN", {in[0], in[0]})}; });
  compiler::SourceGraph source;
  Must(source.Extend(g_.graph()));
  tensorflow::NodeDef& body = *g_.graph().mutable_library()->mutable_function(0)->mutable_node_def(0);
  body.mutable_attr()->SwapElements(0, 1);
  EXPECT_TRUE(source.Extend(g_.graph()).ok());
  body.set_op("Pack");
  EXPECT_THAT(source.Extend(g_.graph()), IsInvalid("a different function has that name"));
}

TEST_F(Import, AClientCannotUseTheRuntimesOwnOps) {
  const Out internal = g_.Op("_SwitchN", {g_.Constant(1), g_.Constant(0)}, {{"num_outs", int64_t{1}}});
  EXPECT_THAT(Fetch(internal), FailsWith(kNotFound, "'_SwitchN'"));
}

using Extract = Passes;

TEST_F(Extract, KeepsOnlyWhatLiesBetweenFeedsAndFetches) {
  const Out fed = g_.Op("Neg", {g_.Constant(1)});
  const Out result = g_.Op("Square", {fed});
  g_.Op("Abs", {result});
  EXPECT_THAT(OpsOf(Must(Compile({{fed.tensor}, {result.node}}))), UnorderedElementsAre("_Feed", "Square", "_Fetch"));
}

TEST_F(Extract, FeedingGetsPastAnOpThatWeLack) {
  const Out image = g_.Placeholder(DType::kFloat);
  g_.last_node().set_op("DecodeJpeg");
  const Graph graph = Must(Compile({{image.tensor}, {g_.Op("Neg", {image}).tensor}}));
  EXPECT_THAT(OpsOf(graph), UnorderedElementsAre("_Feed", "Neg", "_Fetch"));
}

TEST_F(Extract, NamesABadFeedFetchOrTarget) {
  g_.Named("x").Constant(1);
  EXPECT_THAT(Compile({.fetches = {"y:0"}}), FailsWith(kNotFound, "The fetch 'y:0' was not found"));
  EXPECT_THAT(Compile({.targets = {"y"}}), FailsWith(kNotFound, "The target 'y' was not found"));
  EXPECT_THAT(Compile({.fetches = {"x:1"}}), IsInvalid("x (Const) has 1 outputs"));
  EXPECT_THAT(Compile({.feeds = {"x", "x:0"}}), IsInvalid("'x:0' is fed twice"));
}

using Validate = Passes;

TEST_F(Validate, NamesEveryMissingOpThatTheStepNeeds) {
  Outs chain = {g_.Constant(1)};
  for (const char* op : {"Frobnicate", "Twiddle", "Unneeded"}) {
    chain.push_back(g_.Op("Neg", {chain.back()}));
    g_.last_node().set_op(op);
  }
  const StatusOr<Graph> graph = Fetch(chain[2]);
  EXPECT_THAT(graph, FailsWith(kNotFound, "'Frobnicate'"));
  EXPECT_THAT(graph, FailsWith(kNotFound, "'Twiddle'"));
  EXPECT_THAT(graph, Not(FailsWith(kNotFound, "Unneeded")));
  EXPECT_TRUE(Fetch(chain[0]).ok());
}

TEST_F(Validate, NamesTheNodeWhoseInputsAreWrong) {
  const Out number = g_.Named("n").Constant(1);
  const Out sum = g_.Named("sum").Op("AddV2", {number, g_.Named("f").Constant(1.0F)});
  EXPECT_THAT(Fetch(sum), IsInvalid("Input 1 of node sum was passed float from f:0 incompatible with expected int32"));
  g_.last_node().set_input(1, "n:3");
  EXPECT_THAT(Fetch(sum), IsInvalid("is output 3 of n, which has 1 outputs"));
  g_.last_node().mutable_input()->RemoveLast();
  EXPECT_THAT(Fetch(sum), IsInvalid("Node sum has 1 inputs, but AddV2 takes 2"));
  EXPECT_THAT(Fetch(g_.Op("Assign", {number, number}, {{"T", DType::kInt32}})), IsInvalid("expected int32_ref"));
}

using Frames = Passes;

TEST_F(Frames, EnterAndExitCrossTheBorder) {
  const Out count = CountingLoop(Form::kDataflow, {g_.Constant(2)})[0];
  const Graph graph = Must(Fetch(count));
  ASSERT_EQ(graph.frames.size(), 2);
  EXPECT_EQ(NodeNamed(graph, "count").frame, 1);
  EXPECT_EQ(NodeNamed(graph, count.node).frame, 1);
  EXPECT_EQ(NodeNamed(graph, count.node).output_frame, 0);
}

TEST_F(Frames, NothingElseCrossesIt) {
  const Out outside = g_.Constant(2);
  CountingLoop(Form::kDataflow, {outside});
  const Out inside = {"count", "count:0", DType::kInt32};
  EXPECT_THAT(Fetch(inside), IsInvalid("Cannot fetch count: it is inside the loop"));
  EXPECT_THAT(Fetch(g_.Op("AddV2", {inside, outside})), IsInvalid("has inputs from different frames"));
  EXPECT_THAT(Fetch(g_.Op("Exit", {outside})), IsInvalid("is not inside a loop"));
}

TEST_F(Frames, ACycleIsSpeltOut) {
  const Out b = g_.Named("b").Op("Neg", {g_.Named("a").Op("Neg", {{"b", "b", DType::kInt32}})});
  EXPECT_THAT(Fetch(b), IsInvalid("cycle that is not a while loop: b -> a -> b"));
}

TEST_F(Frames, ALongChainOverflowsNoStack) {
  Out last = g_.Op("Neg", {g_.Constant(1)});
  for (const tensorflow::NodeDef link = g_.last_node(); g_.graph().node_size() < 200'000;) {
    tensorflow::NodeDef& next = *g_.graph().add_node() = link;
    next.set_input(0, std::exchange(last.tensor, Cat("n", g_.graph().node_size())));
    next.set_name(last.tensor);
  }
  EXPECT_EQ(Must(Fetch(last)).size(), 200'001);
  EXPECT_EQ(Simplify(Must(Fetch(last))).size(), 2);
}

using Expand = Passes;

TEST_F(Expand, LeavesNoCallsHoweverTheyNest) {
  const auto negate = [&](const Outs& in) { return Outs{g_.Op("Neg", {in[0]})}; };
  const auto loop = [&](const Outs& in) { return Outs{CountingLoop(Form::kFunctional, in)[1]}; };
  const auto choose = [&](const Outs& in) { return g_.Cond(Form::kFunctional, in[0], in, loop, negate); };
  const Graph graph = Must(Fetch(g_.Call({g_.Constant(1)}, choose)[0]));
  EXPECT_TRUE(std::ranges::none_of(graph.nodes, compiler::CallsFunctions, &Node::role));
  EXPECT_THAT(OpsOf(graph), testing::IsSupersetOf({"Neg", "Mul", "Switch", "Merge", "NextIteration"}));
}

TEST_F(Expand, AnUnchangedLoopVariableOnlyEnters) {
  const Graph graph = Must(Fetch(CountingLoop(Form::kFunctional, {g_.Constant(2)})[1]));
  EXPECT_THAT(OpsOf(graph), Contains("Enter").Times(3));
  EXPECT_THAT(OpsOf(graph), Contains("NextIteration").Times(2));
}

TEST_F(Expand, AnUnusedLoopVariableIsPruned) {
  EXPECT_THAT(OpsOf(Must(Fetch(CountingLoop(Form::kFunctional, {g_.Constant(2)})[0]))), Not(Contains("Mul")));
}

TEST_F(Expand, KeepsEffectsThatNoResultNeedsUnlessTheCallIsLazy) {
  const Out result = g_.Call({g_.Variable("v", DType::kInt32)}, [&](const Outs& in) {
    g_.Op("AssignVariableOp", {in[0], g_.Constant(1)});
    return Outs{g_.Constant(2)};
  })[0];
  EXPECT_THAT(OpsOf(Must(Fetch(result))), Contains("AssignVariableOp"));
  tensorflow::AttrEntry& lazy = *g_.last_node().add_attr();
  lazy.set_key(compiler::kLazyEffectsAttr);
  lazy.mutable_value()->set_b(true);
  EXPECT_THAT(OpsOf(Must(Fetch(result))), Not(Contains("AssignVariableOp")));
}

TEST_F(Expand, RefusesRecursionByName) {
  const Out result = g_.Call({g_.Constant(1)}, [&](const Outs& in) {
    const std::string own_name = g_.graph().library().function(0).signature().name();
    return g_.Ops("PartitionedCall", in, {{"f", FunctionName{own_name}}, {"Tout", std::vector{DType::kInt32}}});
  })[0];
  EXPECT_THAT(Fetch(result), IsInvalid("Function 'function_1' calls itself"));
}

TEST_F(Expand, RefusesAFunctionThatDoesNotFit) {
  const FunctionName function = g_.Function({{.dtype = DType::kFloat}}, [](const Outs& in) { return in; });
  const auto call = [&](const FunctionName& f, const Out& argument, DType result) {
    return Fetch(g_.Op("PartitionedCall", {argument}, {{"f", f}, {"Tout", std::vector{result}}}));
  };
  EXPECT_THAT(call(function, g_.Constant(1), DType::kFloat), IsInvalid("takes (float), but is given (int32)"));
  EXPECT_THAT(call(function, g_.Constant(1.0F), DType::kBool),
              IsInvalid("returns (float), but PartitionedCall expects (bool)"));
  EXPECT_THAT(call({"absent"}, g_.Constant(1), DType::kFloat),
              FailsWith(kNotFound, "'absent' is not in the graph's library"));
}

TEST_F(Expand, RefusesMoreBranchesThanASwitchHasOutputs) {
  const std::vector<FunctionName> branches(kernels::Operation::kMaxArity + 1);
  const Attrs attrs = {{"branches", branches}, {"Tin", std::vector<DType>()}, {"Tout", std::vector{DType::kInt32}}};
  EXPECT_THAT(Fetch(g_.Op("Case", {g_.Constant(0)}, attrs)), IsInvalid("at most 1048576 branches"));
}

TEST_F(Expand, RefusesCallsThatNestTooDeeply) {
  const Outs arguments = {g_.Constant(1)};
  FunctionName inner = g_.Function(arguments, [](const Outs& in) { return in; });
  const auto call_inner = [&](const Outs& in) {
    return g_.Ops("PartitionedCall", in, {{"f", inner}, {"Tout", std::vector{DType::kInt32}}});
  };
  for (int depth = 1; depth < compiler::kMaxCallDepth; ++depth) inner = g_.Function(arguments, call_inner);
  EXPECT_TRUE(Fetch(call_inner(arguments)[0]).ok());
  EXPECT_THAT(Fetch(g_.Call(arguments, call_inner)[0]), IsInvalid("Calls may nest at most 100 deep"));
}

TEST(Prune, KeepsTogetherThoseColocatedWithADroppedNode) {
  Graph graph;
  for (const char* name : {"dropped", "a", "b"}) graph.Add(compiler::MakeNode(name, "NoOp"));
  for (const int id : {1, 2}) {
    graph[id].required = true;
    graph[id].colocated_with = {0};
  }
  graph = Prune(std::move(graph));
  ASSERT_EQ(graph.size(), 2);
  EXPECT_EQ(graph[graph[1].colocated_with[0]].name, "a");
}

using Simplifying = Passes;

TEST_F(Simplifying, RemovesIdentitiesAndFreesConstantsFromTheirPivots) {
  const Graph graph = Simplify(Must(Fetch(CountingLoop(Form::kDataflow, {g_.Constant(2)})[1])));
  EXPECT_THAT(OpsOf(graph), Not(Contains(testing::AnyOf("Identity", "LoopCond"))));
  for (const Node& node : graph.nodes) EXPECT_TRUE(node.role != Role::kConstant || node.controls.empty()) << node.name;
}

TEST_F(Simplifying, LeavesAConstantGatedIfAMergeTakesIt) {
  const auto constant = [&](const char* name) {
    return [&, name](const Outs&) { return Outs{g_.Named(name).Constant(1)}; };
  };
  const Graph graph =
      Simplify(Must(Fetch(g_.Cond(Form::kDataflow, g_.Constant(true), {}, constant("yes"), constant("no"))[0])));
  EXPECT_EQ(NodeNamed(graph, "yes").controls.at(0).port, 1);
  EXPECT_EQ(NodeNamed(graph, "no").controls.at(0).port, 0);
}

TEST_F(Simplifying, LeavesTheMomentAtWhichAReferenceIsRead) {
  const Out variable = g_.Op("VariableV2", {}, {{"dtype", DType::kInt32}, {"shape", Shape()}});
  EXPECT_THAT(OpsOf(Simplify(Must(Fetch(g_.Op("Identity", {variable}))))), Contains("Identity"));
}

TEST_F(Simplifying, FoldsConstantsUnlessTheyFailOrAreHuge) {
  const Out six = g_.Named("six").Op("Mul", {g_.Op("Neg", {g_.Constant(-2)}), g_.Constant(3)});
  const Out failing = g_.Op("FloorDiv", {six, g_.Constant(0)});
  const Out huge = g_.Op("Fill", {g_.Constant(Vector({1 << 30})), six});
  const Graph graph = Simplify(Must(Compile({.fetches = {failing.tensor, huge.tensor}})));
  EXPECT_THAT(NodeNamed(graph, "six").op->attr<Tensor>("value"), IsTensor(Scalar(6)));
  EXPECT_THAT(OpsOf(graph), testing::AllOf(Contains("FloorDiv"), Contains("Fill"), Not(Contains("Neg"))));
}

TEST_F(Simplifying, MergesEqualNodesUnlessTheyHaveState) {
  const Out x = g_.Placeholder(DType::kInt32);
  const auto chain = [&] { return g_.Op("Neg", {g_.Op("Square", {x})}); };
  const auto random = [&] { return g_.Op("RandomShuffle", {x}); };
  const Graph graph = Simplify(Must(Fetch(g_.Op("AddN", {chain(), chain(), random(), random()}))));
  EXPECT_EQ(std::ranges::count(OpsOf(graph), "Neg"), 1);
  EXPECT_EQ(std::ranges::count(OpsOf(graph), "RandomShuffle"), 2);
}

TEST_F(Simplifying, DropsAProductThatOnlyAnInnerNoOpWaitsFor) {
  const Out x = g_.Placeholder(DType::kFloat);
  const Out gate = g_.Op("NoOp", {After(g_.Op("MatMul", {x, x}))});
  const Out gated = g_.Op("Neg", {x, After(gate)});
  EXPECT_THAT(OpsOf(Simplify(Must(Fetch(gated)))), Not(Contains("MatMul")));
  EXPECT_THAT(OpsOf(Simplify(Must(Compile({.targets = {gate.node}})))), Contains("MatMul"));
}

TEST_F(Simplifying, MakesNoListJustToAddOneItemOfIt) {
  const Out one = g_.Constant(1);
  const Out unset = g_.Op("TensorListReserve", {g_.Constant(-1), g_.Constant(2)}, {{"element_dtype", DType::kInt32}});
  const Out sum = g_.Op("AddN", {g_.Op("TensorListSetItem", {unset, one, one}), g_.Placeholder(DType::kVariant)});
  EXPECT_THAT(OpsOf(Simplify(Must(Fetch(sum)))), Not(Contains("TensorListReserve")));
  EXPECT_THAT(OpsOf(Simplify(Must(Compile({.fetches = {sum.tensor, unset.tensor}})))), Contains("TensorListSetItem"));
}

using PartitionProto = Passes;

TEST_F(PartitionProto, RoundTripsAndRefusesWhatWouldMisleadTheExecutor) {
  const Graph graph = Must(Fetch(CountingLoop(Form::kDataflow, {g_.Constant(2)})[1]));
  const std::string bytes = Must(SerializePartition(graph));
  EXPECT_EQ(Must(SerializePartition(Must(compiler::ParsePartition(bytes)))), bytes);
  const auto spoiled = [&](auto spoil) {
    link::Partition proto;
    proto.ParseFromString(bytes);
    spoil(*proto.mutable_nodes(0));
    return compiler::ParsePartition(proto.SerializeAsString());
  };
  EXPECT_THAT(spoiled([](auto& node) { node.set_operation(1000); }), IsInvalid("malformed in its operations"));
  EXPECT_THAT(spoiled([](auto& node) { node.set_inputs(0, 1000); }), IsInvalid("malformed in its edges"));
  EXPECT_THAT(spoiled([](auto& node) { node.set_frame(0); }), IsInvalid("malformed in its edges"));
}

}  // namespace
}  // namespace graphmill::test
