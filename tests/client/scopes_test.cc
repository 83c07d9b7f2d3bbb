// What scopes do to new nodes: names, devices, colocation and control inputs.

#include <memory>

#include "tests/client/inspection.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

using Naming = InGraph;
using Placing = InGraph;
using Waiting = InGraph;
using AnyScope = InBothModes;
GM_IN_BOTH_MODES(AnyScope);

// What `look` gives within one scope for each of `arguments`, the first outermost.
template <class Kind, class Look, class Outermost, class... Others>
auto Within(const Look& look, const Outermost& outermost, const Others&... others) {
  const Kind scope(outermost);
  if constexpr (sizeof...(others) == 0) {
    return look();
  } else {
    return Within<Kind>(look, others...);
  }
}

template <class... Names>
std::string PrefixWithin(const Names&... names) {
  return Within<NameScope>([] { return CurrentNameScope(); }, names...);
}

// NameStackTest.testBasics
TEST_F(Naming, ATakenNameGetsASuffixWithinItsScope) {
  const auto take = [&](const char* name) {
    const std::string foretold = graph_.UniqueName(name, /*mark_as_used=*/false);
    EXPECT_EQ(graph_.UniqueName(name), foretold);
    return foretold;
  };
  const auto two_foos = [&] { return std::vector{take("foo"), take("foo")}; };
  EXPECT_THAT((std::vector{take("foo"), take("foo"), take("foo"), take("foo_1"), take("foo_1"), take("foo_1_2")}),
              ElementsAre("foo", "foo_1", "foo_2", "foo_1_1", "foo_1_2", "foo_1_2_1"));
  {
    const NameScope bar("bar");
    EXPECT_THAT(two_foos(), ElementsAre("bar/foo", "bar/foo_1"));
    EXPECT_THAT(Within<NameScope>(two_foos, ""), ElementsAre("foo_3", "foo_4"));
    EXPECT_THAT(Within<NameScope>(two_foos, "baz"), ElementsAre("bar/baz/foo", "bar/baz/foo_1"));
    EXPECT_THAT(Within<NameScope>(two_foos, "baz"), ElementsAre("bar/baz_1/foo", "bar/baz_1/foo_1"));
  }
  EXPECT_EQ(PrefixWithin("bar", "baz"), "bar_1/baz");
  EXPECT_EQ(take("foo"), "foo_5");
  EXPECT_EQ(take("bar"), "bar_2");
}

// NameStackTest.testOutOfOrderUniqueName, NameStackTest.testUniqueNameCaseInsensitivity
TEST_F(Naming, SuffixesSkipWhatIsTakenInAnyCase) {
  EXPECT_EQ(NamesOf(Values{Leaf("foo_2"), Leaf("foo"), Leaf("Foo"), Leaf("foo")}), "foo_2:0 foo:0 Foo_1:0 foo_3:0");
  EXPECT_EQ(PrefixWithin("bar"), "bar");
  EXPECT_EQ(PrefixWithin("Bar"), "Bar_1");
}

// NameStackTest.testBackslashAndDashRegex, NameStackTest.testInvalidNameRaisesError, NameScopeTest.testTwoGraphs
TEST_F(Naming, AScopeMustMakeValidNames) {
  EXPECT_EQ(PrefixWithin("a-b\\c", "foo", "a-b\\c"), "a-b\\c/foo/a-b\\c");
  EXPECT_EQ(PrefixWithin("foo/", "_bar"), "foo/_bar");
  const Graph inner;
  for (const char* name : {"foo:0", "_bar", "_"}) {
    EXPECT_THAT([&] { PrefixWithin(name); }, ThrowsInvalid(Cat("'", name, "' is not a valid name")));
  }
  EXPECT_EQ(CurrentNameScope(), "");
}

// NameStackTest.testNameAndVariableScope
TEST_F(Naming, AVariableIsAScopeForItsNodes) {
  EXPECT_EQ(PrefixWithin("l0", "l1", "l1"), "l0/l1/l1");
  const NameScope again("l0/l1/");
  const Variable weights(1.0F, {.name = "l1"});
  EXPECT_EQ(weights.name(), "l0/l1/l1_1");
  EXPECT_EQ(weights.handle().node_name(), weights.name());
  EXPECT_EQ(weights.initializer().name(), "l0/l1/l1_1/Assign");
}

// NameTest.testGenerateName
TEST_F(Naming, ANodeIsNamedAfterItsOpUnlessToldOtherwise) {
  const Value pair = Constant({1, 2});
  EXPECT_EQ(NamesOf(Unstack(pair)), "Unpack:0 Unpack:1");
  EXPECT_EQ(NamesOf(Values{pair, Leaf(), Leaf("my_op")}), "Const:0 Const_1:0 my_op:0");
}

// NameTest.testNameScope
TEST_F(Naming, ANameThatEndsInASlashIsTakenAsItIs) {
  {
    const NameScope bar("bar");
    EXPECT_EQ(NamesOf(Values{Leaf(), Leaf()}), "bar/Const:0 bar/Const_1:0");
    const auto leaf_name = [] { return Leaf().node_name(); };
    EXPECT_EQ(Within<NameScope>(leaf_name, "quux"), "bar/quux/Const");
    EXPECT_EQ(Within<NameScope>(leaf_name, "quux", bar.prefix()), "bar/Const_2");
    EXPECT_EQ(Leaf(bar.prefix()).node_name(), "bar");
    EXPECT_EQ(Leaf("trailing/").node_name(), "trailing");
    EXPECT_THAT([] { Leaf("trailing/"); }, ThrowsInvalid("is named 'trailing' already"));
  }
  EXPECT_EQ(PrefixWithin("bar"), "bar_1");
  EXPECT_EQ(PrefixWithin("bar/"), "bar");
}

// OpScopeTest.testNames, OpScopeTest.testEmptyScopeName, NameStackTest.testEmptyScopeEdgeCases
TEST_P(AnyScope, PrefixesNestRestartAndClear) {
  EXPECT_EQ(NameScope("").prefix(), "");
  {
    const NameScope foo("foo");
    EXPECT_EQ(foo.prefix(), "foo/");
    EXPECT_EQ(NameScope("foo2").prefix(), "foo/foo2/");
    EXPECT_EQ(NameScope("").prefix(), "");
    EXPECT_EQ(PrefixWithin("", "foo3"), "foo3");
    for (const char* whole : {"foo/", "foo5//", "/", "//"}) EXPECT_EQ(NameScope(whole).prefix(), whole);
    EXPECT_EQ(PrefixWithin("foo5//", "foo6"), "foo5//foo6");
    EXPECT_EQ(NameScope("a//b/c").prefix(), "foo/a//b/c/");
  }
  EXPECT_EQ(NameScope("a//b/c").prefix(), "a//b/c/");
}

// OpScopeTest.testGetCurrentNameScope, OpScopeTest.testNameScopeV2IsReEntrant, NameScopeTest.testGetNameScope
TEST_P(AnyScope, TheCurrentNameFollowsTheScopesThatLive) {
  {
    const NameScope foo("foo");
    EXPECT_EQ(PrefixWithin("foo"), "foo/foo");
    EXPECT_EQ(PrefixWithin("bar", "foo"), "foo/bar/foo");
    EXPECT_EQ(CurrentNameScope(), "foo");
  }
  EXPECT_EQ(CurrentNameScope(), "");
  EXPECT_EQ(PrefixWithin("bar"), "bar");
}

std::string NewDevice() { return Leaf().node().device(); }

template <class... Devices>
std::string DeviceWithin(const Devices&... devices) {
  return Within<DeviceScope>(NewDevice, devices...);
}

// DeviceTest.testNoDevice, DeviceTest.testDevicePartialString, DeviceTest.testDeviceFull, DeviceTest.testNesting,
// DeviceTest.testNestingString, DeviceTest.testNestingOverrideGpuCpu
TEST_F(Placing, AnInnerDeviceWinsUntilItEnds) {
  EXPECT_EQ(NewDevice(), "");
  EXPECT_EQ(DeviceWithin("/job:worker/replica:2/task:0/device:CPU:3"), "/job:worker/replica:2/task:0/device:CPU:3");
  EXPECT_EQ(DeviceWithin("/job:worker/device:CPU:1", "/job:worker/device:GPU:2"), "/job:worker/device:GPU:2");
  const DeviceScope outer("/job:worker/replica:2");
  EXPECT_EQ(DeviceWithin("/job:worker/replica:3/task:0"), "/job:worker/replica:3/task:0");
  EXPECT_EQ(NewDevice(), "/job:worker/replica:2");
  EXPECT_THAT([] { DeviceWithin("/job"); }, ThrowsInvalid("/job"));
}

// DeviceTest.testNestingWithDeviceStrings, DeviceTest.testNestingWithMergeDeviceFunction,
// DeviceTest.testNestingWithDeviceStringWildcard
TEST_F(Placing, OuterDevicesFillInWhatInnerOnesLeaveOpen) {
  EXPECT_EQ(DeviceWithin("/device:GPU:7", "/device:GPU:*"), "/device:GPU:7");
  EXPECT_EQ(DeviceWithin("/device:CPU:*"), "/device:CPU:*");
  EXPECT_EQ(DeviceWithin("/device:CPU:*", "/device:CPU:5"), "/device:CPU:5");
  const DeviceScope gpu("/device:GPU:0");
  EXPECT_EQ(DeviceWithin("/job:worker"), "/job:worker/device:GPU:0");
  EXPECT_EQ(DeviceWithin("/job:worker", "/device:CPU:0"), "/job:worker/device:CPU:0");
  EXPECT_EQ(DeviceWithin("/job:worker", "/device:CPU:0", "/job:ps"), "/job:ps/device:CPU:0");
  EXPECT_EQ(DeviceWithin("/job:worker", "/device:CPU:0", "/job:ps", ""), "/job:ps/device:CPU:0");
  const DeviceFunction next_task = [](const Node& node) { return node.device() + "/task:1"; };
  EXPECT_EQ(DeviceWithin(next_task, "/job:ps"), "/job:ps/task:1/device:GPU:0");
}

// DeviceTest.testNoneClearsDefault, DeviceTest.testNoneIgnoresOuterDeviceFunction, DeviceTest.testOverwritingBehavior
TEST_F(Placing, AFunctionHasTheLastWordUnlessNullHidesIt) {
  EXPECT_EQ(DeviceWithin("/job:worker", nullptr), "");
  const DeviceScope overwriting([](const Node& node) {
    EXPECT_THAT(node.control_outputs(), testing::IsEmpty());
    return "/job:overwrite";
  });
  EXPECT_EQ(DeviceWithin("/job:ps"), "/job:overwrite");
  EXPECT_EQ(DeviceWithin(nullptr), "");
  EXPECT_EQ(DeviceWithin(nullptr, "/job:ps"), "/job:ps");
  EXPECT_EQ(NewDevice(), "/job:overwrite");
}

// DeviceStackTest.testBasicDeviceAssignmentMetadata
TEST_F(Placing, DevicesAreKeptInOneSpelling) {
  EXPECT_EQ(DeviceWithin("/cpu"), "/device:CPU:*");
  EXPECT_EQ(DeviceWithin("/cpu", "/cpu:0"), "/device:CPU:0");
  EXPECT_EQ(DeviceWithin(DeviceFunction([](const Node&) { return "/cpu"; })), "/device:CPU:*");
}

// DeviceTest.testNestingErrorGraph, DeviceTest.testNestingErrorEager, DeviceTest.testEagerBackingDevice
TEST_P(AnyScope, ScopesMayEndOutOfOrder) {
  auto outer = std::make_unique<DeviceScope>("/device:GPU:8");
  auto inner = std::make_unique<DeviceScope>("/device:CPU:0");
  outer.reset();
  const Value inside = Leaf();
  inner.reset();
  EXPECT_THAT(Evaluate(inside), IsTensor(Scalar(1.0F)));
  if (eager()) return;
  EXPECT_EQ(inside.node().device(), "/device:CPU:0");
  EXPECT_EQ(NewDevice(), "");
}

TEST_F(Placing, StateIsDealtOverThePsTasksInTurn) {
  const DeviceScope spread(SpreadOverPs(2, "/job:worker/task:3"));
  const auto device_of = [](const Value& value) { return value.node().device(); };
  const Variable first(1.0F);
  EXPECT_EQ(device_of(first.handle()), "/job:ps/task:0");
  EXPECT_EQ(device_of(On("/task:7", [] { return Variable(1.0F).handle(); })), "/job:ps/task:7");
  EXPECT_EQ(device_of(On("/job:chief", [] { return Variable(1.0F).handle(); })), "/job:chief");
  EXPECT_EQ(device_of(FifoQueue({int32}).handle()), "/job:ps/task:1");
  EXPECT_EQ(device_of(Variable(first * 2).initializer()), "/job:ps/task:0");
  EXPECT_EQ(device_of(first.AssignAdd(1)), "/job:ps/task:0");
  EXPECT_EQ(device_of(first + 1), "/job:worker/task:3");
  EXPECT_THAT([] { SpreadOverPs(0); }, ThrowsInvalid("at least one ps task"));
}

std::vector<std::string> GroupsOf(const Value& value) { return value.node().colocation_groups(); }

template <class... Others>
Value LeafWith(const Others&... others) {
  return Within<ColocateWith>([] { return Leaf(); }, others...);
}

// ColocationGroupTest.testBasic, ColocationGroupTest.testNestedColocateWith,
// ColocationGroupTest.testMultiColocationGroups, ColocationGroupTest.testColocateVariables
TEST_F(Placing, ColocatedNodesJoinTheGroupsOfTheirLeaders) {
  const Value a = Leaf("a");
  const Value b = Leaf("b");
  const Value follower = LeafWith(a);
  EXPECT_THAT(GroupsOf(a), ElementsAre("a"));
  EXPECT_THAT(GroupsOf(follower), ElementsAre("a"));
  EXPECT_THAT(GroupsOf(LeafWith(a, follower)), ElementsAre("a"));
  EXPECT_THAT(GroupsOf(LeafWith(a, b)), ElementsAre("a", "b"));
  EXPECT_THAT(GroupsOf(Leaf("c")), ElementsAre("c"));
  const ColocateWith together(Variable(2.0F, {.name = "v"}).handle());
  EXPECT_THAT(GroupsOf(Variable(3.0F).handle()), ElementsAre("v"));
}

// ColocationGroupTest.testColocationIgnoreStack, ColocationGroupTest.testColocateWithReset,
// ColocationGroupTest.testColocateWithInitialNoneThenNested
TEST_F(Placing, OuterColocationCanBeSetAside) {
  const Value b = Leaf("b");
  const ColocateWith outer(Leaf("a"));
  const Value free = LeafWith(nullptr).Named("free");
  EXPECT_THAT(GroupsOf(free), ElementsAre("free"));
  EXPECT_THAT(GroupsOf(LeafWith(nullptr, free)), ElementsAre("free"));
  EXPECT_THAT(GroupsOf(Leaf()), ElementsAre("a"));
  const ColocateWith only(b, /*alone=*/true);
  EXPECT_THAT(GroupsOf(Leaf()), ElementsAre("b"));
}

// ColocationGroupTest.testColocationDeviceInteraction, ColocationGroupTest.testColocationCanonicalization,
// ColocationGroupTest.testLocationOverrides
TEST_F(Placing, ColocationOutranksDeviceScopes) {
  const Value a = On([](const Node&) { return "/gpu:0"; }, [] { return Leaf("a"); });
  const DeviceScope cpu("/cpu:0");
  for (const char* device : {"/cpu:0", "/device:GPU:0"}) {
    const Value inside_out = On(device, [&] { return LeafWith(a); });
    EXPECT_EQ(inside_out.node().device(), "/device:GPU:0");
    EXPECT_THAT(GroupsOf(inside_out), ElementsAre("a"));
    const ColocateWith together(a);
    EXPECT_EQ(DeviceWithin(device), "/device:GPU:0");
  }
  EXPECT_EQ(NewDevice(), "/device:CPU:0");
}

// ColocationGroupTest.testColocateResourceVariablesInFunction, ColocationGroupTest.testColocateWithVariableInFunction
TEST_F(Placing, AFunctionCanColocateWithAnOuterVariable) {
  const Variable variable = On("/device:CPU:0", [] { return Variable(1.0F); });
  const Function beside("beside", [&] {
    Value leaf = LeafWith(variable.handle());
    EXPECT_EQ(leaf.node().device(), "/device:CPU:0");
    return leaf;
  });
  beside().Named("output");
  const Graph copy;
  copy.Import(graph_.Export());
  EXPECT_THAT(Session(copy).Run(copy.value("output")), IsTensor(Scalar(1.0F)));
}

std::string NewControls() { return ControlsOf(Leaf()); }

template <class... Lists>
std::string ControlsWithin(const Lists&... lists) {
  return Within<ControlDependencies>(NewControls, lists...);
}

// ControlDependenciesTest.testBasic, ControlDependenciesTest.testNoControlDependencyWithDataDependency,
// ControlDependenciesTest.testMonitoringAttributeAddedWhenUsingManualControlDep
TEST_F(Waiting, ANodeThatWaitsThroughAnInputGetsNoEdge) {
  const Value a = Leaf("a");
  const Value before = Leaf();
  const ControlDependencies after({a});
  const Value inside = Leaf();
  EXPECT_EQ(ControlsOf(inside), "a");
  EXPECT_EQ(ControlsOf(Identity(before)), "a");
  EXPECT_EQ(ControlsOf(Identity(inside)), "");
  EXPECT_EQ(ControlsOf(Identity(a)), "");
}

// ControlDependenciesTest.testEager
TEST_P(AnyScope, WhatIsWaitedForRunsOnceAndFirst) {
  const Variable calls(0);
  const Values awaited = {Leaf("a"), calls.AssignAdd(1).Named("b")};
  const Value seen = Within<ControlDependencies>([&] { return calls.Read(); }, awaited);
  EXPECT_THAT(Evaluate(seen), IsTensor(Scalar(1)));
  if (!eager()) {
    EXPECT_EQ(ControlsOf(seen), "a b");
  }
}

// ControlDependenciesTest.testBasicWithConversion, ControlDependenciesTest.testRepeatedDependency
TEST_F(Waiting, ANodeAndAnyOfItsOutputsAreOneThingToWaitFor) {
  const Values halves = Unstack(Constant({1, 2}));
  for (const Values& awaited : {Values{halves[0]}, Values{halves[1]}, Values{halves[0].node()}, halves})
    EXPECT_EQ(ControlsWithin(awaited), "Unpack");
}

// ControlDependenciesTest.testNested, ControlDependenciesTest.testClear
TEST_F(Waiting, ScopesAddUpUntilNullClearsThem) {
  const Values a = {Leaf("a")};
  const Values b = {Leaf("b")};
  const Values c = {Leaf("c")};
  const Values d = {Leaf("d")};
  EXPECT_EQ(ControlsWithin(Values{a[0], b[0], c[0], d[0]}), "a b c d");
  const ControlDependencies outer(a);
  EXPECT_EQ(ControlsWithin(b, c, d), "a b c d");
  EXPECT_EQ(ControlsWithin(b, nullptr, c, d), "c d");
  EXPECT_EQ(ControlsWithin(b, nullptr, c), "c");
  EXPECT_EQ(ControlsWithin(b, nullptr), "");
  EXPECT_EQ(ControlsWithin(b), "a b");
  EXPECT_EQ(NewControls(), "a");
}

// ControlDependenciesTest.testComplex
TEST_F(Waiting, EachNestedScopeIsPrunedOnItsOwn) {
  const Values a = {Leaf("a1"), Leaf("a2"), Leaf("a3"), Leaf("a4")};
  std::vector<std::unique_ptr<ControlDependencies>> scopes;
  Values b;
  Value e;
  std::vector<std::vector<std::string>> controls;
  for (const Value& awaited : a) {
    scopes.push_back(std::make_unique<ControlDependencies>(Values{awaited}));
    b.push_back(a[2] * a[3]);
    const Value c = a[0] * b[0];
    e = e.defined() ? e * e : Leaf();
    controls.push_back({ControlsOf(b.back()), ControlsOf(c), ControlsOf(b.back() * c), ControlsOf(e)});
  }
  EXPECT_THAT(controls,
              ElementsAre(ElementsAre("a1", "", "", "a1"), ElementsAre("a1 a2", "a2", "", "a2"),
                          ElementsAre("a1 a2", "a2 a3", "", "a3"), ElementsAre("a1 a2", "a2 a3 a4", "", "a4")));
}

// OpScopeTest.testTensor, OpScopeTest.testVariable
TEST_F(Waiting, AScopeRefusesValuesOfAnotherGraph) {
  const Values foreign = {Leaf(), Variable(1.0F).handle()};
  const Graph other;
  for (const Value& value : foreign) {
    EXPECT_THAT([&] { ControlsWithin(Values{Leaf(), value}); }, ThrowsInvalid("must be from the same graph"));
    EXPECT_THAT([&] { LeafWith(value); }, ThrowsInvalid("must be from the same graph"));
  }
}

// InitScopeTest.testClearsControlDependencies
TEST_F(Waiting, AnInitScopeWaitsForNothingOutsideIt) {
  const Values c = {Leaf("c")};
  const Values d = {Leaf("d")};
  const ControlDependencies outer({Leaf("a"), Leaf("b")});
  {
    const InitScope init;
    EXPECT_EQ(ControlsWithin(c, d), "c d");
    EXPECT_EQ(ControlsWithin(c), "c");
    EXPECT_EQ(NewControls(), "");
  }
  EXPECT_EQ(NewControls(), "a b");
}

// InitScopeTest.testPreservesDevices
TEST_F(Placing, AnInitScopeKeepsTheNearestDevice) {
  const auto lifted = [] {
    const InitScope init;
    return NewDevice();
  };
  const DeviceScope cpu("CPU:0");
  Function("body", [&] {
    EXPECT_EQ(On("GPU:0", lifted), "/device:GPU:0");
    EXPECT_EQ(DeviceWithin("GPU:0"), "/device:GPU:0");
    EXPECT_EQ(NewDevice(), "");
    EXPECT_EQ(lifted(), "/device:CPU:0");
  })();
  EXPECT_EQ(NewDevice(), "/device:CPU:0");
}

// InitScopeTest.testPreservesNameScopeInGraphConstruction, InitScopeTest.testPreservesNameScopeInEagerExecution
TEST_P(AnyScope, AnInitScopeKeepsTheName) {
  const auto look = [] {
    const NameScope inner("inner");
    const InitScope init;
    EXPECT_EQ(CurrentNameScope(), "inner");
  };
  look();
  Function("look", look)();
  EXPECT_EQ(CurrentNameScope(), "");
}

}  // namespace
}  // namespace graphmill::test
