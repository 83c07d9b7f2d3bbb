#include "master/server.h"

#include <malloc.h>

#include <filesystem>

#include "common/turn.h"
#include "master/master.h"
#include "tests/master/three_workers.h"
#include "tests/support/eventually.h"

namespace graphmill::test {
namespace {

using master::Server;

const TaskId kTask = {"worker", 0};

TEST(Server, RefusesAnAddressThatItCannotKeepStrangersFrom) {
  for (const char* address : {"0.0.0.0:2222", "[::]:2222"}) {
    EXPECT_THAT(Server::Start({{{kTask, address}}, kTask}), IsInvalid("it is not a loopback address")) << address;
  }
  EXPECT_THAT(Server::Start({{{kTask, "localhost"}}, kTask}), IsInvalid("not of the form host:port"));
  EXPECT_THAT(Server::Start({{}, kTask}), IsInvalid("/job:worker/task:0 is not in the cluster spec"));
}

int64_t CountOwn(const char* things) {
  return std::distance(std::filesystem::directory_iterator(Cat("/proc/self/", things)), {});
}

// Task 0 of the cluster is a server in this process.
class InProcess : public ThreeWorkers {
 protected:
  InProcess() { cluster_.Kill(kTask); }

  std::unique_ptr<Server> Start() const { return Must(Server::Start({cluster_.spec(), kTask})); }
};

TEST_F(InProcess, AHundredServersLeaveNothingBehind) {
  g_.On(OnTask(1));
  const Out big = g_.Op("Fill", {g_.Constant(Vector({1 << 16})), g_.Constant(1)});
  const Out stuck = Dequeue(Queue());
  const auto make_use_and_destroy = [&] {
    const std::unique_ptr<Server> server = Start();
    TestSession session = Open();
    session.Value(big);
    auto in_flight = session.New<tensorflow::PartialRunSetupRequest>();
    in_flight.add_fetch(stuck.tensor);
    Must(session.stub.PartialRunSetup(in_flight));
  };
  const int64_t threads = CountOwn("task");
  for (int round = 0; round < 10; ++round) make_use_and_destroy();  // gRPC keeps what it sets up for the process.
  ASSERT_TRUE(Eventually([&] { return CountOwn("task") <= threads; })) << CountOwn("task");
  const int64_t descriptors = CountOwn("fd");
  const size_t heap = mallinfo2().uordblks;

  for (int round = 0; round < 100; ++round) make_use_and_destroy();
  EXPECT_TRUE(Eventually([&] { return CountOwn("task") <= threads; })) << CountOwn("task");
  EXPECT_LE(CountOwn("fd"), descriptors);
  EXPECT_LT(mallinfo2().uordblks, heap + (64 << 10));
  EXPECT_EQ(LargeBytesInUse(), 0);
}

TEST_F(InProcess, ASessionOutlivesItsConnectionLongerIfGrpcMayHaveHungUpForQuiet) {
  using std::chrono::minutes;
  const std::unique_ptr<Server> server = Start();
  master::SessionTable& sessions = server->master().sessions();
  const auto survives = [&](minutes quiet, minutes gone) {
    tensorflow::CreateSessionRequest request;
    const std::string handle = Must(server->master().CreateSession(request)).session_handle();
    sessions.NoteCall(handle, "ipv4:127.0.0.1:0");  // No connection comes from there.
    sessions.Reclaim(master::Clock::now() + quiet);
    sessions.Reclaim(master::Clock::now() + quiet + gone);
    return sessions.Find(handle).ok();
  };
  EXPECT_TRUE(survives(minutes(20), minutes(4)));
  EXPECT_FALSE(survives(minutes(20), minutes(6)));
  EXPECT_TRUE(survives(minutes(30), std::chrono::days(6)));
  EXPECT_FALSE(survives(minutes(30), std::chrono::days(8)));
}

TEST_F(InProcess, StepsInFlightHaveALimit) {
  const std::unique_ptr<Server> server = Start();
  const Out fed = g_.Placeholder(DType::kInt32);
  const Out negated = g_.Op("Neg", {fed});
  TestSession session = Open();
  auto setup = session.New<tensorflow::PartialRunSetupRequest>();
  setup.add_feed(fed.tensor);
  setup.add_fetch(negated.tensor);
  Turn::Take([&] {
    for (size_t i = 0; i < master::Step::kMaxInFlight; ++i) Must(server->master().PartialRunSetup(setup));
  });
  const Feeds one = {{fed, Scalar(1)}};
  EXPECT_THAT(session.Run({negated}, one), FailsWith(StatusCode::kResourceExhausted, "10000 steps in flight"));
  Must(session.stub.CloseSession(session.New<tensorflow::CloseSessionRequest>()));
  EXPECT_THAT(Open().Value(negated, one), IsTensor(Scalar(-1)));
}

}  // namespace
}  // namespace graphmill::test
