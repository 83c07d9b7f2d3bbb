// Whole steps on GPUs: where nodes go, what crosses, and what the GPU is asked to do.

#include <graphmill/graphmill.h>

#include <random>

#include "kernels/gpu/gpu.h"
#include "kernels/gpu/plugin.h"
#include "tests/support/gpus.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using testing::EndsWith;
using testing::HasSubstr;

const WithGpus kGpus;

template <class Action>
Status FailureOf(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.status();
  }
  return OkStatus();
}

Value Noise(const Shape& shape, int64_t seed) {
  const Tensor sizes = Must(FromInts(DType::kInt32, {shape.rank()}, shape.dims()));
  return Op("StatelessRandomNormalV2",
            {sizes, Vector<uint64_t>({7}), Vector<uint64_t>({0, static_cast<uint64_t>(seed)}), 1});
}

class OnGpu : public testing::Test {
 protected:
  // What `action` asked of the first GPU.
  template <class Action>
  static kernels::Gpu::Counts CountsOf(const Action& action) {
    const kernels::Gpu::Counts before = kernels::Gpus()[0]->counts();
    action();
    const kernels::Gpu::Counts after = kernels::Gpus()[0]->counts();
    return {after.commands - before.commands, after.replayed_commands - before.replayed_commands,
            after.downloads - before.downloads};
  }

  Graph graph_;
};

TEST_F(OnGpu, OnlyNodesThatAskGoThere) {
  const Value x = Constant({1.0F, 2.0F});
  const Value squared = On("/GPU:0", [&] { return x * x; });
  const Value sum = Sum(squared);
  const Results run = Session(graph_).Run({sum}, {.trace = true});
  EXPECT_THAT(run[0], IsTensor(Scalar(5.0F)));
  EXPECT_THAT(run.trace().DeviceOf(squared), EndsWith("/device:GPU:0"));
  EXPECT_THAT(run.trace().DeviceOf(sum), EndsWith("/device:CPU:0"));
}

TEST_F(OnGpu, AMissingKernelIsNamedOrElseFallsBackToTheCpu) {
  const Value z = Placeholder(complex64);
  const Value square = On("/GPU:0", [&] { return z * z; });
  const RunOptions options = {.feeds = {{z, Scalar(Complex64(0, 1))}}, .trace = true};
  EXPECT_THAT(FailureOf([&] { Session(graph_).Run(square, options); }),
              IsInvalid("Mul has no GPU kernel for complex64"));
  const Results run = Session(graph_, {.soft_placement = true}).Run({square}, options);
  EXPECT_THAT(run[0], IsTensor(Scalar(Complex64(-1, 0))));
  EXPECT_THAT(run.trace().DeviceOf(square), EndsWith("/device:CPU:0"));
}

TEST_F(OnGpu, AMissingGpuIsNamedOrElseAnotherServes) {
  const Value x = On("/GPU:99", [] { return Exp(Constant({0.0F})); });
  EXPECT_THAT(FailureOf([&] { Session(graph_).Run(x); }), IsInvalid("it asks for GPU:99, but its task has only GPU:0"));
  EXPECT_THAT(Session(graph_, {.soft_placement = true}).Run({x}, {.trace = true}).trace().DeviceOf(x),
              EndsWith("GPU:0"));
}

TEST_F(OnGpu, ABadIndexAndAFullGpuAreErrorsThatTheTaskOutlives) {
  const DeviceScope gpu("/GPU:0");
  const Value index = Placeholder(int64, {});
  const Value element = Op("GatherV2", {Constant({1.0F, 2.0F}), index, 0});
  const Value ones = Sum(Op("Fill", {Op("Reshape", {index, Vector({1})}), 1.0F}));
  const Session session(graph_);
  EXPECT_THAT(FailureOf([&] { session.Run(element, {.feeds = {{index, 2}}}); }), IsInvalid("= 2 is not in [0, 2)"));
  EXPECT_THAT(FailureOf([&] {
                session.Run(ones, {.feeds = {{index, int64_t{1} << 38}}});
              }),
              FailsWith(StatusCode::kResourceExhausted, "the GPU has no room"));
  EXPECT_THAT(session.Run(ones, {.feeds = {{index, 100'000}}}), IsTensor(Scalar(100'000.0F)));
}

TEST_F(OnGpu, AChainOfElementwiseOpsIsOneLaunch) {
  const DeviceScope gpu("/GPU:0");
  const Variable x(Noise({30, 40}, 1));
  const Variable bias(Noise({40}, 2));
  const Value scaled = x * 0.5F;
  const Value chain = Sigmoid(scaled) * Tanh(scaled + bias) + Exp(-scaled * scaled);
  const Session session(graph_);
  session.Run(graph_.initializer());
  Tensor fused;
  EXPECT_EQ(CountsOf([&] { fused = session.Run(chain); }).commands, 1);
  EXPECT_THAT(fused, IsTensor(session.Run(chain, {.trace = true}), 1e-6));
}

TEST_F(OnGpu, ATrainingStepStaysThereAndIsReplayedWhateverItIsFed) {
  const Value x = Placeholder(float32, {16, 8});
  const Value labels = Placeholder(int32, {16});
  const auto build = [&](const char* device) {
    const DeviceScope scope(device);
    const Variable inner(Noise({8, 32}, 1));
    const Variable outer(Noise({32, 4}, 2));
    const Value logits = MatMul(Relu(MatMul(x, inner)), outer);
    const Value loss = Mean(Op("SparseSoftmaxCrossEntropyWithLogits", {logits, labels}));
    return Values{loss, Momentum(0.05F).Minimize(loss, {inner, outer})};
  };
  const Values on_gpu = build("/GPU:0");
  const Values on_cpu = build("/CPU:0");
  const Session session(graph_);
  session.Run(graph_.initializer());
  std::mt19937 random(1);
  for (int step = 0; step < 8; ++step) {
    Tensor inputs(float32, {16, 8});
    Tensor classes(int32, {16});
    for (float& each : inputs.elements<float>()) each = static_cast<float>(random() % 100) / 100;
    for (int32_t& each : classes.elements<int32_t>()) each = static_cast<int32_t>(random() % 4);
    const RunOptions feeds = {.feeds = {{x, inputs}, {labels, classes}}};
    Tensor loss;
    const kernels::Gpu::Counts counts = CountsOf([&] { loss = session.Run(on_gpu, feeds)[0]; });
    EXPECT_THAT(loss, IsTensor(session.Run(on_cpu, feeds)[0], 1e-4));
    EXPECT_EQ(counts.downloads, 1);
    if (step >= 5) {
      EXPECT_GE(counts.replayed_commands, counts.commands - 3);
    }
  }
}

TEST_F(OnGpu, ALoopKeepsItsCounterOnTheHost) {
  const DeviceScope gpu("/GPU:0");
  const auto [count, x] = While(
      std::tuple{Constant(0), Constant({1.0F, 2.0F})}, [](auto i, auto) { return i < 100; },
      [](auto i, auto sum) {
        return std::tuple{i + 1, sum + Cast(i, float32)};
      });
  const Session session(graph_);
  Tensor sums;
  EXPECT_EQ(CountsOf([&, wanted = x] { sums = session.Run(wanted); }).downloads, 1);
  EXPECT_THAT(sums, IsTensor(Vector({4951.0F, 4952.0F})));
}

TEST_F(OnGpu, KernelsAreTimedWhereTheyRun) {
  const DeviceScope gpu("/GPU:0");
  const Value x = Noise({200, 200}, 1);
  const Value product = MatMul(x, x);
  const Value after = Op("Neg", {product});
  const Trace trace = Session(graph_).Run({after}, {.trace = true}).trace();
  const auto run_of = [&](const Value& value) {
    return *std::ranges::find(trace.runs(), value.node_name(),
                              [&](const Trace::Run& run) { return trace.nodes()[run.node].name; });
  };
  EXPECT_LT(run_of(product).start, run_of(product).end);
  EXPECT_LE(run_of(product).end, run_of(after).start);
  EXPECT_LT(trace.duration(), 60'000'000'000);  // So both clocks have one origin.
}

TEST_F(OnGpu, TensorsAndListsCrossToOtherTasksAndTheirGpus) {
  const LocalCluster cluster({{"worker", 2}}, ProgramBesideThisOne());
  const Value large = On("/job:worker/task:0/GPU:0", [] { return Op("Fill", {Vector({3, 1'000'000}), 1.0F}); });
  const Value list = On("/job:worker/task:1/GPU:0", [&] { return Op("TensorListFromTensor", {large * 2.0F, -1}); });
  const Value rows = On("/job:worker/task:0/GPU:1", [&] {
    return Op("TensorListStack", {list, -1}, {{"element_dtype", float32}});
  });
  const Value sum = On("/job:worker/task:1/CPU:0", [&] { return Sum(rows); });
  const Session session(cluster.target(), graph_, {.soft_placement = true});
  const Results run = session.Run({sum}, {.trace = true});
  EXPECT_THAT(run[0], IsTensor(Scalar(6e6F)));
  EXPECT_THAT(run.trace().DeviceOf(list), HasSubstr("task:1/device:GPU:0"));
  EXPECT_THAT(session.ListDevices(),
              testing::Contains(testing::Field(&DeviceInfo::name, EndsWith("task:1/device:GPU:0"))));
}

TEST_F(OnGpu, AVariableThereServesNodesOfTheCpu) {
  const Variable w = On("/GPU:0", [] { return Variable({1.0F, 2.0F}, {.name = "w"}); });
  const Value text = Op("AsString", {w.AssignAdd({1.0F, 1.0F})}, {{"precision", int64_t{0}}});
  const Session session(graph_);
  session.Run(graph_.initializer());
  EXPECT_THAT(session.Run(text), IsTensor(Vector<std::string>({"2", "3"})));
}

// A traced step runs each node by itself.
TEST(Fusing, GivesTheBitsOfSeparateOpsOnTheCpuAndTheirValuesOnAGpu) {
  const Shape shapes[] = {{20, 3, 700}, {20, 3, 700}, {700}, {3, 1}, {20, 1, 1}, {}, {20, 3, 1}};
  for (int seed = 0; seed < 40; ++seed) {
    for (const bool on_cpu : {true, false}) {
      std::mt19937 random(seed);
      const Graph graph;
      const DeviceScope device(on_cpu ? "/CPU:0" : "/GPU:0");
      Values values;
      for (const Shape& shape : shapes)
        values.push_back(Cast(Noise(shape, std::ssize(values)), seed % 4 == 0 ? float64 : float32));
      const auto pick = [&] {
        return values[random() % 2 == 0 ? random() % values.size() : values.size() - 1 - random() % 2];
      };
      for (int count = 0; count < seed; ++count) {
        const Value x = pick();
        values.push_back(random() % 3 == 0 ? Op(std::array{"Tanh", "Neg", "Sigmoid"}[random() % 3], {x})
                                           : Op(std::array{"AddV2", "Sub", "Maximum"}[random() % 3], {x, pick()}));
      }
      const Values wanted = {values.back(), pick()};
      const Session session(graph);
      const Results separate = session.Run(wanted, {.trace = true});
      const double tolerance = on_cpu ? 0 : 1e-5;
      ASSERT_THAT(session.Run(wanted),
                  testing::ElementsAre(IsTensor(separate[0], tolerance), IsTensor(separate[1], tolerance)))
          << seed;
    }
  }
}

TEST(Fusing, BlamesTheNodeWhoseShapesClash) {
  const Graph graph;
  const Value x = Placeholder(float32);
  const Value sum = Exp(x) + Constant({1.0F, 2.0F, 3.0F});
  const Value result = Tanh(sum);
  EXPECT_THAT(FailureOf([&] {
                Session(graph).Run(result, {.feeds = {{x, Tensor::Zeros(float32, {100'000})}}});
              }),
              testing::AllOf(IsInvalid("Incompatible shapes"), IsInvalid(sum.node_name())));
}

}  // namespace
}  // namespace graphmill::test
