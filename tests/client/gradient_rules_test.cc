#include <set>

#include "kernels/registry.h"
#include "tests/client/gradient_cases.h"
#include "tests/client/modes.h"

namespace graphmill {

void PrintTo(const GradientCase& c, std::ostream* out) { *out << c.name; }

namespace test {
namespace {

std::vector<GradientCase> AllCases() {
  std::vector<GradientCase> all;
  for (const GradientCases cases : GradientCaseLists()) std::ranges::move(cases(), std::back_inserter(all));
  return all;
}

bool IsDifferentiated(const Tensor& input) { return input.dtype() == float64 || input.dtype() == complex128; }

// A case as a real scalar function, or with `order` 2 the derivative of that in one direction.
class Objective {
 public:
  Objective(const GradientCase& c, int order) : case_(c), order_(order) {
    const Tensor y = case_.function(Arguments(Constants(case_.inputs))).tensor();
    weights_ = Sample(y.shape(), 100, y.dtype());
  }

  static Values Constants(const std::vector<Tensor>& inputs) {
    Values values;
    for (const Tensor& input : inputs) values.push_back(Constant(input));
    return values;
  }

  Values Arguments(Values inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (case_.variables && IsDifferentiated(case_.inputs[i]))
        inputs[i] = Variable(inputs[i], {.validate_shape = inputs[i].shape().fully_known()}).handle();
    }
    return inputs;
  }

  const Tensor& weights() const { return weights_; }

  // For each input. It is undefined for those that are not differentiated.
  Values Gradients(const Values& xs) const { return Gradients(xs, order_); }

  // Central differences, of the real and imaginary parts in turn.
  Tensor NumericGradient(size_t input) const {
    constexpr double kStep = 1e-6;
    const Tensor& x = case_.inputs[input];
    const int64_t count = x.size() * (x.dtype() == complex128 ? 2 : 1);
    const auto nudged = [&](int64_t i, double step) {
      std::vector<Tensor> inputs = case_.inputs;
      inputs[input] = Tensor(x.dtype(), x.shape());
      std::copy_n(x.raw(), count * sizeof(double), inputs[input].raw());
      reinterpret_cast<double*>(inputs[input].raw())[i] += step;
      return Of(Arguments(Constants(inputs)), order_).item<double>();
    };
    Tensor gradient(x.dtype(), x.shape());
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<double*>(gradient.raw())[i] = (nudged(i, kStep) - nudged(i, -kStep)) / (2 * kStep);
    return gradient;
  }

 private:
  Value Of(const Values& xs, int order) const {
    if (order == 1) {
      // Not linear in y, so that second derivatives pass through the gradient that each rule is given.
      const Value y = case_.function(xs);
      return Sum(Cast(weights_ * y * (y + 1), float64));
    }
    Value slope = Constant(0.0);
    int seed = 200;
    for (const Value& gradient : Gradients(xs, 1)) {
      const Tensor& input = case_.inputs[seed++ - 200];
      if (gradient.defined()) slope = slope + Sum(Cast(gradient * Sample(input.shape(), seed, input.dtype()), float64));
    }
    return slope;
  }

  Values Gradients(const Values& xs, int order) const {
    GradientTape tape;
    std::vector<Source> sources;
    for (size_t i = 0; i < xs.size(); ++i) {
      if (IsDifferentiated(case_.inputs[i])) tape.Watch(sources.emplace_back(xs[i]).value);
    }
    const Values found = tape.Gradients(Of(xs, order), sources);
    Values gradients(xs.size());
    for (size_t i = 0, next = 0; i < xs.size(); ++i) {
      if (!IsDifferentiated(case_.inputs[i])) continue;
      gradients[i] = found[next].defined() ? found[next] : ZerosLike(case_.inputs[i]);
      ++next;
    }
    return gradients;
  }

  const GradientCase& case_;
  int order_;
  Tensor weights_;
};

// The same function as the body of a loop, where the rules must recall the forward values that they use.
GradientCase InLoop(GradientCase c, const Tensor& like_result) {
  c.function = [function = c.function, zeros = ZerosLike(like_result).tensor()](Values xs) {
    const auto add_half = [&](const Value& i, const Value& sum) {
      for (Value& x : xs) x = x.dtype() == DType::kResource ? x : Identity(x);
      return std::tuple{i + 1, EnsureShape(sum + function(xs) / 2, zeros.shape())};
    };
    return std::get<1>(While(
        std::tuple{0, zeros}, [](const Value& i, const Value&) { return i < 2; }, add_half));
  };
  return c;
}

class GradientRule : public testing::TestWithParam<GradientCase> {
 protected:
  static void Check(int order) {
    constexpr double kTolerance = 2e-5;
    const GradientCase& c = GetParam();
    const Objective objective(c, order);
    const Values on_tape = objective.Gradients(objective.Arguments(Objective::Constants(c.inputs)));
    std::vector<Tensor> expected(c.inputs.size());
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      if (!IsDifferentiated(c.inputs[i])) continue;
      expected[i] = objective.NumericGradient(i);
      EXPECT_THAT(on_tape[i].tensor(), IsTensor(expected[i], kTolerance)) << "on a tape, for input " << i;
    }

    const GradientCase loop = InLoop(c, objective.weights());
    const Objective looped(loop, order);
    std::string graphs;
    for (const std::string known : {"shapes", "ranks", "nothing", "ranks, in a loop"}) {
      SCOPED_TRACE("in a graph that knows " + known);
      const Graph graph;
      Values inputs;
      std::vector<Feed> feeds;
      for (const Tensor& input : c.inputs) {
        inputs.push_back(Placeholder(input.dtype(), known == "shapes"    ? input.shape()
                                                    : known != "nothing" ? Shape::UnknownDims(input.rank())
                                                                         : Shape::UnknownRank()));
        feeds.push_back({inputs.back(), input});
      }
      const Values gradients = (known.ends_with("loop") ? looped : objective).Gradients(objective.Arguments(inputs));
      const Session session(graph);
      session.Run(graph.initializer(), {feeds});
      for (size_t i = 0; i < gradients.size(); ++i) {
        if (!gradients[i].defined()) continue;
        EXPECT_TRUE(gradients[i].shape().CompatibleWith(expected[i].shape())) << gradients[i];
        EXPECT_THAT(session.Run(gradients[i], {feeds}), IsTensor(expected[i], kTolerance)) << "for input " << i;
      }
      graphs += graph.Export({.text = true});
    }
    for (const std::string& rule : c.rules)
      EXPECT_TRUE(graphs.find(Cat("op: \"", rule, "\"")) != std::string::npos) << "no " << rule;
  }
};

TEST_P(GradientRule, AgreesWithFiniteDifferences) {
  for (int order = 1; order <= (GetParam().twice ? 2 : 1); ++order) {
    SCOPED_TRACE(Cat("derivative ", order));
    Check(order);
  }
}

INSTANTIATE_TEST_SUITE_P(, GradientRule, testing::ValuesIn(AllCases()), testing::PrintToStringParamName());

// Taken before any test adds its own.
const auto kBuiltInRules = GradientRules::Global().by_name();
const auto kBuiltInOps = kernels::OpRegistry::Global().by_name();

TEST(GradientRules, EachHasACase) {
  std::set<std::string> covered;
  for (const GradientCase& c : AllCases()) covered.insert(c.rules.begin(), c.rules.end());
  for (const auto& [name, rule] : kBuiltInRules) {
    EXPECT_TRUE(kBuiltInOps.contains(name)) << name;
    EXPECT_TRUE(covered.contains(name)) << name;
  }
}

TEST(GradientRules, CoverEveryOpFromFloatsToFloats) {
  // Dataflow loops and their stacks come only from imported graphs, and Gradients() takes functional ones.
  std::set<std::string> without = {"Enter", "Exit", "Merge", "NextIteration", "StackPushV2", "Switch"};
  // The second derivative of MaxPool would need the positions of the maxima, which no op gives.
  without.insert({"MaxPoolGrad", "MaxPoolGradV2"});
  without.insert("RandomShuffle");  // It does not tell the order that it chose.
  without.insert("ReduceDataset");  // Datasets carry no gradients.
  without.insert("DenseBincount");  // It has none in TensorFlow either.
  // Their only floating-point inputs are defaults for missing data.
  without.insert({"DecodeCSV", "LookupTableFindV2", "ParseExample", "ParseExampleV2"});
  without.insert({"ResizeBilinear", "ResizeNearestNeighbor"});  // They serve models that are already trained.
  // Older versions come from graphs that were frozen for inference.
  without.insert({"BatchMatMul", "BiasAddV1", "Concat", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormGrad",
                  "FusedBatchNormGradV2", "Inv", "TopK"});
  for (const auto& [name, def] : kBuiltInOps) {
    const auto may_be_floating = [&signature = def.signature](const kernels::ArgSpec& arg) {
      if (arg.is_ref || arg.type_attr.empty()) return FloatingTypes::kSet.contains(arg.dtype) && !arg.is_ref;
      return (signature.FindAttr(arg.type_attr)->dtypes.bits & FloatingTypes::kSet.bits) != 0;
    };
    if (name.starts_with('_') || std::ranges::none_of(def.signature.inputs, may_be_floating) ||
        std::ranges::none_of(def.signature.outputs, may_be_floating)) {
      continue;
    }
    EXPECT_NE(kBuiltInRules.contains(name), without.contains(name)) << name;
  }
}

using Differentiating = InBothModes;
GM_IN_BOTH_MODES(Differentiating);

Gradient GradientOf(const Value& x, const std::function<Value()>& function) {
  GradientTape tape;
  tape.Watch(x);
  return tape.SparseGradients({function()}, {x})[0];
}

TEST_P(Differentiating, StopsWhereItIsToldTo) {
  const Value x = Constant(3.0);
  EXPECT_FALSE(GradientOf(x, [&] { return StopGradient(x); }).defined());
  EXPECT_THAT(Evaluate(GradientOf(x, [&] { return x * StopGradient(x); }).ToValue()), IsTensor(Scalar(3.0)));
  EXPECT_THAT([&] { GradientOf(x, [&] { return PreventGradient(x, "it is a label"); }); },
              Throws(absl::StatusCode::kNotFound, "it is a label"));
}

TEST_P(Differentiating, SettlesTiesAndPolesAsTensorFlowUsersExpect) {
  const Value x = Constant({0.0, 2.0, 2.0, 2.0});
  const auto gradient = [&](const std::function<Value()>& f) { return Evaluate(GradientOf(x, f).ToValue()); };
  EXPECT_THAT(gradient([&] { return 3 * Max(x); }), IsTensor(Vector({0.0, 1.0, 1.0, 1.0})));
  EXPECT_THAT(gradient([&] { return Maximum(x, 2); }), IsTensor(Vector({0.0, 1.0, 1.0, 1.0})));
  EXPECT_THAT(gradient([&] { return Minimum(2, x); }), IsTensor(Vector({1.0, 0.0, 0.0, 0.0})));
  EXPECT_THAT(gradient([&] { return Pow(x, 0); }), IsTensor(Vector({0.0, 0.0, 0.0, 0.0})));
  EXPECT_THAT(gradient([&] { return Pow(0, x); }), IsTensor(Vector({0.0, 0.0, 0.0, 0.0})));
}

TEST_P(Differentiating, AveragesMoreHalvesThanAHalfCanCount) {
  const Value x = Ones({1 << 17}, float16);
  const Value gradient = GradientOf(x, [&] { return Mean(x); }).ToValue();
  EXPECT_THAT(Evaluate(Sum(Cast(gradient, float32))), IsTensor(Scalar(1.0f)));
}

TEST_P(Differentiating, KeepsGatheredRowsSparse) {
  const Variable table(Zeros({1000, 2}));
  const Gradient gradient = GradientOf(table.handle(), [&] { return table.Gather({{7, 3}}); });
  ASSERT_NE(gradient.slices(), nullptr);
  EXPECT_THAT(Evaluate(gradient.slices()->indices), IsTensor(Vector({7, 3})));
  EXPECT_THAT(Evaluate(gradient.slices()->values), IsTensor(Tensor::Of<float>({2, 2}, {1, 1, 1, 1})));
  EXPECT_EQ(gradient.ToValue().shape(), Shape({1000, 2}));

  const Value x = Zeros({4, 2});
  EXPECT_NE(GradientOf(x, [&] { return Gather(x, {1}, -2); }).slices(), nullptr);
  EXPECT_EQ(GradientOf(x, [&] { return Gather(x, {1}, 1); }).slices(), nullptr);
}

TEST_F(InGraph, GradientsMeasureNothingThatStaticShapesTell) {
  const Value x = Placeholder(float32, {-1, 2, 3});
  const Value bias = Placeholder(float32, {4});
  const Value y = Tanh(MatMul(Reshape(x, {-1, 6}), Ones({6, 4})) + bias) * 2;
  const Value weight = Placeholder(float32, {-1, 4});
  EXPECT_EQ(Gradients(y, {x, bias}, {weight})[0].shape(), x.shape());
  std::multiset<std::string> ops;
  for (const Node& node : graph_.nodes()) ops.insert(node.op());
  EXPECT_EQ(ops.count("Shape"), 0);
  EXPECT_EQ(ops.count("Sum"), 1);
}

}  // namespace
}  // namespace test
}  // namespace graphmill
