// What the C++ library costs, by the node, the op and the step.

#include <graphmill/graphmill.h>

#include <benchmark/benchmark.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace graphmill {
namespace {

// Each item is one node of a chain, with the graph's destruction counted in.
void Build(benchmark::State& state, bool with_gradient) {
  while (state.KeepRunningBatch(state.range(0))) {
    const Graph graph;
    const Value x = Placeholder(float32, {8, 16});
    Value y = x;
    for (int64_t node = 0; node < state.range(0); node += 2) y = Tanh(y * x);
    if (with_gradient) Gradients(y, {x});
  }
}
BENCHMARK_CAPTURE(Build, Node, false)->Arg(100)->Arg(100'000);
BENCHMARK_CAPTURE(Build, Gradient, true)->Arg(100)->Arg(100'000);

void EagerOp(benchmark::State& state, Value (*op)(const Value&)) {
  const Value x = Ones({state.range(0), state.range(0)});
  while (state.KeepRunning()) benchmark::DoNotOptimize(op(x));
}
BENCHMARK_CAPTURE(EagerOp, Add, [](const Value& x) { return x + x; })->Arg(4)->Arg(1024);
BENCHMARK_CAPTURE(EagerOp, TimesLiteral, [](const Value& x) { return x * 2; })->Arg(4);
BENCHMARK_CAPTURE(EagerOp, Tanh, [](const Value& x) { return Tanh(x); })->Arg(4);
BENCHMARK_CAPTURE(EagerOp, MatMul, [](const Value& x) { return MatMul(x, x); })->Arg(4);
BENCHMARK_CAPTURE(EagerOp, SumRows, [](const Value& x) { return Sum(x, 1); })->Arg(4);

// Each item is one op, recorded and differentiated.
void EagerGradient(benchmark::State& state) {
  const Value x = Ones({4, 4});
  while (state.KeepRunningBatch(state.range(0))) {
    GradientTape tape;
    tape.Watch(x);
    Value y = x;
    for (int64_t op = 0; op < state.range(0); op += 2) y = Tanh(y * x);
    tape.Gradients(y, {x});
  }
}
BENCHMARK(EagerGradient)->Arg(100)->Arg(100'000);

void Step(benchmark::State& state, bool remote, bool prepared) {
  std::optional<LocalCluster> cluster;
  const Graph graph;
  const Value x = Placeholder(float32);
  const Value y = x + 1;
  const Session session =
      remote ? Session(cluster.emplace(std::map<std::string, int>{{"worker", 1}}).target(), graph) : Session(graph);
  const PreparedStep step = session.Prepare({y}, {x});
  const Tensor fed = Tensor::Zeros(float32, {state.range(0)});
  while (state.KeepRunning())
    benchmark::DoNotOptimize(prepared ? step.Run({fed}) : session.Run({y}, {.feeds = {{x, fed}}}));
}
BENCHMARK_CAPTURE(Step, EmbeddedPrepared, false, true)->Arg(1)->Arg(4 << 20)->UseRealTime();
BENCHMARK_CAPTURE(Step, Embedded, false, false)->Arg(1)->UseRealTime();
BENCHMARK_CAPTURE(Step, RemotePrepared, true, true)->Arg(1)->Arg(4 << 20)->UseRealTime();
BENCHMARK_CAPTURE(Step, Remote, true, false)->Arg(1)->UseRealTime();

// The floor under a remote step: an empty health check of such a task.
void BareGrpcCall(benchmark::State& state) {
  const LocalCluster cluster({{"worker", 1}});
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const std::string address = cluster.target().substr(std::string_view("grpc://").size());
  grpc::GenericStub stub(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  grpc::CompletionQueue queue;
  const grpc::Slice nothing;
  while (state.KeepRunning()) {
    grpc::ClientContext context;
    grpc::ByteBuffer response;
    grpc::Status status;
    const auto call =
        stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", grpc::ByteBuffer(&nothing, 1), &queue);
    call->StartCall();
    call->Finish(&response, &status, &status);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (!status.ok()) state.SkipWithError(status.error_message().c_str());
  }
}
BENCHMARK(BareGrpcCall)->UseRealTime();

}  // namespace
}  // namespace graphmill
