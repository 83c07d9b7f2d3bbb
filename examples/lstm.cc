// Trains a two-layer LSTM, one layer on each of two tasks, to continue a sine wave. The gradient is a second loop,
// which runs back through time on the same tasks.
//
//   lstm_example [grpc://HOST:PORT]   A cluster with two workers, graphmill's or TensorFlow's. By default, a local one.

#include <graphmill/graphmill.h>

#include <iostream>

namespace gm = graphmill;

namespace {

constexpr int kSteps = 24;
constexpr int kBatch = 8;
constexpr int kWidth = 16;

gm::Variable Weights(const char* name, int rows, int columns, int seed) {
  return gm::Variable((gm::RandomUniform({rows, columns}, {.seed = seed}) - 0.5) * 0.6, {.name = name});
}

using State = std::tuple<gm::Value, gm::Value>;  // The output and the cell.

struct Layer {
  Layer(const char* device, int inputs, int seed)
      : device(device), weights(gm::On(device, [&] { return Weights("gates", inputs + kWidth, 4 * kWidth, seed); })) {}

  State Advance(const gm::Value& input, const State& state) const {
    const gm::DeviceScope here(device);
    const gm::Values gates = gm::Split(gm::MatMul(gm::Concat({input, std::get<0>(state)}, 1), weights), 4, 1);
    const gm::Value cell = gm::Sigmoid(gates[0] + 1) * std::get<1>(state) + gm::Sigmoid(gates[1]) * gm::Tanh(gates[2]);
    return {gm::Sigmoid(gates[3]) * gm::Tanh(cell), cell};
  }

  const char* device;
  gm::Variable weights;
};

}  // namespace

int main(int argc, char** argv) try {
  std::optional<gm::LocalCluster> cluster;
  const std::string target = argc > 1 ? argv[1] : cluster.emplace(std::map<std::string, int>{{"worker", 2}}).target();

  const gm::Graph graph;
  const gm::Value times = gm::Reshape(gm::Range(0.0F, kSteps + 1) * 0.4, {-1, 1, 1});
  const gm::Value wave = gm::Sin(times + gm::Reshape(gm::Range(0.0F, kBatch), {-1, 1}));
  const gm::TensorArray inputs = gm::TensorArray(gm::float32, kSteps).Unstack(wave[gm::Span{.end = -1}]);

  const Layer lower("/job:worker/task:0", 1, 1);
  const Layer upper("/job:worker/task:1", kWidth, 2);
  const gm::Variable readout = gm::On(upper.device, [] { return Weights("readout", kWidth, 1, 3); });
  const State rest = {gm::Zeros({kBatch, kWidth}), gm::Zeros({kBatch, kWidth})};
  const auto last = gm::While(
      std::tuple{0, rest, rest, gm::TensorArray(gm::float32, kSteps)}, [](auto t, auto...) { return t < kSteps; },
      [&](auto t, State below, State above, auto outputs) {
        below = lower.Advance(inputs.Read(t), below);
        above = upper.Advance(std::get<0>(below), above);
        const gm::Value guess = gm::On(upper.device, [&] { return gm::MatMul(std::get<0>(above), readout); });
        return std::tuple{t + 1, below, above, outputs.Write(t, guess)};
      });
  const gm::Value loss = gm::Mean(gm::Square(std::get<3>(last).Stack() - wave[gm::Span{1}]));

  const std::vector<gm::Variable> variables = graph.variables();
  const gm::Values gradients = gm::Gradients(loss, {variables.begin(), variables.end()});
  gm::Values updates;
  {
    const gm::ControlDependencies after(gradients);  // No weight changes while a gradient still needs it.
    for (size_t i = 0; i < variables.size(); ++i)
      updates.push_back(gm::ApplyGradientDescent(variables[i], gradients[i], 0.5));
  }

  const gm::Session session(target, graph, {.isolate = true});
  session.Run(graph.initializer());
  const gm::PreparedStep train = session.Prepare({loss, gm::Group(updates)});
  for (int step = 0; step <= 200; ++step) {
    const gm::Tensor now = train.Run()[0];
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << now << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
