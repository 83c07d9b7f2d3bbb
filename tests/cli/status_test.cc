#include <csignal>

#include <nlohmann/json.hpp>

#include "client/local_cluster.h"
#include "tests/cli/shell.h"
#include "tests/support/graph_builder.h"

namespace graphmill::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Three tasks, and a graph whose node `double` waits on task 0 for a dequeue on task 1, until `put` runs.
class Operating : public FromAShell {
 protected:
  Operating() {
    GraphBuilder g;
    g.On(OnTask(1));
    const std::vector types = {DType::kInt32};
    const Out queue = g.Op("FIFOQueueV2", {}, {{"component_types", types}, {"shared_name", std::string("work")}});
    const Out take = g.Named("take").Op("QueueDequeueV2", {queue}, {{"component_types", types}});
    const Out item = g.Named("item").Constant(21);
    g.Named("put").Op("QueueEnqueueV2", {queue, item});
    const Out zeros = g.Named("zeros").Op("Fill", {g.Constant(Vector({256, 1024})), g.Constant(0.0F)});
    g.Named("init").Op("AssignVariableOp", {g.Variable("weights", DType::kFloat), zeros});
    g.On(OnTask(0));
    g.Named("double").Op("AddV2", {take, take});
    folder_.Write("g.pb", g.graph().SerializeAsString());
  }

  std::string Script(const std::string& script) const {
    return Shell(Cat("export GRAPHMILL_TARGET=", cluster_.target(), R"(
                     await() { for try in $(seq 500); do eval "$1" && return; sleep 0.02; done; }
                     )",
                     script));
  }

  // Replaces task 0 with one that has `flags` and writes to `log`, for as long as the script runs.
  std::string ScriptWithTask(const std::string& flags, const std::string& script) {
    cluster_.Kill({"worker", 0});
    return Script(Cat("TF_CONFIG='", ToJson({cluster_.spec(), "worker", 0}), "' graphmill serve --ready-fd 3 ", flags,
                      " 3>sync 2>log & task=$!; read _ <sync\n", script, "\nkill $task; wait $task"));
  }

  client::LocalCluster cluster_ = Must(client::LocalCluster::Start({{{"worker", 3}}, GRAPHMILL_PROGRAM}));
};

constexpr char kReceive[] = "/job:worker/task:0: double (AddV2) waits for take from /job:worker/task:1";
constexpr char kDequeue[] = "/job:worker/task:1: take (QueueDequeueV2) waits on the queue 'work'";

TEST_F(Operating, StatusNamesTheQueueThatABlockedStepWaitsOn) {
  const std::string output = Script(R"(
      graphmill run g.pb --init init --fetch double & await 'graphmill status | grep -q queue'
      graphmill status; graphmill run g.pb --init put --fetch item; wait $!)");
  for (const char* phrase : {kReceive, kDequeue, "sessions   1", "weights  float[256,1024]  1.0", "= 42"})
    EXPECT_THAT(output, Says(phrase, 0));
  EXPECT_THAT(Script("graphmill status"), AllOf(Says("task:2 at", 0), Not(HasSubstr("waits"))));
}

TEST_F(Operating, StatusShowsDeadAndFrozenTasksPromptly) {
  cluster_.Kill({"worker", 1});
  cluster_.process({"worker", 2}).Signal(SIGSTOP);
  const std::string output = Script("timeout 10 graphmill status --json");
  ASSERT_THAT(output, Says("", 1));
  const nlohmann::json tasks = nlohmann::json::parse(output.substr(0, output.rfind("exit")))["tasks"];
  EXPECT_EQ(tasks[0]["health"], "SERVING");
  EXPECT_EQ(tasks[0]["pid"], cluster_.process({"worker", 0}).pid());
  EXPECT_GT(tasks[0]["memory"]["resident_bytes"], 1 << 20);
  EXPECT_EQ(tasks[1]["health"], "DOWN");
  EXPECT_EQ(tasks[2]["health"], "FROZEN");
  EXPECT_THAT(Shell("graphmill status --target " + cluster_.target({"worker", 1})), Says("is down", 1));
}

TEST_F(Operating, AStuckStepIsLoggedOnce) {
  const std::string output = ScriptWithTask("--stuck-after 0.1", R"(
      graphmill run g.pb --fetch double & await 'grep -q queue log'
      sleep 0.4; cat log; echo warnings: $(grep -c 'No progress for 0.1 s in step' log); kill $!)");
  EXPECT_THAT(output, AllOf(HasSubstr(Cat(kReceive, "; ", kDequeue)), Says("warnings: 1\n", 0)));
}

TEST_F(Operating, MetricsCountStepsAndBytes) {
  cluster_.Kill({"worker", 2});  // For a port that is free.
  const std::string& address = cluster_.spec().at({"worker", 2});
  const std::string port = address.substr(address.find(':') + 1);
  const std::string output =
      ScriptWithTask("--metrics-port " + port,
                     Cat(R"(
      graphmill run g.pb --init init --fetch zeros >/dev/null
      kill -9 )",
                         cluster_.process({"worker", 1}).pid(), R"(; await '! graphmill run g.pb --fetch item'
      bash -c 'exec 3<>/dev/tcp/127.0.0.1/)",
                         port, R"(; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3')"));
  for (const char* line :
       {R"(steps_total\{outcome="OK"\} [23])", R"(steps_total\{outcome="UNAVAILABLE"\} 1)", "step_seconds_count [34]",
        "steps_in_flight 0", "sessions 0", R"(received_bytes_total\{peer="/job:worker/task:1"\} 1048[0-9]{3})",
        R"(sent_bytes_total\{peer="/job:worker/task:1"\} [1-9][0-9]+)"}) {
    EXPECT_THAT(output, ContainsRegex(Cat("\ngraphmill_", line, "\n")));
  }
  EXPECT_THAT(output, Says("\nprocess_resident_memory_bytes ", 0));
  EXPECT_THAT(Shell(Cat(R"(graphmill serve --cluster '{"a": [")", address, R"("]}' --metrics-port )", port)),
              Says("Cannot serve metrics on " + address, 1));
}

}  // namespace
}  // namespace graphmill::test
