// Graphs: which one is current, threads, collections, marks, statistics, and the scopes that choose kernels and rules.

#include <barrier>
#include <set>
#include <thread>

#include "kernels/registry.h"
#include "tests/client/inspection.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

kernels::KernelFunction Saying(const std::string& label) {
  return [label](kernels::KernelContext& c) {
    c.set_output(0, Scalar(label));
    return OkStatus();
  };
}

[[maybe_unused]] const bool kRegistered = [] {
  kernels::OpRegistry& ops = kernels::OpRegistry::Global();
  ops.Add("TestLabel() -> (label: string)")
      .Kernel(Saying("default"))
      .LabelledKernel("first", Saying("first"))
      .LabelledKernel("second", Saying("second"));
  ops.Add("TestCopy(x: float) -> (y: float)").Kernel([](kernels::KernelContext& c) {
    c.set_output(0, c.TakeInput(0));
    return OkStatus();
  });
  return true;
}();

using Graphs = InGraph;
using AnyMode = InBothModes;
GM_IN_BOTH_MODES(AnyMode);

// GraphTest.testDefaultGraph, GraphTest.testGraphContextManager, GraphTest.testGraphContextManagerCancelsEager
TEST(CurrentGraph, IsTheInnermostThatLives) {
  EXPECT_TRUE(IsEager());
  {
    const Graph outer;
    EXPECT_TRUE(outer.is_current() && !IsEager());
    {
      const Graph inner;
      EXPECT_TRUE(inner.is_current() && !outer.is_current());
      const GraphScope back(outer);
      EXPECT_TRUE(outer.is_current() && !inner.is_current());
      const EagerScope now;
      EXPECT_TRUE(IsEager() && !outer.is_current());
    }
    EXPECT_TRUE(outer.is_current());
  }
  EXPECT_TRUE(IsEager());
}

// InitScopeTest.testLiftsOpsFromFunctions, InitScopeTest.testComposes, InitScopeTest.testEnteringGraphFromEagerIsSticky
TEST_F(Graphs, AnInitScopeLiftsNodesToTheNearestGraph) {
  const auto lift = [](const Graph& expected, const char* name) {
    const InitScope init;
    EXPECT_TRUE(expected.is_current());
    Leaf(name);
  };
  const Function inner("inner", [&] {
    lift(graph_, "from_inner");
    EXPECT_FALSE(graph_.is_current());
    const Graph nested;
    lift(nested, "from_nested");
    EXPECT_EQ(NamesOf(nested.nodes()), "from_nested");
  });
  Function("outer", [&] {
    lift(graph_, "from_outer");
    inner();
  })();
  EXPECT_EQ(NamesOf(graph_.nodes()), "from_outer from_inner outer");
}

// InitScopeTest.testEscapesToEagerContext, InitScopeTest.testStaysInEagerWhenOnlyEagerContextActive,
// InitScopeTest.testExecutingEagerlyOutsideFunctions
TEST_P(AnyMode, AnInitScopeHasTheModeOutsideAllFunctions) {
  const auto eager_outside = [] {
    const InitScope init;
    return IsEager();
  };
  EXPECT_EQ(eager_outside(), eager());
  EXPECT_THAT(Evaluate(Function("ask", eager_outside)()), IsTensor(Scalar(eager())));
  const Graph graph;
  EXPECT_FALSE(eager_outside());
}

// InitScopeTest.testMixGraphEager
TEST(CurrentGraph, EagerValuesAndThoseOfAGraphDoNotMix) {
  const Value eager = Leaf();
  Value recorded;
  {
    const Graph graph;
    EXPECT_THAT([&] { eager + eager; }, ThrowsInvalid("Attempting to capture an eager value"));
    recorded = Leaf() + eager.tensor();
  }
  EXPECT_THAT([&] { recorded + recorded; }, ThrowsPrecondition("a graph that this thread is not building"));
}

// GraphTest.testGarbageCollected
TEST(CurrentGraph, IsFreedWithItsLastValueOrSession) {
  std::weak_ptr<const void> storage;
  std::optional<Session> session;
  Value sum;
  {
    const Graph graph;
    storage = graph.data();
    sum = Constant(2.0F) + Variable(3.0F).Assign(4);
    graph.AddToCollection("own", sum);
    session.emplace(graph);
  }
  EXPECT_THAT(session->Run(sum), IsTensor(Scalar(6.0F)));
  session.reset();
  EXPECT_FALSE(storage.expired());
  sum = Value();
  EXPECT_TRUE(storage.expired());
}

// GraphTest.testAsGraphElementConversions, CreateOpFromTFOperationTest.testBasic
TEST_F(Graphs, FindNodesAndValuesByName) {
  const Values halves = Unstack(Constant({1, 2}));
  const Value done = Group(halves);
  EXPECT_EQ(graph_.node("Unpack"), halves[0].node());
  EXPECT_TRUE(graph_.value("Unpack").is(halves[0]));
  EXPECT_TRUE(graph_.value("Unpack:1").is(halves[1]));
  EXPECT_TRUE(graph_.value("NoOp").is(done));
  EXPECT_THAT([&] { graph_.value("unpack:0"); }, ThrowsNotFound("no node named 'unpack'"));
  EXPECT_THAT([&] { graph_.value("Unpack:2"); }, Throws(absl::StatusCode::kOutOfRange, "no output 2"));
  EXPECT_THAT([&] { graph_.value("Unpack:x"); }, ThrowsInvalid("not of the form"));
}

// CreateOpTest.testFinalized
TEST_F(Graphs, AFinalizedOneRunsButDoesNotChange) {
  const Value read = Variable(1).Read();
  graph_.Finalize();
  EXPECT_TRUE(graph_.finalized());
  EXPECT_THAT([&] { read + 1; }, ThrowsPrecondition("Graph is finalized and cannot be modified (" + Here()));
  EXPECT_THAT([&] { read.node().SetDevice("/cpu:0"); }, ThrowsPrecondition("finalized"));
  EXPECT_THAT([&] { graph_.AddToCollection("key", 1); }, ThrowsPrecondition("finalized"));
  Evaluate(graph_.initializer());
  graph_.Finalize(false);
  EXPECT_THAT(Evaluate(read + 1), IsTensor(Scalar(2)));
}

// GraphTest.testPreventFeeding, GraphTest.testPreventFetching
TEST_F(Graphs, SessionsRespectTheMarksOfAValue) {
  const Value a = Constant(2.0F);
  const Value b = a + 1;
  EXPECT_TRUE(graph_.IsFeedable(a) && graph_.IsFetchable(a));
  EXPECT_THAT(Evaluate(b, {{a, 5}}), IsTensor(Scalar(6.0F)));
  graph_.PreventFeeding(a);
  EXPECT_TRUE(!graph_.IsFeedable(a) && graph_.IsFetchable(a));
  EXPECT_THAT([&] { Evaluate(b, {{a, 5}}); }, ThrowsInvalid("may not be fed"));
  graph_.PreventFetching(a.node());
  EXPECT_FALSE(graph_.IsFetchable(a));
  EXPECT_THAT([&] { Evaluate(a); }, ThrowsInvalid("not fetchable"));
  EXPECT_THAT(Evaluate(b), IsTensor(Scalar(3.0F)));
}

// GraphTest.testRunnableAfterInvalidShape, GraphTest.testRunnableAfterInvalidShapeWithKernelLabelMap
TEST_F(Graphs, AnOpThatThrowsLeavesNoNode) {
  const Values terms = {Constant({1, 2}), Constant({1, 2, 3})};
  const auto add = [&] { terms[0] + terms[1]; };
  EXPECT_THAT(add, ThrowsInvalid("Incompatible shapes"));
  const KernelLabels labels({{"AddV2", "first"}});
  EXPECT_THAT(add, ThrowsInvalid("Incompatible shapes"));
  EXPECT_EQ(NamesOf(graph_.nodes()), "Const Const_1");
  EXPECT_THAT(terms[0].consumers(), IsEmpty());
  EXPECT_THAT(Evaluate(Constant(1)), IsTensor(Scalar(1)));
}

// DeadlineTest.testDeadlineSetTimesOut, DeadlineTest.testNoDeadlineSet
TEST_F(Graphs, AStepWaitsUntilItsDeadlineIfItHasOne) {
  const FifoQueue queue({int32});
  const Value next = queue.Dequeue()[0];
  EXPECT_THAT([&] { session_.Run(next, {.timeout = std::chrono::milliseconds(20)}); },
              Throws(absl::StatusCode::kDeadlineExceeded, ""));
  std::future<Results> patient = session_.RunAsync({next});
  EXPECT_EQ(patient.wait_for(std::chrono::milliseconds(40)), std::future_status::timeout);
  Evaluate(queue.Enqueue({5}));
  EXPECT_THAT(patient.get()[0], IsTensor(Scalar(5)));
}

// MultithreadedGraphStateTest.testDeviceFunctionStack, MultithreadedGraphStateTest.testColocateWith,
// MultithreadedGraphStateTest.testControlDependencies, MultithreadedGraphStateTest.testNameStack
TEST_F(Graphs, EachThreadHasScopesOfItsOwn) {
  constexpr int kThreads = 3;
  std::barrier all_inside(kThreads);
  const NameScope unseen("main");
  const auto build = [&](int id) {
    EXPECT_TRUE(IsEager());
    const GraphScope in_graph(graph_);
    const std::string device = Cat("/job:worker/replica:", id);
    const Value own = On(device, [&] { return Leaf(Cat("own_", id)); });
    const NameScope name("foo");
    const DeviceScope placed(device);
    const ControlDependencies after({own});
    all_inside.arrive_and_wait();
    const Value first = Leaf();
    const ColocateWith together(own);
    all_inside.arrive_and_wait();
    const Value second = Leaf();
    EXPECT_EQ(NamesOf(Values{first, second}), Cat(name.prefix(), "Const:0 ", name.prefix(), "Const_1:0"));
    EXPECT_EQ(first.node().device(), device);
    EXPECT_EQ(second.node().device(), device);
    EXPECT_EQ(ControlsOf(first), own.node_name());
    EXPECT_THAT(second.node().colocation_groups(), ElementsAre(own.node_name()));
    return name.prefix();
  };
  std::vector<std::future<std::string>> threads(kThreads);
  for (int id = 0; id < kThreads; ++id) threads[id] = std::async(std::launch::async, build, id);
  EXPECT_THAT((std::set{threads[0].get(), threads[1].get(), threads[2].get()}),
              ElementsAre("foo/", "foo_1/", "foo_2/"));
}

TEST_F(Graphs, ThreadsBuildDifferentiateAndRunOneAtOnce) {
  const Value x = Placeholder(float32, {});
  const Function square("square", [](const Value& y) { return y * y; });
  const auto build = [&](float factor) {
    const GraphScope in_graph(graph_);
    for (int round = 0; round < 25; ++round) {
      const Variable weight(factor);
      Evaluate(weight.initializer());
      const Value y = (weight * square(x)).Named("y");
      EXPECT_THAT(Evaluate(Gradients(y, {x})[0], {{x, round}}), IsTensor(Scalar(2 * factor * round)));
    }
  };
  std::vector<std::jthread> threads;
  for (const float factor : {1.0F, 2.0F, 3.0F, 4.0F}) threads.emplace_back(build, factor);
  threads.clear();
  EXPECT_EQ(graph_.variables().size(), 100);
  for (const Node& node : graph_.nodes()) ASSERT_EQ(graph_.node(node.name()), node);
}

std::vector<int> Numbers(const std::vector<std::any>& items) {
  std::vector<int> numbers(items.size());
  std::ranges::transform(items, numbers.begin(), [](const std::any& item) { return std::any_cast<int>(item); });
  return numbers;
}

// CollectionTest.test_get_collections, CollectionTest.test_default_graph,
// CollectionTest.test_add_to_collections_from_string
TEST_F(Graphs, CollectionsKeepTheirItemsInOrder) {
  EXPECT_THAT(graph_.CollectionKeys(), IsEmpty());
  graph_.AddToCollection("key", 12);
  graph_.AddToCollection("other", std::string("foo"));
  graph_.AddToCollection("key", 34);
  EXPECT_THAT(Numbers(graph_.Collection("key")), ElementsAre(12, 34));
  EXPECT_THAT(graph_.Collection("nothing"), IsEmpty());
  EXPECT_THAT(graph_.CollectionKeys(), ElementsAre("key", "other"));
}

// CollectionTest.test_add_to_collection
TEST_F(Graphs, ACollectionIsFilteredByNameCopiedOrChangedInPlace) {
  for (const std::any& item : {std::any(27), std::any(Leaf("prefix/foo")), std::any(Leaf("junk/foo").node())})
    graph_.AddToCollection("mixed", item);
  EXPECT_EQ(graph_.Collection("mixed").size(), 3);
  for (const char* scope : {"prefix", ".*x"}) {
    const std::vector<std::any> found = graph_.Collection("mixed", scope);
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(std::any_cast<Value>(found[0]).name(), "prefix/foo:0");
  }
  EXPECT_THAT(graph_.Collection("mixed", "foo"), IsEmpty());
  EXPECT_THAT([&] { graph_.Collection("mixed", "("); }, ThrowsInvalid("not a regular expression"));

  std::vector<std::any>& live = graph_.MutableCollection("numbers");
  live.emplace_back(1);
  const std::vector<std::any> snapshot = graph_.Collection("numbers");
  graph_.AddToCollection("numbers", 2);
  EXPECT_THAT(Numbers(snapshot), ElementsAre(1));
  EXPECT_THAT(Numbers(live), ElementsAre(1, 2));
  EXPECT_EQ(&graph_.MutableCollection("numbers"), &live);
}

// AttrScopeTest.testNoLabel, AttrScopeTest.testLabelMap
TEST_F(Graphs, AnAttrScopeSetsOverridesAndHides) {
  const auto notes = [] {
    const Attrs attrs = Op("NoOp", {}).node().attrs();
    const auto note = [&](const char* name) {
      return attrs.Find(name) != nullptr ? attrs.Get<std::string>(name) : "-";
    };
    return note("_A") + " " + note("_B");
  };
  EXPECT_EQ(notes(), "- -");
  {
    const AttrScope outer({{"_A", "foo"}});
    EXPECT_EQ(notes(), "foo -");
    {
      const AttrScope middle({{"_A", std::nullopt}, {"_B", "bar"}});
      {
        const AttrScope inner({{"_A", "baz"}});
        EXPECT_EQ(notes(), "baz bar");
      }
      EXPECT_EQ(notes(), "- bar");
    }
    EXPECT_EQ(notes(), "foo -");
  }
  EXPECT_EQ(notes(), "- -");
  EXPECT_THAT([] { AttrScope({{"T", int32}}); }, ThrowsInvalid("must start with '_'"));
}

// KernelLabelTest.testNoLabel, KernelLabelTest.testLabelMap
TEST_P(AnyMode, TheInnermostLabelChoosesTheKernel) {
  const auto run = [&] { return Evaluate(Op("TestLabel", {})).item<std::string>(); };
  const auto run_with = [&](const char* label) {
    const KernelLabels inner({{"TestLabel", label}});
    return run();
  };
  EXPECT_EQ(run(), "default");
  {
    const KernelLabels outer({{"TestLabel", "first"}});
    EXPECT_EQ(run_with("second"), "second");
    EXPECT_EQ(run_with(""), "default");
    EXPECT_THAT([&] { run_with("third"); }, ThrowsNotFound("no kernel with the label 'third'"));
    EXPECT_EQ(run(), "first");
  }
  EXPECT_EQ(run(), "default");
}

// RegistrationTest.testRegisterGradients, RegistrationTest.testOverrideGradients,
// RegistrationTest.testNonExistentOverride
TEST_P(AnyMode, AGradientComesFromTheRuleThatWasInForceAtTheOp) {
  GradientRules::Global().Add("TestCopy", [](const Call&, const Value& dy) { return dy * 2; });
  GradientRules::Global().Add("TestOverride", [](const Call&, const Value& dy) { return dy * 3; });
  GradientTape tape;
  const Value x = Leaf();
  tape.Watch(x);
  const auto copy_with = [&](const char* rule) {
    const GradientOverride scope({{"TestCopy", rule}});
    return Op("TestCopy", {x});
  };
  const auto slope = [&](const Value& y) { return Evaluate(tape.Gradients(y, {x})[0]).item<float>(); };
  EXPECT_EQ(slope(copy_with("TestOverride")), 3);
  EXPECT_EQ(slope(Op("TestCopy", {x})), 2);
  EXPECT_THAT([&] { slope(copy_with("unknown_override")); }, ThrowsNotFound("unknown_override"));
}

// StatisticsTest.testRegisteredNode, StatisticsTest.testUnregisteredNode, StatisticsTest.testAccumulateStatistics
TEST_F(Graphs, StatisticsAddUpOverTheNodesThatHaveThem) {
  RegisterStatistic("TestLabel", "flops", [](const Node&) { return 20; });
  EXPECT_EQ(StatisticOf(graph_, "flops"), 0);
  const Node registered = Op("TestLabel", {}).node();
  EXPECT_EQ(StatisticOf(registered, "flops"), 20);
  EXPECT_EQ(StatisticOf(registered, "missing_stat"), std::nullopt);
  EXPECT_EQ(StatisticOf(Leaf().node(), "flops"), std::nullopt);

  const Value product = MatMul(Placeholder(float32, {5, 2}), Placeholder(float32, {5, 3}), {.transpose_a = true});
  EXPECT_EQ(StatisticOf(product.node(), "flops"), 60);
  for (const Value& each : {Tanh(product), product + 1, product / 2}) EXPECT_EQ(StatisticOf(each.node(), "flops"), 6);
  EXPECT_EQ(StatisticOf(Sum(product, 0).node(), "flops"), 6);
  EXPECT_EQ(StatisticOf(MatMul(product, Placeholder(float32)).node(), "flops"), std::nullopt);
  EXPECT_EQ(StatisticOf(graph_, "flops"), 20 + 60 + 3 * 6 + 6);
}

}  // namespace
}  // namespace graphmill::test
