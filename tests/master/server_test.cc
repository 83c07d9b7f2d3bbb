#include "master/server.h"

#include "client/master_stub.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

using master::Server;

const TaskId kTask = {"worker", 0};

TEST(Server, ListensOnlyOnLoopback) {
  for (const char* address : {"0.0.0.0:2222", "[::]:2222", "127.0.0.1.example:2222"}) {
    EXPECT_THAT(Server::Start({{{kTask, address}}, kTask}), IsInvalid("listens only on loopback")) << address;
  }
  EXPECT_THAT(Server::Start({{{kTask, "localhost"}}, kTask}), IsInvalid("not of the form host:port"));
  EXPECT_THAT(Server::Start({{}, kTask}), IsInvalid("/job:worker/task:0 is not in the cluster spec"));
}

TEST(Server, CanBeMadeAndDestroyedWithSessionsOpen) {
  for (int round = 0; round < 10; ++round) {
    const std::unique_ptr<Server> server = Must(Server::Start({{{kTask, ""}}, kTask, /*listen=*/false}));
    const client::MasterStub stub(server->InProcessChannel());
    tensorflow::PartialRunSetupRequest request;
    request.set_session_handle(Must(stub.CreateSession({})).session_handle());
    EXPECT_TRUE(stub.PartialRunSetup(request).ok());
  }
}

}  // namespace
}  // namespace graphmill::test
