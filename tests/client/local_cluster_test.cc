#include "client/local_cluster.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include <google/protobuf/text_format.h>

#include "client/master_stub.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using client::LocalCluster;
using client::MasterStub;
using std::chrono::milliseconds;

const TaskId kWorker{"worker", 0};

LocalCluster StartOneWorker() { return Must(LocalCluster::Start({{{"worker", 1}}, GRAPHMILL_PROGRAM})); }

// The name of the device of the task that answers.
StatusOr<std::string> WhoAnswers(const MasterStub& master) {
  GM_ASSIGN_OR_RETURN(const auto devices, master.ListDevices({}));
  return devices.local_device().at(0).name();
}

// A program for a cluster to start in place of graphmill. It runs in `folder`.
std::string WriteScript(const ScratchFolder& folder, const std::string& body) {
  std::string path = folder.Write("program", Cat("#!/bin/sh\ncd '", folder.path(), "'\n", body, "\n"));
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

FileDescriptor ListenAt(const std::string& address) {
  FileDescriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(listener.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const uint16_t port = std::stoi(address.substr(address.find(':') + 1));
  const sockaddr_in loopback{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(bind(listener.number(), reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback), 0);
  EXPECT_EQ(listen(listener.number(), 1), 0);
  return listener;
}

TEST(LocalCluster, EachTaskAnswersAtItsTargetUntilTheClusterEnds) {
  std::vector<pid_t> pids;
  {
    LocalCluster cluster = Must(LocalCluster::Start({{{"ps", 1}, {"worker", 2}}, GRAPHMILL_PROGRAM}));
    ASSERT_EQ(cluster.spec().size(), 3);
    for (const auto& [task, address] : cluster.spec()) {
      EXPECT_EQ(Must(WhoAnswers(Must(MasterStub::Connect(cluster.target(task))))), ToString(task.cpu()));
      pids.push_back(cluster.process(task).pid());
    }
  }
  for (const pid_t pid : pids) EXPECT_EQ(kill(pid, 0), -1);
}

TEST(LocalCluster, OutlivesTheThreadThatStartedIt) {
  const LocalCluster cluster = std::async(std::launch::async, StartOneWorker).get();
  EXPECT_EQ(Must(WhoAnswers(Must(MasterStub::Connect(cluster.target())))), ToString(kWorker.cpu()));
}

TEST(LocalCluster, SaysWhyATaskDidNotStart) {
  const ScratchFolder folder;
  const std::map<std::string, int> jobs = {{"worker", 2}};
  EXPECT_THAT(LocalCluster::Start({jobs, "/no/such/program"}), FailsWith(StatusCode::kNotFound, "/no/such/program"));
  EXPECT_THAT(LocalCluster::Start({jobs, WriteScript(folder, "exit 3")}),
              FailsWith(StatusCode::kUnavailable, "/job:worker/task:0 exited with status 3 before it listened"));
  EXPECT_THAT(LocalCluster::Start({jobs, WriteScript(folder, "exec sleep 100"), milliseconds(20)}),
              FailsWith(StatusCode::kDeadlineExceeded, "/job:worker/task:0 did not listen within 20 ms"));
  EXPECT_THAT(LocalCluster::Start({{{"worker", 0}}}), IsInvalid("at least one task"));
}

TEST(LocalCluster, MovesToOtherPortsIfOneIsTaken) {
  // The first task to start stays back until the test has taken its port.
  const ScratchFolder folder;
  const std::string script = WriteScript(folder,
                                         "[ -e seen ] || { touch seen; echo $TF_CONFIG > config; read _ < go; }\n"
                                         "exec '" GRAPHMILL_PROGRAM "' \"$@\"");
  for (const char* fifo : {"config", "go"}) ASSERT_EQ(mkfifo(folder.path(fifo).c_str(), 0600), 0);
  auto starting = std::async(std::launch::async, [&] { return LocalCluster::Start({{{"worker", 1}}, script}); });
  std::string config;
  std::getline(std::ifstream(folder.path("config")), config);
  const std::string taken = Must(ParseTfConfig(config)).cluster.at(kWorker);
  const FileDescriptor stranger = ListenAt(taken);
  std::ofstream(folder.path("go")) << "\n";

  EXPECT_NE(Must(starting.get()).spec().at(kWorker), taken);
}

TEST(MasterStub, FailsWhileATaskIsDownAndWorksOnceItIsBack) {
  LocalCluster cluster = StartOneWorker();
  const MasterStub master = Must(MasterStub::Connect(cluster.target()));
  Must(WhoAnswers(master));
  cluster.Kill(kWorker);
  for (int call = 0; call < 3; ++call) {
    EXPECT_THAT(WhoAnswers(master), FailsWith(StatusCode::kUnavailable, cluster.target()));
  }
  Must(cluster.Restart(kWorker));
  EXPECT_EQ(Must(WhoAnswers(master)), ToString(kWorker.cpu()));
}

TEST(MasterStub, GivesUpOnAFrozenTaskAtItsDeadline) {
  LocalCluster cluster = StartOneWorker();
  cluster.process(kWorker).Signal(SIGSTOP);
  const MasterStub master = Must(MasterStub::Connect(cluster.target())).WithTimeout(milliseconds(50));
  EXPECT_THAT(WhoAnswers(master), FailsWith(StatusCode::kDeadlineExceeded, ""));
}

TEST(MasterStub, CarriesLargeTensorsAndErrorsInTheBody) {
  const LocalCluster cluster = StartOneWorker();
  const MasterStub master = Must(MasterStub::Connect(cluster.target()));
  tensorflow::CreateSessionRequest create;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_UINT8 } } }
      node { name: "y" op: "Identity" input: "x" attr { key: "T" value { type: DT_UINT8 } } })",
                                                            create.mutable_graph_def()));

  tensorflow::RunStepRequest step;
  step.set_session_handle(Must(master.CreateSession(create)).session_handle());
  step.set_store_errors_in_response_body(true);
  step.add_fetch("y:0");
  EXPECT_THAT(master.RunStep({step}), IsInvalid("You must feed a value"));

  constexpr int kBytes = 8 << 20;  // Twice gRPC's default limit.
  step.add_feed()->set_name("x:0");
  tensorflow::TensorProto& value = *step.mutable_feed(0)->mutable_tensor();
  value.set_dtype(tensorflow::DT_UINT8);
  value.mutable_tensor_shape()->add_dim()->set_size(kBytes);
  value.mutable_tensor_content()->assign(kBytes, 'x');
  EXPECT_EQ(std::ranges::count(Must(Must(master.RunStep({step})).TakeTensor(0)).elements<uint8_t>(), 'x'), kBytes);
}

TEST(MasterStub, RefusesAMalformedTarget) {
  EXPECT_THAT(MasterStub::Connect("localhost:2222"), IsInvalid("'localhost:2222' is not of the form grpc://host:port"));
  EXPECT_THAT(MasterStub::Connect("grpc://localhost"), IsInvalid("is not of the form host:port"));
}

}  // namespace
}  // namespace graphmill::test
