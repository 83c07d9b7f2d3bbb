// Updates of variables. The comment above a test names its counterpart in TensorFlow's own suite.

#include <future>

#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

const Shape kLarge = {1024, 1024};

using Assignments = InBothModes;
GM_IN_BOTH_MODES(Assignments);

// testBasic
TEST_P(Assignments, ChangeTheVariableAndGiveItsNewValue) {
  for (const DType dtype : {float32, float64, int32, int64}) {
    const Value y = Cast(Reshape(Range(20), {4, 5}), dtype);
    for (const int start : {0, 7}) {
      const std::pair<Value (Variable::*)(const Operand&) const, Value> cases[] = {
          {&Variable::Assign, y}, {&Variable::AssignAdd, start + y}, {&Variable::AssignSub, start - y}};
      for (const auto& [update, expected] : cases) {
        const Variable variable(ZerosLike(y) + start);
        EXPECT_THAT(Evaluate((variable.*update)(y)), IsTensor(Evaluate(expected)));
        EXPECT_THAT(Evaluate(variable.Read()), IsTensor(Evaluate(expected)));
      }
    }
  }
}

// testAssignNonStrictShapeChecking
TEST_P(Assignments, ChangeTheShapeOnlyIfItIsNotValidated) {
  const Variable loose({1}, {.validate_shape = false});
  for (const Value& data : {Fill(kLarge, 0), Fill({10, 10}, 1)}) {
    Evaluate(loose.Assign(data));
    EXPECT_THAT(Evaluate(loose.Read()), IsTensor(Evaluate(data)));
  }
  const Variable strict(Constant({1}));
  EXPECT_THAT([&] { strict.Assign({1, 2}); }, ThrowsInvalid("has shape [1], but the value has shape [2]"));
}

class AssignmentsInAGraph : public InGraph {
 protected:
  // Runs update(1) to update(20), each in a step and a thread of its own, on a variable of zeros.
  Tensor AfterUpdatesAtOnce(const std::function<Value(const Variable&, float)>& update) {
    const Variable variable(Zeros(kLarge));
    Values updates;
    for (int i = 1; i <= 20; ++i) updates.push_back(update(variable, static_cast<float>(i)).node());
    Evaluate(variable.initializer());
    std::vector<std::future<Tensor>> steps;
    for (const Value& one : updates) steps.push_back(std::async(std::launch::async, [&] { return Evaluate(one); }));
    for (std::future<Tensor>& step : steps) step.get();
    return Evaluate(variable.Read());
  }
};

// testInitRequiredAssignAdd
// testInitRequiredAssignSub
TEST_F(AssignmentsInAGraph, ThatAddOrSubtractNeedAnInitialValue) {
  const Value change = Fill(kLarge, 0);
  const Variable variable(Fill(kLarge, 1));
  for (const Value& update : {variable.AssignAdd(change), variable.AssignSub(change)})
    EXPECT_THAT([&] { Evaluate(update); }, Throws(absl::StatusCode::kNotFound, "use uninitialized"));

  const Value reference = Op("VariableV2", {}, {{"dtype", int32}, {"shape", kLarge}}).Named("reference");
  for (const Value& update : {Op("AssignAdd", {reference, change}), Op("AssignSub", {reference, change})})
    EXPECT_THAT([&] { Evaluate(update); }, Throws(absl::StatusCode::kFailedPrecondition, "use uninitialized"));
}

// testParallelUpdateWithLocking
TEST_F(AssignmentsInAGraph, AtOnceAreNeverLost) {
  const Tensor sums = AfterUpdatesAtOnce([](const Variable& v, float) { return v.AssignAdd(Ones(kLarge)); });
  EXPECT_THAT(sums, IsTensor(Evaluate(Fill(kLarge, 20.0F))));
}

// testParallelAssignWithLocking
TEST_F(AssignmentsInAGraph, AtOnceAreNeverMixed) {
  const Tensor last = AfterUpdatesAtOnce([](const Variable& v, float i) { return v.Assign(Ones(kLarge) * i); });
  const float winner = last.data<float>()[0];
  EXPECT_GT(winner, 0);
  EXPECT_LE(winner, 20);
  EXPECT_THAT(last, IsTensor(Evaluate(Fill(kLarge, winner))));
}

}  // namespace
}  // namespace graphmill::test
