#include "cli/files.h"
#include "client/local_cluster.h"
#include "protos/master.pb.h"
#include "tests/cli/npy_file.h"
#include "tests/cli/shell.h"

namespace graphmill::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kScaleGraph[] = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node {
    name: "w" op: "VariableV2"
    attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: 2 } } } }
  }
  node { name: "init" op: "Assign" input: ["w", "x"] attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "y" op: "Mul" input: ["w", "x"] attr { key: "T" value { type: DT_FLOAT } } })";

class Command : public FromAShell {
 protected:
  Command() {
    folder_.Write("scale.pbtxt", kScaleGraph);
    folder_.Write("x.npy", NpyFile{"'<f4'", "(2,)", BytesOf<float>({1.5, 3})}.Bytes());
  }
};

TEST_F(Command, ExplainsItself) {
  EXPECT_THAT(Shell("graphmill --version"), ContainsRegex("^graphmill [0-9.]+\nexit 0"));
  for (const char* command : {"", "serve", "up", "run", "stats", "check", "status", "ops", "certs"}) {
    const std::string help = Shell(Cat("graphmill ", command, " --help"));
    EXPECT_THAT(help, Says(Cat("Example:\n  graphmill ", command), 0));
    EXPECT_EQ(Shell(Cat("graphmill help ", command)), help);
  }
}

TEST_F(Command, ExitsWith2ForWrongUsageAnd1ForAFailure) {
  const std::tuple<const char*, const char*, int> cases[] = {
      {"graphmill", "Usage:", 2},
      {"graphmill serf", "There is no command 'serf'", 2},
      {"graphmill check scale.pbtxt --cluster '{\"ps\": 7}'", "--cluster: cluster.ps must be", 2},
      {"graphmill --json ops", "The argument '--json' was not expected there", 2},
      {"graphmill run -- scale.pbtxt", "--fetch or --run is required", 2},
      {"graphmill check scale.pbtxt --json --dot", "excludes", 2},
      {"graphmill run scale.pbtxt --fetch y=", "--fetch: 'y=' is not of the form", 2},
      {"graphmill run scale.pbtxt --fetch x", "'x' with dtype float", 1},
      {"graphmill run scale.pbtxt --fetch x", " (at x)\n", 1},
      {"graphmill ops >/dev/full", "standard output", 1},
      {"graphmill ops --json >/dev/full", "standard output", 1},
      {"graphmill serve", "no cluster to join", 2},
      {"graphmill serve --transport pigeon", "--transport: pigeon", 2},
      {"graphmill serve --stuck-after -1", "--stuck-after", 2},
      {"graphmill serve --metrics-port 70000", "--metrics-port", 2},
      {"graphmill serve --heartbeat-timeout 0", "--heartbeat-timeout", 2},
      {"graphmill serve --memory-limit 1k", "--memory-limit", 2},
      {"graphmill serve --tls certs --insecure", "excludes", 2},
      {"graphmill serve --data-dir ''", "the path is empty", 2},
      {"graphmill certs certs", "--cluster or --host", 1},
      {"graphmill certs certs --host a,DNS:b", "neither a host name nor an IP address", 1},
      {"graphmill status", "--target is required", 2},
      {"graphmill serve --cluster absent.json", "absent.json: No such file", 2},
      {R"(graphmill serve --cluster '{"ps": [7]}')", "--cluster: cluster.ps[0]", 2},
      {R"(graphmill serve --cluster '{"ps": ["localhost:7"]}' --task 1)", "has no /task:1, only /job:ps/task:0", 2},
      {"TF_CONFIG={ graphmill serve", "TF_CONFIG: Malformed JSON", 2},
      {"graphmill up --workers 0", "--workers", 2},
      {"graphmill up --workers 1 true", "true", 2},
      {"graphmill up --workers 1 -- ./absent", "Cannot run './absent'", 1},
      {"graphmill run scale.pbtxt", "--fetch or --run is required", 2},
      {"graphmill run scale.pbtxt --fetch y --feed x.npy", "NAME=FILE.npy", 2},
      {"graphmill run scale.pbtxt --fetch y --target localhost:7", "grpc://host:port", 2},
      {"graphmill run absent.pb --fetch y", "Cannot read absent.pb", 1},
      {"graphmill run scale.pbtxt --fetch y --feed x=scale.pbtxt", "scale.pbtxt: it is not a .npy file", 1},
      {"graphmill run scale.pbtxt --fetch y --feed x=x.npy", "FAILED_PRECONDITION", 1},
      {"graphmill run scale.pbtxt --fetch y --init init", "--init init: ", 1},
      {"graphmill run scale.pbtxt --fetch init --feed x=x.npy --trace absent/t.pb", "Cannot write absent/t.pb", 1},
  };
  for (const auto& [script, phrase, exit_code] : cases) EXPECT_THAT(Shell(script), Says(phrase, exit_code)) << script;
}

TEST_F(Command, SuggestsTheNameThatWasMeant) {
  folder_.Write("g.pbtxt", R"(node { name: "tower/dense/logits" op: "NoOp" } node { name: "dense/logits" op: "NoOp" }
                              node { name: "images" op: "NoOp" } node { name: "x" op: "NoOp" })");
  folder_.Write("slip.pbtxt", R"(node { name: "images" op: "NoOp" } node { name: "y" op: "NoOp" input: "^image" })");
  const std::pair<const char*, const char*> cases[] = {
      {"run g.pbtxt --fetch imagse:0", "images"},
      {"run g.pbtxt --fetch X", "x"},
      {"run g.pbtxt --run logits", "dense/logits"},
      {"run g.pbtxt --run x --init dens/logit", "dense/logits"},
      {"check g.pbtxt --feed imaages", "images"},
      {"check slip.pbtxt", "images"},
      {"ops matmull", "MatMul"},
      {"chekc g.pbtxt", "check"},
      {"run g.pbtxt --fetc=x", "--fetch"},
      {"up --worker 3", "--workers"},
  };
  for (const auto& [arguments, meant] : cases)
    EXPECT_THAT(Shell(Cat("graphmill ", arguments)), HasSubstr(Cat(". Did you mean '", meant, "'?"))) << arguments;
  for (const char* far : {"y", "labels", "ogits"})
    EXPECT_THAT(Shell(Cat("graphmill run g.pbtxt --fetch ", far)), Says("was not found in the graph\n", 1)) << far;
}

TEST_F(Command, ColoursItsLogOnlyOnATerminal) {
  const std::string up = "graphmill up --workers 1 -- true";
  const std::string on_a_terminal = Cat("script -qec '", up, "' /dev/null </dev/null");
  EXPECT_THAT(Shell(Cat("TERM=xterm NO_COLOR= ", on_a_terminal)), Says("\033[", 0));
  for (const std::string& plain : {Cat("TERM=xterm ", up), Cat("TERM=xterm NO_COLOR=1 ", on_a_terminal)})
    EXPECT_THAT(Shell(plain), AllOf(Says("info", 0), Not(HasSubstr("\033[")))) << plain;
}

TEST_F(Command, RunPrintsEveryKindOfElementAsJson) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"FLOAT", "float_val: [0.1, nan, -inf]", R"(0.1,"NaN","-Infinity")"},
      {"DOUBLE", "double_val: [0.1, 1e300, inf]", R"(0.1,1e+300,"Infinity")"},
      {"HALF", "half_val: 15872", "1.5,1.5,1.5"},
      {"INT8", "int_val: [-1, 65, 0]", "-1,65,0"},
      {"UINT64", "uint64_val: [18446744073709551615, 0]", "18446744073709551615,0,0"},
      {"BOOL", "bool_val: [true, false]", "true,false,false"},
      {"COMPLEX64", "scomplex_val: [1, -2]", "[1,-2],[1,-2],[1,-2]"},
      {"STRING", R"(string_val: ["\"\n", "é", "\377"])", R"("\"\n","\u00e9","\ufffd")"},
  };
  for (const auto& [dtype, given, printed] : cases) {
    folder_.Write("c.pbtxt", Cat(R"(node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_)", dtype,
                                 R"( } } attr { key: "value" value { tensor { dtype: DT_)", dtype,
                                 " tensor_shape { dim { size: 3 } } ", given, " } } } }"));
    EXPECT_THAT(Shell("graphmill run c.pbtxt --fetch c --json"),
                Says(Cat(R"("shape":[3],"values":[)", printed, "]}"), 0));
  }
  EXPECT_EQ(Shell("graphmill run scale.pbtxt --feed x=x.npy --fetch init=w.npy --trace t.pb --json && test -s t.pb"),
            R"({"fetches":[{"name":"init","dtype":"float","shape":[2],"file":"w.npy"}],"repeats_ms":[]})"
            "\nexit 0\n");
}

TEST_F(Command, ServePrefersFlagsToTfConfigAndStopsCleanly) {
  // The cluster holds the port for us.
  auto cluster = Must(client::LocalCluster::Start({{{"worker", 1}}, GRAPHMILL_PROGRAM}));
  const std::string address = cluster.spec().begin()->second;
  folder_.Write("cluster.json", Cat("\xEF\xBB\xBF{\"ps\": {\"4\": \"", address, "\"}}\r\n"));
  const std::string serve = R"(TF_CONFIG='{"task": {"type": "chief", "index": 4}}' )"
                            "graphmill serve --cluster cluster.json --job ps --transport grpc";
  EXPECT_THAT(Shell(serve), Says(address, 1));

  cluster.Kill({"worker", 0});
  for (const char* signal : {"TERM", "INT"}) {
    EXPECT_THAT(Shell(Cat(serve, " --ready-fd 3 3>sync & read _ <sync; kill -", signal, " $!; wait $!")),
                ContainsRegex(Cat("^[^\n]* /job:ps/task:4 [^\n]* listens on grpc://", address, "\nexit 0\n$")));
  }
}

TEST_F(Command, RunNeedsNoCluster) {
  EXPECT_EQ(Shell("graphmill run --init init --feed x=x.npy --fetch y --fetch w:0 scale.pbtxt"),
            "y: float[2] = [2.25 9]\nw:0: float[2] = [1.5 3]\nexit 0\n");
}

TEST_F(Command, UpPrintsATargetWhoseVariablesOutliveARun) {
  EXPECT_EQ(Shell(R"(graphmill up --workers 1 --ps 1 >sync 2>log & read target <sync
                     graphmill run scale.pbtxt --target $target --feed x=x.npy --run init
                     GRAPHMILL_TARGET=$target graphmill run scale.pbtxt --fetch w
                     kill $!; wait $!)"),
            "w: float[2] = [1.5 3]\nexit 0\n");
}

TEST_F(Command, UpIsTransparentToItsCommand) {
  EXPECT_THAT(Shell("graphmill up --workers 1 -- printf '<%s>' [1,2] '' -- run --help"),
              Says("<[1,2]><><--><run><--help>", 0));
  EXPECT_THAT(Shell("echo in | graphmill up --workers 1 -- sh -c 'cat; exit 7'"), Says("in\n", 7));
  EXPECT_THAT(Shell("graphmill up --workers 1 -- sh -c 'kill -9 $$'"), Says("", 137));
  EXPECT_THAT(Shell(R"(graphmill up --workers 1 -- sh -c 'trap "echo told; exit 5" TERM; sleep 60 & echo >sync; wait' &
                       read _ <sync; kill $!; wait $!)"),
              Says("told", 5));
}

TEST_F(Command, UpLeavesNoProcessBehind) {
  folder_.Write("linger", "setsid sh -c 'echo >sync; sleep 60; echo survived' & wait");
  for (const char* script : {
           "graphmill up --workers 2 -- sh -c 'sh linger & read _ <sync'",
           "graphmill up --workers 2 -- sh linger & read _ <sync; kill -9 $!",
           "graphmill up --workers 2 >sync & read _ <sync; kill -9 $!",
       }) {
    EXPECT_THAT(Shell(script), AllOf(Says("task:1", 0), Not(HasSubstr("survived")))) << script;
  }
}

TEST_F(Command, UpReportsTasksThatDie) {
  EXPECT_THAT(Shell(R"(graphmill up --workers 2 >sync 2>log & read _ <sync
                       kill -9 $(sed -n 's/.*(pid \([0-9]*\)).*/\1/p' log)
                       wait $!; status=$?; cat log; (exit $status))"),
              Says("/job:worker/task:1 was killed by signal 9", 1));
}

TEST_F(Command, RunShowsAnArrayLandingWithItsFirstWrite) {
  const std::string output = Shell("graphmill up --workers 3 -- graphmill run '" GRAPHMILL_EXAMPLES
                                   "/squares.pbtxt' --fetch squares --fetch total --trace demo.pb");
  EXPECT_THAT(output, Says("squares: int32[8] = [0 1 4 9 16 25 36 49]\ntotal: int32[] = 140\n", 0));
  for (const char* placement : {"0/device:CPU:0 ran[^:]* total", "1/device:CPU:0 ran[^:]* loop/increment \\(x8\\)",
                                "2/device:CPU:0 ran[^:]* array,[^:]* loop/write \\(x8\\)"}) {
    EXPECT_THAT(output, ContainsRegex(Cat("task:", placement)));
  }
  tensorflow::RunMetadata trace;
  ASSERT_TRUE(trace.ParseFromString(Must(cli::ReadFile(folder_.path("demo.pb")))));
  EXPECT_EQ(trace.step_stats().dev_stats_size(), 3);
}

}  // namespace
}  // namespace graphmill::test
