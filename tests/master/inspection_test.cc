#include <csignal>
#include <future>
#include <sstream>

#include <absl/cleanup/cleanup.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include "master/server.h"
#include "master/step_text.h"
#include "protos/health.pb.h"
#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

using namespace std::chrono_literals;
using health::HealthCheckRequest;
using Health = health::HealthCheckResponse;
using testing::HasSubstr;

class Inspections : public ThreeWorkers {
 protected:
  // Runs a step until the test ends.
  void Launch(const Out& out) {
    session_.emplace(Open());
    close_ = session_->New<tensorflow::CloseSessionRequest>();
    step_ = std::async(std::launch::async, [this, out] { session_->Run({out}).IgnoreError(); });
  }

  ~Inspections() override {
    if (session_) session_->stub.CloseSession(close_).IgnoreError();
  }

  // What task 0 says of its steps, once that contains `phrase` or it is plain that it never will.
  std::string AwaitDoings(const std::string& phrase) const {
    const auto stub = Must(client::MasterStub::Connect(cluster_.target())).WithTimeout(10s);
    std::string text;
    for (const auto limit = std::chrono::steady_clock::now() + 20s;
         text.find(phrase) == std::string::npos && std::chrono::steady_clock::now() < limit;) {
      const report::Task task = Must(stub.GetStatus());
      text = task.steps().empty() ? "" : Join(master::Doings(task.steps(0)), "\n");
    }
    return text;
  }

 private:
  std::optional<TestSession> session_;
  tensorflow::CloseSessionRequest close_;
  std::future<void> step_;
};

TEST_F(Inspections, ShowWhatWaitsBesideALoopThatNeverEnds) {
  const Out endless = CountTo(g_.Constant(INT64_MAX), 1, 1);
  Launch(g_.Op("Identity", {endless, After(Dequeue(Queue()))}));
  EXPECT_THAT(AwaitDoings("queue 'queue'"), testing::AllOf(HasSubstr("task:1: running "), HasSubstr("queue 'queue'")));
}

TEST_F(Inspections, NameALongKernelWithoutWaitingForIt) {
  g_.On(OnTask(1));
  const Out square = g_.Op("Fill", {g_.Constant(Vector({6000, 6000})), g_.Constant(0.0F)});
  Launch(g_.While(
      Form::kDataflow, {square}, {}, [&](const Outs&) { return Outs{g_.Constant(true)}; },
      [&](const Outs& v) {
        return Outs{g_.Named("slow").Op("MatMul", {v[0], v[0]})};
      })[0]);
  EXPECT_THAT(AwaitDoings("running slow"), HasSubstr("task:1: running slow"));
  cluster_.Kill({"worker", 1});
}

TEST_F(Inspections, SayWhichTaskIsFrozen) {
  g_.On(OnTask(1));
  Launch(Dequeue(Queue()));
  ASSERT_THAT(AwaitDoings("on the queue"), HasSubstr("on the queue"));
  cluster_.process({"worker", 1}).Signal(SIGSTOP);
  EXPECT_THAT(AwaitDoings("not answer"), HasSubstr("task:1: does not answer"));
}

TEST_F(Inspections, SayWhichTaskHasYetToStart) {
  cluster_.Kill({"worker", 2});
  g_.On(OnTask(2));
  Launch(g_.Constant(1));
  EXPECT_EQ(AwaitDoings("reached"), "/job:worker/task:2: has not been reached yet");
}

TEST_F(Inspections, NeitherALongLoopElsewhereNorAnIdlePartialRunIsStuck) {
  std::ostringstream log;
  const absl::Cleanup restore = [usual = spdlog::default_logger()] { spdlog::set_default_logger(usual); };
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::ostream_sink_mt>(log)));
  cluster_.Kill({"worker", 0});
  {
    const auto server =
        Must(master::Server::Start({.cluster = cluster_.spec(), .task = {"worker", 0}, .stuck_after = 300ms}));
    const Out endless = CountTo(g_.Constant(INT64_MAX), 1, 1);
    const Out fed = g_.Named("fed").Placeholder(DType::kInt32);
    const Out negated = g_.Op("Neg", {fed});
    TestSession session = Open();
    auto setup = session.New<tensorflow::PartialRunSetupRequest>();
    setup.add_feed(fed.tensor);
    setup.add_fetch(negated.tensor);
    Must(session.stub.PartialRunSetup(setup));
    EXPECT_THAT(AwaitDoings("fed from the client"), testing::StartsWith("a partial run"));
    session.options.set_timeout_in_ms(1000);
    EXPECT_THAT(session.Run({endless}), FailsWith(StatusCode::kDeadlineExceeded, "task:1"));
  }
  EXPECT_EQ(log.str(), "");
}

// One call of the health service, which to gRPC is a stream either way.
class HealthCall {
 public:
  HealthCall(const std::string& address, const std::string& method, const std::string& service)
      : stream_(grpc::TemplatedGenericStub<HealthCheckRequest, Health>(Dial(address))
                    .PrepareCall(&context_, "/grpc.health.v1.Health/" + method, &queue_)) {
    stream_->StartCall(this);
    Wait();
    HealthCheckRequest request;
    request.set_service(service);
    stream_->WriteLast(request, {}, this);
    Wait();
  }

  // UNKNOWN once the call has ended.
  Health::ServingStatus Next() {
    Health health;
    stream_->Read(&health, this);
    Wait();
    return health.status();
  }

  grpc::StatusCode Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    Wait();
    return status.error_code();
  }

 private:
  static std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }

  void Wait() {
    void* tag = nullptr;
    bool ok = false;
    queue_.Next(&tag, &ok);
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::ClientAsyncReaderWriter<HealthCheckRequest, Health>> stream_;
};

using HealthService = ThreeWorkers;

TEST_F(HealthService, IsServingUntilTheTaskStops) {
  const TaskId task = {"worker", 0};
  const std::string& address = cluster_.spec().at(task);
  for (const char* service : {"", "tensorflow.MasterService"})
    EXPECT_EQ(HealthCall(address, "Check", service).Next(), Health::SERVING);
  EXPECT_EQ(HealthCall(address, "Check", "other").Finish(), grpc::NOT_FOUND);
  EXPECT_EQ(HealthCall(address, "Watch", "other").Next(), Health::SERVICE_UNKNOWN);

  HealthCall watch(address, "Watch", "");
  EXPECT_EQ(watch.Next(), Health::SERVING);
  cluster_.process(task).Signal(SIGTERM);
  EXPECT_EQ(watch.Next(), Health::NOT_SERVING);
  EXPECT_EQ(watch.Finish(), grpc::OK);
  EXPECT_EQ(cluster_.process(task).Wait().shell_code(), 0);
}

}  // namespace
}  // namespace graphmill::test
