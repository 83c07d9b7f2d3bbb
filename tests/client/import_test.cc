// Graphs as GraphDefs: exporting, importing, and both in turn.

#include "protos/graph.pb.h"
#include "tests/client/inspection.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kAny = Shape::kUnknown;

constexpr char kSquare[] = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "y" op: "Square" input: "x" device: "/cpu:0" attr { key: "T" value { type: DT_FLOAT } } })";

// Doubles `start` until it reaches 100, with the ops that TensorFlow 1 makes for a loop.
constexpr char kDataflowLoop[] = R"(
  node { name: "start" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "enter" op: "Enter" input: "start" attr { key: "T" value { type: DT_FLOAT } }
         attr { key: "frame_name" value { s: "doubling" } } }
  node { name: "merge" op: "Merge" input: ["enter", "next"] attr { key: "T" value { type: DT_FLOAT } }
         attr { key: "N" value { i: 2 } } }
  node { name: "limit" op: "Const" input: "^merge" attr { key: "dtype" value { type: DT_FLOAT } }
         attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: 100 } } } }
  node { name: "less" op: "Less" input: ["merge", "limit"] attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "go_on" op: "LoopCond" input: "less" }
  node { name: "switch" op: "Switch" input: ["merge", "go_on"] attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "twice" op: "AddV2" input: ["switch:1", "switch:1"] attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "next" op: "NextIteration" input: "twice" attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "end" op: "Exit" input: "switch" attr { key: "T" value { type: DT_FLOAT } } })";

// Exports a graph of a loop, with a branch, a call and an effect inside, that gives y = x^4 + 1 and counts its rounds.
std::string ExportedProgram(const ExportOptions& options) {
  const Graph graph;
  const Value x = Placeholder(float32, {2}).Named("x");
  const Variable rounds(0, {.name = "rounds"});
  const Function times_x("times_x", [&](const Value& y) { return y * x; });
  const auto body = [&](const Value& i, const Value& y) {
    rounds.AssignAdd(1);
    const Value next = Cond(
        i < 3, [&] { return times_x(y); }, [&] { return y + 1; });
    return std::tuple{i + 1, next};
  };
  const auto [count, y] = While(
      std::tuple{0, x}, [](auto i, auto) { return i < 4; }, body);
  Identity(y).Named("y");
  rounds.Read().Named("rounds_so_far");
  graph.initializer();
  return graph.Export(options);
}

using Importing = InGraph;

// AsGraphDefTest.testGraphDefVersion
TEST_F(Importing, AnExportStatesItsVersion) {
  tensorflow::GraphDef exported;
  ASSERT_TRUE(exported.ParseFromString(graph_.Export()));
  EXPECT_GT(graph_.producer_version(), 0);
  EXPECT_EQ(exported.versions().producer(), graph_.producer_version());
}

// AsGraphDefTest.testAddShapes
TEST_F(Importing, ShapesTravelOnlyIfAskedFor) {
  const std::vector<Shape> shapes = {Shape::UnknownRank(), Shape(), {kAny}, {43, 37}, {43, kAny}};
  const Values parts = Unstack(Placeholder(float32), 0, 5);
  for (size_t port = 0; port < shapes.size(); ++port) parts[port].SetShape(shapes[port]);
  EXPECT_THAT(graph_.Export({.add_shapes = true, .text = true}), HasSubstr("_output_shapes"));
  const Graph copy;
  copy.Import(graph_.Export({.add_shapes = true}), {.prefix = "with"});
  copy.Import(graph_.Export(), {.prefix = "without"});
  for (int port = 0; port < shapes.size(); ++port) {
    EXPECT_EQ(copy.node("with/Unpack").output(port).shape(), shapes[port]);
    EXPECT_EQ(copy.node("without/Unpack").output(port).shape(), Shape::UnknownRank());
  }
}

// GraphDefInputShapesTest.testGraphDefInputShapes
TEST_F(Importing, AFunctionLearnsTheShapesOfItsArgumentsFromItsCaller) {
  Function("pass", [](const Value& x) { return Identity(x); })(Placeholder(float32, {kAny, 1, 1, 1}));
  const Graph copy;
  copy.Import(graph_.Export());
  EXPECT_EQ(copy.value("pass").shape(), Shape({kAny, 1, 1, 1}));
}

TEST_F(Importing, ADatasetKeepsItsFunction) {
  const std::string structure = R"(attr { key: "output_types" value { list { type: DT_INT64 } } }
                                   attr { key: "output_shapes" value { list { shape {} } } } })";
  graph_.Import(Cat(R"(
    library { function {
      signature { name: "square" input_arg { name: "x" type: DT_INT64 } output_arg { name: "y" type: DT_INT64 } }
      node_def { name: "product" op: "Square" input: "x" attr { key: "T" value { type: DT_INT64 } } }
      ret { key: "y" value: "product:y:0" } } }
    node { name: "seven" op: "Const" attr { key: "dtype" value { type: DT_INT64 } }
           attr { key: "value" value { tensor { dtype: DT_INT64 tensor_shape {} int64_val: 7 } } } }
    node { name: "source" op: "TensorDataset" input: "seven"
           attr { key: "Toutput_types" value { list { type: DT_INT64 } } }
           attr { key: "output_shapes" value { list { shape {} } } } }
    node { name: "map" op: "MapDataset" input: "source" attr { key: "f" value { func { name: "square" } } }
           attr { key: "Targuments" value { list {} } })",
                    structure, R"(node { name: "only" op: "DatasetToSingleElement" input: "map" )", structure));
  EXPECT_EQ(Session(graph_).Run({graph_.value("only")})[0].item<int64_t>(), 49);
}

TEST_F(Importing, ARoundTripChangesNothing) {
  const Value a = On("/job:ps", [] { return Constant({"text", "\xff\n\""}).Named("a"); });
  const ColocateWith together(a);
  const ControlDependencies after({Leaf("b")});
  const KernelLabels labels({{"Identity", "special"}});
  Identity(Split(a, 2)[1]);
  for (const bool text : {false, true}) {
    const Graph copy;
    EXPECT_EQ(NamesOf(copy.Import(graph_.Export({.text = text}))), NamesOf(graph_.nodes()));
    for (const Node& node : graph_.nodes()) {
      const Node twin = copy.node(node.name());
      EXPECT_EQ(ToString(twin), ToString(node));
      EXPECT_EQ(twin.device(), node.device());
      EXPECT_EQ(twin.colocation_groups(), node.colocation_groups());
    }
    EXPECT_EQ(copy.node("Identity").attr<std::string>("_kernel"), "special");
    EXPECT_THAT(copy.node("a").attr<Tensor>("value"), IsTensor(*KnownValue(a)));
  }
}

TEST(ImportedProgram, RunsAndIsDifferentiatedHoweverItWasWritten) {
  for (const ExportOptions options : {ExportOptions{}, {.add_shapes = true}, {.add_shapes = true, .text = true}}) {
    SCOPED_TRACE(Cat("shapes ", options.add_shapes, ", text ", options.text));
    const Graph first;
    first.Import(ExportedProgram(options));
    EXPECT_EQ(first.value("y").shape(), options.add_shapes ? Shape({2}) : Shape::UnknownRank());
    Identity(Gradients(first.value("y"), {first.value("x")})[0]).Named("slope");

    const Graph second;
    second.Import(first.Export(options));
    const Value x = second.value("x");
    const Session session(second);
    session.Run(second.value("init"));
    const Results results = session.Run({second.value("y"), second.value("slope")}, {.feeds = {{x, {2, 3}}}});
    EXPECT_THAT(results[0], IsTensor(Vector({17.0F, 82.0F})));
    EXPECT_THAT(results[1], IsTensor(Vector({32.0F, 108.0F})));
    EXPECT_THAT(session.Run(second.value("rounds_so_far")), IsTensor(Scalar(4)));
  }
}

// NameScopeTest.testStripAndPrependScope
TEST_F(Importing, APrefixReachesInputsControlsAndColocation) {
  const ColocateWith together(Leaf("leader"));
  const Value input = Leaf("input");
  const ControlDependencies after({Leaf("before")});
  Identity(input).Named("layer/output");
  const Graph copy;
  for (const char* prefix : {"copy/", "copy_1/"}) {
    const Node output = copy.Import(graph_.Export(), {.prefix = "copy"}).back();
    EXPECT_EQ(ToString(output), Cat(prefix, "layer/output = Identity(", prefix, "input, ^", prefix, "before)"));
    EXPECT_THAT(output.colocation_groups(), ElementsAre(Cat(prefix, "leader")));
  }
}

TEST_F(Importing, TheScopesInForceNameAndPlaceTheNewNodes) {
  const NameScope model("model");
  const DeviceScope worker("/job:worker/device:GPU:0");
  EXPECT_EQ(NamesOf(graph_.Import(kSquare)), "model/x model/y");
  EXPECT_EQ(NamesOf(graph_.Import(kSquare, {.prefix = "again"})), "model/again/x model/again/y");
  EXPECT_EQ(graph_.node("model/x").device(), "/job:worker/device:GPU:0");
  EXPECT_EQ(graph_.node("model/y").device(), "/job:worker/device:CPU:0");
}

// CreateOpFromTFOperationTest.testUniqueName, CreateOpFromTFOperationTest.testBasic
TEST_F(Importing, ImportedNodesAreLikeAnyOthers) {
  EXPECT_EQ(Here(graph_.Import(R"(node { name: "myop" op: "NoOp" } node { name: "myop_1" op: "NoOp" })")[0].location()),
            Here());
  EXPECT_EQ(Leaf("myop").node_name(), "myop_2");
  EXPECT_EQ(Leaf("myop_1").node_name(), "myop_1_1");
}

TEST_F(Importing, AValueOfTheGraphCanReplaceAnInput) {
  const Value own = Constant({2.0F, 3.0F});
  const Value square = graph_.Import(kSquare, {.inputs = {{"x:0", own}}}).back().output();
  EXPECT_EQ(NamesOf(own.consumers()), "y");
  EXPECT_EQ(square.shape(), Shape({2}));
  EXPECT_THAT(Evaluate(square), IsTensor(Vector({4.0F, 9.0F})));
  EXPECT_THAT(Evaluate(Gradients(square, {own})[0]), IsTensor(Vector({4.0F, 6.0F})));
}

TEST_F(Importing, ADataflowLoopRunsAsOftenAsItIsImported) {
  const Value start = Constant(3.0F);
  const Value once = graph_.Import(kDataflowLoop, {.prefix = "a", .inputs = {{"start", start}}}).back().output();
  const Value twice = graph_.Import(kDataflowLoop, {.prefix = "b", .inputs = {{"start", once - 191}}}).back().output();
  EXPECT_THAT(Evaluate(Stack({once, twice})), IsTensor(Vector({192.0F, 128.0F})));
  graph_.node("b/limit").SetAttr("value", Scalar(10.0F));
  EXPECT_THAT(Evaluate(twice), IsTensor(Scalar(16.0F)));
  EXPECT_THAT([&] { Gradients(once, {start}); }, ThrowsNotFound("No gradient rule is named 'Exit'"));
}

TEST_F(Importing, ABadGraphAddsNothing) {
  const Value own = Leaf("own");
  const Value integer = Constant(1);
  const std::string before = graph_.Export();
  const auto import = [&](const std::string& more, const ImportOptions& options) {
    return [=, this] { graph_.Import(kSquare + more, options); };
  };
  const ImportOptions replacing = {.inputs = {{"x", own}}};
  const std::string negation = R"(node { name: "z" op: "Neg" attr { key: "T" value { type: DT_FLOAT } } )";
  const std::pair<std::string, std::string> mistakes[] = {
      {"node {", "The graph"},
      {R"(node { name: "own" op: "NoOp" })", "is named 'own' already"},
      {R"(node { name: "y" op: "NoOp" })", "'y'"},
      {negation + R"(input: "nowhere" })", "nowhere"},
      {negation + R"(input: "y:1" })", "y"},
      {negation + R"(input: "z" })", "cycle"},
      {negation + R"(input: "y" device: "/what" })", "/what"},
      {negation + R"(input: "y" attr { key: "_output_shapes" value { list { shape { dim { size: 2 } } } } } })",
       "_output_shapes"},
      {R"(node { name: "call" op: "forever" }
          library { function { signature { name: "forever" } node_def { name: "again" op: "forever" } } })",
       "calls itself"},
  };
  for (const auto& [more, phrase] : mistakes) EXPECT_THAT(import(more, replacing), ThrowsInvalid(phrase)) << more;
  EXPECT_THAT(import(R"(node { name: "z" op: "Unheard" })", replacing), ThrowsNotFound("Unheard"));
  EXPECT_THAT(import("", {.inputs = {{"w", own}}}), ThrowsNotFound("w"));
  EXPECT_THAT(import("", {.inputs = {{"x", integer}}}), ThrowsInvalid("cannot replace 'x'"));
  EXPECT_THAT(import("", {.prefix = "_hidden"}), ThrowsInvalid("not a valid name"));
  EXPECT_EQ(graph_.Export(), before);
  EXPECT_THAT(own.consumers(), testing::IsEmpty());
  EXPECT_EQ(NamesOf(graph_.Import(kSquare)), "x y");
}

}  // namespace
}  // namespace graphmill::test
