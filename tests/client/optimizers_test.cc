#include "client/ops.h"
#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

using Optimizers = InBothModes;
GM_IN_BOTH_MODES(Optimizers);

std::vector<std::unique_ptr<Optimizer>> EachKind() {
  std::vector<std::unique_ptr<Optimizer>> all;
  all.push_back(std::make_unique<SGD>(0.5));
  all.push_back(std::make_unique<Momentum>(0.5, MomentumOptions{.momentum = 0.5}));
  all.push_back(std::make_unique<Adagrad>(0.5, AdagradOptions{.initial_accumulator = 12}));
  all.push_back(std::make_unique<Adam>(0.5));
  return all;
}

TEST_P(Optimizers, RememberOneStepInTheNext) {
  const double expected[] = {-1, -1.5, 0.75 - 1 / std::sqrt(20.0), 0};
  const auto optimizers = EachKind();
  for (size_t i = 0; i < optimizers.size(); ++i) {
    const Variable w(1.0);
    for (int step = 0; step < 2; ++step) Evaluate(optimizers[i]->Apply(Values{Constant(2.0)}, {w}));
    EXPECT_THAT(Evaluate(w.Read()), IsTensor(Scalar(expected[i]), 1e-6)) << i;
  }
}

TEST_P(Optimizers, TreatRepeatedRowsAsTheirSum) {
  for (const auto& optimizer : EachKind()) {
    const Variable sparse(Ones({3, 2}));
    const Variable dense(Ones({3, 2}));
    const IndexedSlices rows{Constant({{1, 2}, {3, 4}, {5, 6}}, float32), Constant({2, 0, 2}), Constant({3, 2})};
    Evaluate(optimizer->Apply({rows, rows.ToValue()}, {sparse, dense}));
    EXPECT_THAT(Evaluate(sparse.Read()), IsTensor(Evaluate(dense.Read()), 1e-6));
  }
}

TEST_P(Optimizers, MinimizeUsesTheOldValuesAndSkipsUnusedVariables) {
  const Variable a(2.0F);
  const Variable b(3.0F);
  const Variable unused(4.0F);
  SGD sgd(1);
  sgd.set_rate(Constant(0.5));
  Evaluate(sgd.Minimize([&] { return a * b; }, {a, b, unused}));
  EXPECT_THAT(Evaluate(Stack({a, b, unused})), IsTensor(Vector({0.5F, 2.0F, 4.0F})));
  EXPECT_THAT([&] { sgd.Minimize([&] { return a * b; }, {unused}); }, ThrowsInvalid("None of the 1 variables"));
  EXPECT_THAT([&] { sgd.Apply(Values{}, {a}); }, ThrowsInvalid("0 gradients for 1 variables"));
  EXPECT_THAT([] { Adagrad(1, {.initial_accumulator = 0}); }, ThrowsInvalid("must be positive"));
}

TEST_F(InGraph, OptimizerSlotsLiveWithTheirVariables) {
  const DeviceScope devices(SpreadOverPs(2));
  const Variable w(Zeros({2}), {.name = "w"});
  Adam adam;
  adam.Apply(Values{Ones({2})}, {w});
  ASSERT_EQ(adam.slots().size(), 3);
  EXPECT_EQ(adam.slots()[0].name(), "w/mean");
  for (const Variable& slot : adam.slots()) {
    EXPECT_EQ(slot.handle().node().colocation_groups(), std::vector<std::string>{"w"});
    EXPECT_EQ(slot.handle().node().device(), w.handle().node().device());
    EXPECT_FALSE(slot.trainable());
  }
}

TEST_F(InGraph, OptimizerStepsInsideALoop) {
  const Variable w(0.0F);
  Momentum momentum(1, {.momentum = 1});
  const auto [steps] = While(
      std::tuple{Constant(0)}, [](const Value& i) { return i < 3; },
      [&](const Value& i) {
        momentum.Apply(Values{Constant(1.0F)}, {w});
        return std::tuple{i + 1};
      });
  session_.Run(graph_.initializer());
  Evaluate(steps);
  EXPECT_THAT(Evaluate(w.Read()), IsTensor(Scalar(-6.0F)));
}

}  // namespace
}  // namespace graphmill::test
