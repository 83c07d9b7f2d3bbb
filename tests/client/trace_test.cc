#include <random>

#include <absl/strings/str_replace.h>

#include "client/error.h"
#include "client/trace/analysis.h"
#include "tests/client/trace_builder.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// In the manner of TensorFlow 2.21's server: transfers are listed apart and timed in microseconds, a received tensor
// has two more names, and there are fields that protos/ lacks.
constexpr char kTensorFlowTrace[] = R"text(step_stats {
  dev_stats {
    device: "/job:worker/replica:0/task:1/device:CPU:0"
    node_stats {
      node_name: "RecvTensor" all_start_micros: 1010 op_end_rel_micros: 50 all_end_rel_micros: 50
      timeline_label: "[2.0MB] [16.2Gb/s] edge_12_split from /job:ps/replica:0/task:0/device:CPU:0 to "
                      "/job:worker/replica:0/task:1/device:CPU:0"
    }
  }
  dev_stats {
    device: "/job:worker/replica:0/task:1/device:CPU:0"
    node_stats {
      node_name: "axis" all_start_nanos: 1061000 all_end_rel_nanos: 500 timeline_label: "axis = Const()"
    }
    node_stats {
      node_name: "sum" all_start_nanos: 1062000 all_end_rel_nanos: 8000 scheduled_nanos: 1061000
      memory { allocator_name: "mklcpu" peak_bytes: 8 allocation_records { alloc_bytes: 8 } allocator_bytes_in_use: 99 }
      output { tensor_description { dtype: DT_FLOAT shape { dim { size: 2 } dim { size: 1 } } } }
      timeline_label: "[mklcpu 4.0MB 4.0MB] sum = Sum(split_S11, axis)"
      memory_stats {}
    }
  }
  dev_stats {
    device: "/job:ps/replica:0/task:0/device:CPU:0"
    node_stats {
      node_name: "split" all_start_nanos: 1000000 all_end_rel_nanos: 10400 timeline_label: "split = Split(_recv_x_0)"
    }
  }
}
function_graphs { pre_optimization_graph {} }
)text";

template <class Function>
Status ErrorOf(Function&& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.status();
  }
  return OkStatus();
}

// Like "a >a b", where > marks a transfer.
std::string PathOf(const Trace& trace) {
  const CriticalPath path = FindCriticalPath(trace);
  EXPECT_EQ(path.computing + path.transferring + path.waiting, trace.duration());
  std::vector<std::string> names;
  for (const auto [is_transfer, index] : path.events) {
    names.push_back(is_transfer ? Cat(">", trace.edges()[trace.transfers()[index].edge].tensor)
                                : Cat(trace.nodes()[trace.runs()[index].node].name));
  }
  return Join(names, " ");
}

auto IsTally(int64_t count, int64_t time, int64_t bytes = 0) { return FieldsAre(count, time, bytes); }

TEST(Trace, SaysWhereANodeRan) {
  struct Handle {
    std::string node_name() const { return "loop/pong"; }
  };
  const Trace trace = PingPong(1).Build();
  EXPECT_EQ(trace.DeviceOf("loop/ping"), "/job:worker/replica:0/task:0/device:CPU:0");
  EXPECT_EQ(trace.TaskOf(std::string("loop/pong:0")), "/job:worker/task:1");
  EXPECT_EQ(trace.DeviceOf(Handle()), TraceBuilder::Device(1));
  EXPECT_EQ(trace.TaskOf(Handle()), "/job:worker/task:1");
  for (const char* absent : {"first", "RecvTensor", ""}) {
    EXPECT_THAT(ErrorOf([&] { trace.TaskOf(absent); }),
                FailsWith(absl::StatusCode::kNotFound, Cat("no run of node '", absent, "'")));
  }
}

TEST(Trace, ReadsTensorFlowsInEveryForm) {
  const std::string from_windows = Cat("\xEF\xBB\xBF", absl::StrReplaceAll(kTensorFlowTrace, {{"\n", "\r\n"}}));
  const std::string binary = Trace::Parse(kTensorFlowTrace).Serialize();
  tensorflow::RunMetadata metadata;
  ASSERT_TRUE(metadata.ParseFromString(binary));
  for (const Trace& trace : {Trace::Parse(from_windows), Trace::Parse(binary), Trace(metadata)}) {
    EXPECT_THAT(trace.devices(), ElementsAre(FieldsAre(testing::_, "/job:ps/task:0", 0, 0),
                                             FieldsAre(testing::_, "/job:worker/task:1", 99, 0)));
    EXPECT_THAT(trace.nodes().back(), FieldsAre("sum", "Sum", "split_S11, axis", "float[2,1]", 1));
    EXPECT_THAT(trace.edges(), ElementsAre(FieldsAre("split", 0, 1)));
    EXPECT_THAT(trace.transfers(), ElementsAre(FieldsAre(0, 10'000, 60'000, 2 << 20)));
    EXPECT_EQ(PathOf(trace), "split >split sum");
  }
}

TEST(Trace, NamesTheFileAndWhatIsWrongWithIt) {
  const std::string good = PingPong(3).Bytes();
  std::string damaged = good;
  damaged[good.find("\tloop/pong")] = 127;  // The length of the name.
  tensorflow::GraphDef graph;
  graph.add_node()->set_name("x");
  graph.mutable_node(0)->set_op("Const");
  TraceBuilder endless;
  endless.Run(0, "x", "NoOp()", 0, std::numeric_limits<int64_t>::max());
  const std::pair<std::string, const char*> cases[] = {
      {"", "step.pb is empty"},
      {"\n", "step.pb holds no step stats"},
      {"partition_graphs {}", "step.pb holds no step stats"},
      {good.substr(0, good.size() - 1), "step.pb is cut off"},
      {good.substr(0, 20), "step.pb is cut off"},
      {std::string(kTensorFlowTrace, 60), "step.pb:3:34: The text is cut off"},
      {"step_stats { dev_stats {", "step.pb:1:25: The text is cut off"},
      {"step_stats { dev_stats { device", "The text is cut off"},
      {damaged, "step.pb is damaged after byte"},
      {endless.Bytes(), "step.pb is damaged"},
      {graph.SerializeAsString(), "step.pb is not a RunMetadata. It may be a GraphDef"},
      {graph.DebugString(), R"(step.pb:1:6: Message type "tensorflow.RunMetadata" has no field named "node")"},
      {std::string("\x89PNG\r\n\x1A\n\0\0\0\rIHDR", 16), "step.pb is not a RunMetadata"},
      {std::string("\xFF\xFEs\0", 4), "step.pb is in UTF-16"},
  };
  const ScratchFolder folder;
  for (const auto& [bytes, phrase] : cases) {
    const std::string path = folder.Write("step.pb", bytes);
    EXPECT_THAT(ErrorOf([&] { Trace::Load(path); }), IsInvalid(phrase));
  }
  EXPECT_THAT(ErrorOf([&] { Trace::Load(folder.path("absent.pb")); }),
              FailsWith(absl::StatusCode::kNotFound, "absent.pb: No such file"));
}

TEST(Trace, ADamagedFileIsRefusedOrAddsUp) {
  const std::string good = PingPong(2).Bytes();
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = good;
    for (int i = 0; i <= trial % 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    accepted += ErrorOf([&] {
                  const Trace trace = Trace::Parse(bytes);
                  PathOf(trace);
                  for (const auto& device : Summarize(trace).devices) EXPECT_GE(device.idle, 0);
                }).ok();
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(0), testing::Lt(3000)));
}

TEST(TraceSummary, AddsUpByDeviceOpScopeAndPairOfTasks) {
  TraceBuilder step;
  step.Run(10, "net/a/x", "Mul()", 5, 30).add_memory()->set_peak_bytes(64);
  step.Run(10, "net/y", "Add()", 0, 10);
  step.Run(10, "net/y", "Add()", 12, 20);
  step.Run(2, "z", "Add()", 90, 100);
  step.Run(2, "_TraceLimit", "NoOp(7 later runs of nodes are left out)", 100, 100);
  step.Transfer("net/y", 10, 2, 10, 15, 100);
  step.Transfer("^net/a/x", 10, 2, 30, 40, 0);
  step.Transfer("z", 2, 10, 50, 51, 400);
  const Trace trace = step.Build();
  const TraceSummary summary = Summarize(trace);

  EXPECT_THAT(trace.devices(), ElementsAre(FieldsAre(TraceBuilder::Device(2), "/job:worker/task:2", 0, 7),
                                           FieldsAre(TraceBuilder::Device(10), "/job:worker/task:10", 64, 0)));
  EXPECT_THAT(summary.devices,
              ElementsAre(FieldsAre(ElementsAre(0), 1, 10, 90), FieldsAre(ElementsAre(2, 1), 3, 30, 70)));
  EXPECT_THAT(summary.ops, ElementsAre(FieldsAre("Add", IsTally(3, 28)), FieldsAre("Mul", IsTally(1, 25))));
  EXPECT_THAT(summary.scopes, ElementsAre(FieldsAre("net", IsTally(3, 43)), FieldsAre("net/a", IsTally(1, 25)),
                                          FieldsAre("", IsTally(1, 10))));
  EXPECT_THAT(summary.flows, ElementsAre(FieldsAre("/job:worker/task:2", "/job:worker/task:10", IsTally(1, 1, 400)),
                                         FieldsAre("/job:worker/task:10", "/job:worker/task:2", IsTally(2, 15, 100))));
  EXPECT_EQ(summary.runs_left_out, 7);
}

TEST(CriticalPath, FollowsTheInputThatCameLast) {
  for (const auto& [call, path] : {std::pair{"Add(a, a:1)", "a >a:1 end"},
                                   {"Add(a, local)", "local end"},
                                   {"Neg(a, ^slow)", "slow >^slow end"},
                                   {"Add(fed, a)", "a >a end"},
                                   {"Neg(fed)", "end"}}) {
    TraceBuilder step;
    step.Run(0, "a", "Split(fed)", 0, 10);
    step.Run(0, "slow", "MatMul(fed)", 0, 80);
    step.Run(1, "local", "Neg(fed)", 0, 30);
    step.Run(1, "unrelated", "Neg(fed)", 0, 95);
    step.Transfer("a", 0, 1, 10, 20);
    step.Transfer("a:1", 0, 1, 10, 70);
    step.Transfer("^slow", 0, 1, 80, 90);
    step.Run(1, "end", call, 100, 110);
    EXPECT_EQ(PathOf(step.Build()), path) << call;
  }
}

TEST(CriticalPath, GoesRoundALoopOnceForEachIteration) {
  const Trace trace = PingPong(1000).Build();
  const CriticalPath path = FindCriticalPath(trace);
  EXPECT_EQ(path.events.size(), 4000);
  EXPECT_THAT(path.stages, ElementsAre(FieldsAre(false, 0, "loop/ping", IsTally(1000, 10'000, 4000), 0),
                                       FieldsAre(true, 1, "loop/ping", IsTally(1000, 20'000, 4000), 0),
                                       FieldsAre(false, 1, "loop/pong", IsTally(1000, 40'000, 4000), 5000),
                                       FieldsAre(true, 0, "loop/pong", IsTally(1000, 25'000, 4000), 0)));
}

TEST(CriticalPath, EndsWhenALoopTakesNoTime) {
  TraceBuilder step;
  for (int iteration = 0; iteration < 2; ++iteration) {
    step.Run(0, "a", "Merge(b)", 0, 0);
    step.Run(0, "b", "NextIteration(a)", 0, 0);
  }
  EXPECT_EQ(PathOf(step.Build()), "a b a b");
  EXPECT_EQ(PathOf(Trace(tensorflow::RunMetadata())), "");
}

}  // namespace
}  // namespace graphmill::test
