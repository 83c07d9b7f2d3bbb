// Loops, branches and functions, and what their gradients do to the graph. gradient_rules_test.cc checks the numbers.

#include "client/internal/graph_data.h"
#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

Value Plus(const Operand& a, const Operand& b) { return Op("AddV2", {a, b}); }
Value Below(const Operand& a, const Operand& b) { return Op("Less", {a, b}); }

using ControlFlow = InBothModes;
GM_IN_BOTH_MODES(ControlFlow);

TEST_P(ControlFlow, ALoopCarriesATupleAndCapturesOuterValues) {
  const Value step = Constant(0.5F);
  const Value limit = Constant(4);
  const auto [count, sum] = While(
      std::tuple{0, 1.0F}, [&](auto i, auto) { return Below(i, limit); },
      [&](auto i, auto total) {
        return std::tuple{Plus(i, 1), Plus(total, step)};
      });
  EXPECT_THAT(EvaluateAll({count, sum}), testing::ElementsAre(IsTensor(Scalar(4)), IsTensor(Scalar(3.0F))));
}

TEST_P(ControlFlow, OnlyTheChosenBranchRuns) {
  const Variable runs(0);
  const auto pick = [&](int index) {
    return Case(
        index, [&] { return runs.AssignAdd(1); }, [&] { return runs.AssignAdd(10); }, [] { return -1; });
  };
  EXPECT_THAT(Evaluate(pick(1)), IsTensor(Scalar(10)));
  EXPECT_THAT(Evaluate(pick(9)), IsTensor(Scalar(-1)));
  Evaluate(Cond(
      false, [&] { runs.Assign(0); }, [&] { runs.AssignAdd(5); }));
  EXPECT_THAT(Evaluate(runs.Read()), IsTensor(Scalar(15)));
}

TEST_P(ControlFlow, EffectsInABodyRunInTheOrderWritten) {
  const Variable digits(0);
  const Function append("append", [&](const Value& digit) { digits.Assign(Plus(Op("Mul", {digits, 10}), digit)); });
  Evaluate(While(
      1, [](auto i) { return Below(i, 4); },
      [&](auto i) {
        append(i);
        Cond(
            Below(i, 2), [&] { append(7); }, [] {});
        digits.AssignAdd(1);
        return Plus(i, 1);
      }));
  EXPECT_THAT(Evaluate(digits.Read()), IsTensor(Scalar(1834)));
}

TEST_P(ControlFlow, ALoopsValuesMayGrowIfItIsToldSo) {
  const auto grow = [](const LoopOptions& options) {
    return While(
        Constant({1}), [](auto v) { return Below(Op("Size", {v}), 3); },
        [](auto v) {
          return Op("ConcatV2", {v, v, 0});
        },
        options);
  };
  EXPECT_THAT(Evaluate(grow({.shapes = {Shape{-1}}})), IsTensor(Vector({1, 1, 1, 1})));
  if (!eager()) {
    EXPECT_THAT([&] { grow({}); }, ThrowsInvalid("enters with shape [1], but has shape [2] after one iteration"));
  }
}

TEST_P(ControlFlow, NamesABodyThatDoesNotFit) {
  const auto always = [](auto) { return true; };
  EXPECT_THAT([&] { While(0, always, [](auto) { return Constant(1.0F); }); },
              ThrowsInvalid("gives float as value 0, but the loop has int32"));
  EXPECT_THAT([&] { While(0, always, [](auto i) {
                      return std::tuple{i, i};
                    }); },
              ThrowsInvalid("gives 2 values, but the loop has 1"));
  EXPECT_THAT(
      [] {
        Cond(
            1, [] {}, [] {});
      },
      ThrowsInvalid("must be a scalar bool, but is int32[]"));
}

using Recording = InGraph;

TEST_F(Recording, AFunctionIsRecordedOnceForEachKindOfArguments) {
  int recordings = 0;
  const Value offset = Constant(1);
  const Function shift("shift", [&](const Value& x) { return ++recordings, Plus(x, offset); });
  const Value in_loop = While(
      0, [](auto i) { return Below(i, 3); }, [&](auto i) { return shift(i); });
  EXPECT_THAT(Evaluate(shift(shift(in_loop))), IsTensor(Scalar(5)));
  EXPECT_EQ(recordings, 1);
  EXPECT_EQ(shift(Constant({1, 2})).shape(), Shape{2});
  EXPECT_EQ(recordings, 2);
}

TEST(Function, KeepsNoGraphAlive) {
  const Function twice("twice", [](const Value& x) { return Plus(x, x); });
  std::weak_ptr<internal::GraphData> watched;
  {
    const Graph graph;
    watched = twice(Constant(1)).data().node->block->graph->weak_from_this();
  }
  EXPECT_TRUE(watched.expired());
}

TEST_F(Recording, AValueLeavesABodyOnlyAsItsResult) {
  Value leaked;
  Cond(
      true, [&] { leaked = Constant(1); }, [] {});
  EXPECT_THAT([&] { Plus(leaked, 1); }, ThrowsInvalid("was made inside a loop, branch or function"));
  EXPECT_THAT([&] { Evaluate(leaked); }, ThrowsInvalid("was made inside a loop, branch or function"));
}

TEST_F(Recording, AShapeThatInferenceCannotVouchForIsCheckedAsTheLoopRuns) {
  const Value next = Placeholder(int32);
  const Value last = While(
      Constant({0}),
      [](auto v) {
        return Below(Op("Sum", {v, 0}), 1);
      },
      [&](auto) { return next; });
  EXPECT_THAT(Evaluate(last, {{next, {5}}}), IsTensor(Vector({5})));
  EXPECT_THAT([&] { Evaluate(last, {{next, {5, 6}}}); }, ThrowsInvalid("not compatible with expected shape [1]"));
}

TEST_F(Recording, AVariableMadeInABodyBelongsToTheGraph) {
  const Function count("count", [] { return Variable(10).AssignAdd(1); });
  const Value counted = count();
  session_.Run(graph_.initializer());
  Evaluate(counted);
  EXPECT_THAT(Evaluate(counted), IsTensor(Scalar(12)));
}

TEST_F(Recording, AnErrorInABodyQuotesItsLine) {
  const Value divisor = Placeholder(int32, {});
  int line = 0;
  const Value result = While(
      1, [](auto i) { return Below(i, 2); },
      [&](auto i) {
        return Cond(
            true,
            [&] {
              return line = __LINE__, Op("FloorDiv", {i, divisor});
            },
            [&] { return i; });
      });
  EXPECT_THAT([&] { Evaluate(result, {{divisor, 0}}); }, ThrowsInvalid(Cat("control_flow_test.cc:", line)));
}

}  // namespace
}  // namespace graphmill::test
