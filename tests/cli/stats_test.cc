#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "cli/files.h"
#include "client/process.h"
#include "tests/client/trace_builder.h"
#include "tests/support/graph_builder.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kMarkup[] = R"(</script><!--<script><img src=x onerror="document.title='ran'">&amp;\)";
constexpr char kOddBytes[] = "\x1B[2J\n\xE2\x80\xA8\xFF";

class Stats : public testing::Test {
 protected:
  // What a shell command prints on both outputs. It must end with `exit_code`.
  std::string Output(const std::string& command, int exit_code = 0) const {
    const std::string script = Cat(R"(cd "$0"; PATH=${1%/*}:$PATH; exec >output 2>&1; )", command);
    const auto shell = Must(client::Process::Start({{"sh", "-c", script, folder_.path(), GRAPHMILL_PROGRAM}}));
    const int actual_code = shell->Wait().shell_code();
    std::string output = Must(cli::ReadFile(folder_.path("output")));
    EXPECT_EQ(actual_code, exit_code) << command << "\n" << output;
    return output;
  }

  static TraceBuilder WithOddNames(TraceBuilder step) {
    step.Run(0, kMarkup, Cat("<b>(", kOddBytes, ")"), 0, 7);
    step.Run(1, kOddBytes, "Neg()", 0, 5);
    step.Transfer(kMarkup, 0, 2, 7, 9);
    return step;
  }

  const ScratchFolder folder_;
};

TEST_F(Stats, PrintsEachPartOfTheAnalysis) {
  TraceBuilder step = PingPong(1000);
  step.Run(1, "_TraceLimit", "NoOp(7 later runs of nodes are left out)", 0, 0).add_memory()->set_peak_bytes(3 << 20);
  folder_.Write("step.pb", step.Bytes());
  const std::string text = Output("graphmill stats step.pb");
  for (const char* line : {
           "The step took 100 us: 2000 runs of 2 nodes on 2 devices, and 2000 transfers.",
           "7 later runs on /job:worker/replica:0/task:1/device:CPU:0 are left out",
           "Critical path: 50.0 us computing, 45.0 us transferring, 5.00 us waiting",
           "45% +40.0 us +5.00 us +1000 +loop/pong .Neg. on /job:worker/task:1",
           "40% +40.0 us +60.0 us +3.00 MiB +1000 +/job:worker/replica:0/task:1",
           "3.91 KiB +20.0 us +1000 +/job:worker/task:0 to /job:worker/task:1",
           "80% +40.0 us +1000 +Neg",
           "100% +50.0 us +2000 +loop\n",
           "task:0/device:CPU:0 ran\n  loop/ping .x1000.",
       }) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
}

TEST_F(Stats, TheCriticalPathOfARealStepNamesASlowNodeAndALargeTransfer) {
  GraphBuilder g;
  const auto fill = [&](const char* name, int rows) {
    return g.Named(name).Op("Fill", {g.Constant(Vector<int32_t>({rows, 1024})), g.Constant(1.0f)});
  };
  const auto sum = [&](const Out& matrix) { return g.Op("Sum", {matrix, g.Constant(Vector<int32_t>({0, 1}))}); };
  g.On(OnTask(0));
  const Out large = fill("large", 8192);
  g.On(OnTask(1));
  const Out slow = sum(g.Named("slow").Op("MatMul", {large, large}, {{"transpose_a", true}}));
  g.On(OnTask(2));
  g.Named("result").Op("AddV2", {sum(fill("decoy", 512)), slow});
  folder_.Write("graph.pb", g.graph().SerializeAsString());
  Output("graphmill up --workers 3 -- graphmill run graph.pb --fetch result --trace step.pb");

  EXPECT_THAT(Output("graphmill stats step.pb"),
              ContainsRegex("large .32.0 MiB. from /job:worker/task:0 to /job:worker/task:1\n"
                            ".* slow .MatMul. on /job:worker/task:1\n"));
  const json stats = json::parse(Output("graphmill stats step.pb --json"));
  std::vector<std::string> path;
  for (const json& stage : stats["critical_path"]["stages"]) path.push_back(stage["name"]);
  // A name comes again when its tensor is sent on, which the result is to the master.
  path.erase(path.begin(), std::ranges::find(path, "large"));
  EXPECT_THAT(path, testing::ElementsAre("large", "large", "slow", slow.node, slow.node, "result", "result"));
}

TEST_F(Stats, FailsWithTheCause) {
  folder_.Write("step.pb", PingPong(1).Bytes());
  EXPECT_THAT(Output("graphmill stats", 2), HasSubstr("FILE is required"));
  EXPECT_THAT(Output("head -c 99 step.pb >cut.pb; graphmill stats cut.pb", 1), HasSubstr("cut.pb is cut off"));
  EXPECT_THAT(Output("graphmill stats step.pb --html absent/a.html", 1), HasSubstr("Cannot write absent/a.html"));
  EXPECT_THAT(Output("graphmill stats step.pb --json >/dev/full", 1), HasSubstr("No space left"));
  EXPECT_THAT(Output("graphmill stats step.pb --chrome ./step.pb", 1), HasSubstr("would overwrite the trace"));
}

TEST_F(Stats, NamesStayText) {
  folder_.Write("step.pb", WithOddNames({}).Bytes());
  EXPECT_THAT(Output("graphmill stats step.pb"), AllOf(HasSubstr(absl::CEscape(kOddBytes)), Not(HasSubstr("\x1B"))));
  const json nodes = json::parse(Output("graphmill stats step.pb --json --chrome chrome.json"))["nodes"];
  EXPECT_EQ(nodes[0]["name"], kMarkup);
  EXPECT_EQ(nodes[1]["name"], "\x1B[2J\n\u2028\uFFFD");
  EXPECT_EQ(json::parse(Output("cat chrome.json"))["traceEvents"][0]["name"], kMarkup);
}

TEST_F(Stats, ChromeTraceHasAnArrowForATransferAndNoOverlapOnATrack) {
  TraceBuilder step;
  step.Run(0, "a", "Neg()", 0, 1500);
  step.Run(0, "b", "Neg()", 1000, 2000);
  step.Run(0, "c", "Neg()", 1500, 1501);
  step.Transfer("b", 0, 1, 2000, 9007);
  folder_.Write("step.pb", step.Bytes());
  const json trace = json::parse(Output("graphmill stats step.pb --chrome chrome.json >text && cat chrome.json"));
  std::vector<std::string> events;
  for (const json& event : trace["traceEvents"]) {
    if (!event.contains("cat")) continue;
    const json where = event["cat"] == "transfer" ? event.value("id", json()) : event["tid"];
    events.push_back(json{event["ph"], event["name"], event["pid"], where, event["ts"]}.dump());
  }
  EXPECT_THAT(events,
              testing::ElementsAre(R"(["X","a",1,1,0.0])", R"(["X","b",1,2,1.0])", R"(["X","c",1,1,1.5])",
                                   R"(["X","b",2,null,2.0])", R"(["s","b",1,0,2.0])", R"(["f","b",2,0,9.007])"));
}

TEST_F(Stats, ReadsAMillionEvents) {
  const std::string part = PingPong(10'000).Bytes();
  std::string bytes;
  for (int copy = 0; copy < 25; ++copy) bytes += part;  // Messages merge when they are joined.
  folder_.Write("step.pb", bytes);
  EXPECT_THAT(Output("graphmill stats step.pb"),
              HasSubstr("500000 runs of 2 nodes on 2 devices, and 500000 transfers"));
}

TEST_F(Stats, ThePageWorksInABrowser) {
  if (Output("command -v chromium || true").empty()) GTEST_SKIP() << "Needs Chromium: deploy/setup.sh browser";
  folder_.Write("<i>.pb", WithOddNames(PingPong(25'000)).Bytes());
  Output("graphmill stats '<i>.pb' --html page.html");
  const std::string user = Must(cli::ReadFile(GRAPHMILL_EXAMPLES "/../tests/cli/stats_page_user.js"));
  folder_.Write("page.html", Cat(Must(cli::ReadFile(folder_.path("page.html"))), "<script>", user, "</script>"));
  // Chromium has no sandbox for root, and here it opens one file of ours and resolves no host.
  const std::string page = Output(
      "HOME=$PWD timeout 100 chromium --headless --no-sandbox --host-resolver-rules='MAP * ~NOTFOUND' "
      "--disable-background-networking --window-size=1400,1000 --dump-dom \"file://$PWD/page.html\" 2>log");
  const size_t begin = page.find("<body>") + 6;
  const json seen = json::parse(page.substr(begin, page.rfind("</body>") - begin));

  EXPECT_EQ(seen["errors"], json::array());
  EXPECT_EQ(seen["title"], "<i>.pb · graphmill stats");
  EXPECT_EQ(seen["injectedElements"], 0);
  EXPECT_EQ(seen["byTime"], json({"loop/pong", "loop/ping", kMarkup, "\x1B[2J\n\u2028\uFFFD"}));
  EXPECT_EQ(seen["byName"], json({"\x1B[2J\n\u2028\uFFFD", kMarkup, "loop/ping", "loop/pong"}));
  EXPECT_EQ(seen["found"], json({"loop/pong"}));
  EXPECT_EQ(seen["tasks"], json({"worker 0", "worker 1", "worker 2"}));
  EXPECT_EQ(seen["flows"], 3);
  EXPECT_EQ(seen["ranges"], json({"2.50 ms in view", "338 µs in view", "20 ns in view"}));
  EXPECT_THAT(seen["tooltip"].get<std::string>(), AllOf(HasSubstr("loop/p"), HasSubstr("on the critical path")));
  EXPECT_GT(seen["criticalPixels"], 4000);
}

}  // namespace
}  // namespace graphmill::test
