// graphmill's half of gpu_beside_pytorch.py, which gives it the side of the largest matrix: gpu_benchmark [FLAG...]
// SIDE

#include <graphmill/graphmill.h>

#include <string>

#include <benchmark/benchmark.h>

namespace {

namespace gm = graphmill;

gm::Variable Weights(std::initializer_list<int> sizes, gm::DType dtype = gm::float32) {
  const gm::Tensor shape = gm::Tensor::Of<int32_t>({std::ssize(sizes)}, sizes);
  return gm::Variable(gm::Cast((gm::RandomUniform(shape) - 0.5) * 0.1, dtype));
}

gm::Value Product(int side, gm::DType dtype) {
  return gm::MatMul(Weights({side, side}, dtype), Weights({side, side}, dtype));
}

gm::Value Convolution(int side) {
  return gm::Op("Conv2D", {Weights({side / 128, 56, 56, side / 64}), Weights({3, 3, side / 64, side / 64})},
                {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", std::string("SAME")}});
}

gm::Value Chain(int side) {
  const gm::Value x = Weights({side, side}).Read();
  return gm::Relu(x * Weights({side, side}) + 1) * 0.5 - x;
}

gm::Value Train(const gm::Value& loss, const gm::Graph& graph) {
  return gm::SGD(0.01).Minimize(loss, graph.variables());
}

gm::Value Perceptron(const gm::Graph& graph) {
  gm::Value x = gm::Ones({64, 784});
  for (const auto& [inputs, outputs] : {std::pair{784, 512}, {512, 256}}) {
    x = gm::Relu(gm::MatMul(x, Weights({inputs, outputs})) + Weights({outputs}));
  }
  return Train(gm::Mean(gm::Square(gm::MatMul(x, Weights({256, 10})))), graph);
}

gm::Value Lstm(const gm::Graph& graph) {
  constexpr int kWidth = 64;
  const gm::Variable weights = Weights({2 * kWidth, 4 * kWidth});
  const gm::Value input = gm::Ones({32, kWidth});
  const auto last = gm::While(
      std::tuple{0, gm::Zeros({32, kWidth}), gm::Zeros({32, kWidth})}, [](auto t, auto...) { return t < 32; },
      [&](auto t, auto output, auto cell) {
        const gm::Values gates = gm::Split(gm::MatMul(gm::Concat({input, output}, 1), weights), 4, 1);
        const gm::Value next = gm::Sigmoid(gates[0]) * cell + gm::Sigmoid(gates[1]) * gm::Tanh(gates[2]);
        return std::tuple{t + 1, gm::Sigmoid(gates[3]) * gm::Tanh(next), next};
      });
  return Train(gm::Mean(gm::Square(std::get<1>(last))), graph);
}

// A step waits for its GPU, and fetches nothing.
void Add(const char* name, const std::function<gm::Value(const gm::Graph&)>& build) {
  const auto run = [build](benchmark::State& state) {
    const gm::Graph graph;
    const gm::DeviceScope gpu("/GPU:0");
    const gm::Value work = gm::Group({build(graph)});
    const gm::Session session(graph, {.soft_placement = true});
    session.Run(graph.initializer());
    const gm::PreparedStep step = session.Prepare({work});
    for (int warm_up = 0; warm_up < 4; ++warm_up) step.Run();
    while (state.KeepRunning()) step.Run();
  };
  benchmark::RegisterBenchmark(name, run)->UseRealTime();
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const int side = argc > 1 ? std::stoi(argv[1]) : 8192;
  if (gm::Session(gm::Graph()).ListDevices().size() == 1) throw std::runtime_error("There is no GPU");
  Add("product_float32", [=](const gm::Graph&) { return Product(side, gm::float32); });
  Add("product_bfloat16", [=](const gm::Graph&) { return Product(side, gm::bfloat16); });
  Add("convolution", [=](const gm::Graph&) { return Convolution(side); });
  Add("chain", [=](const gm::Graph&) { return Chain(side); });
  Add("sum_of_all", [=](const gm::Graph&) { return gm::Sum(Weights({2 * side, side})); });
  Add("sum_of_rows", [=](const gm::Graph&) { return gm::Sum(Weights({2 * side, side}), 1); });
  Add("sum_of_columns", [=](const gm::Graph&) { return gm::Sum(Weights({2 * side, side}), 0); });
  Add("perceptron", Perceptron);
  Add("lstm", Lstm);
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
