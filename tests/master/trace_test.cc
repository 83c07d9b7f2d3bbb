#include <cstdlib>
#include <fstream>
#include <random>

#include "master/clock_offsets.h"
#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

using tensorflow::NodeExecStats;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

constexpr int64_t kSecond = 1'000'000'000;

std::string Device(int task) { return ToString(TaskId{"worker", task}.cpu()); }
int64_t EndOf(const NodeExecStats& run) { return run.all_start_nanos() + run.all_end_rel_nanos(); }
int64_t Now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

class Traces : public ThreeWorkers {
 protected:
  // All the entries of one task if `name` is empty.
  std::vector<NodeExecStats> Runs(int task, const std::string& name = "") const {
    std::vector<NodeExecStats> runs;
    for (const tensorflow::DeviceStepStats& device : result_.metadata.step_stats().dev_stats()) {
      for (const NodeExecStats& run : device.node_stats()) {
        if (device.device() == Device(task) && (name.empty() || run.node_name() == name)) runs.push_back(run);
      }
    }
    return runs;
  }

  std::vector<std::string> Labels(int task, const std::string& name) const {
    std::vector<std::string> labels;
    for (const NodeExecStats& run : Runs(task, name)) labels.push_back(run.timeline_label());
    return labels;
  }

  TestSession::Result result_;
};

TEST_F(Traces, NameRealProducersAndBothEndsOfEachTransfer) {
  const Out fed = g_.Named("fed").Placeholder(DType::kInt32);
  g_.On(OnTask(1));
  const Outs fork = g_.Named("fork").Ops("Switch", {fed, g_.Named("yes").Constant(true)});
  const Out ready = g_.Named("ready").Op("NoOp", {});
  g_.On(OnTask(2));
  const Out taken = g_.Named("taken").Op("Neg", {fork[1], After(ready)});
  const Out merged = g_.Op("Merge", {g_.Op("Neg", {fork[0]}), taken});
  TestSession session = Open();
  session.options.set_trace_level(tensorflow::RunOptions::FULL_TRACE);
  result_ = Must(session.Run({merged}, {{fed, Vector({1, 2, 3})}}));

  EXPECT_THAT(Labels(1, "fork"), ElementsAre("fork = Switch(fed, yes)"));
  EXPECT_THAT(Labels(2, "taken"), ElementsAre("taken = Neg(fork:1, ^ready)"));
  const auto transfer = [](int bytes, const char* tensor, int from, int to) {
    return AllOf(StartsWith(Cat("[", bytes, "B] [")),
                 EndsWith(Cat("Mb/s] ", tensor, " from ", Device(from), " to ", Device(to))));
  };
  EXPECT_THAT(Labels(1, "RecvTensor"), ElementsAre(transfer(12, "fed", 0, 1)));
  EXPECT_THAT(Labels(2, "RecvTensor"),
              testing::UnorderedElementsAre(transfer(12, "fork:1", 1, 2), transfer(0, "^ready", 1, 2)));
  const tensorflow::TensorDescription moved = Runs(1, "RecvTensor").at(0).output(0).tensor_description();
  EXPECT_EQ(moved.allocation_description().requested_bytes(), 12);
  EXPECT_EQ(moved.shape().dim(0).size(), 3);
}

TEST_F(Traces, GiveTheShapeOfEachRunAndThePeakOfEachDevice) {
  g_.On(OnTask(1));
  const Out doubled = g_.While(
      Form::kDataflow, {g_.Constant(Tensor::Zeros(DType::kInt32, {1}))}, {},
      [&](const Outs& v) {
        return Outs{g_.Op("Less", {g_.Op("Size", v), g_.Constant(1 << 20)})};
      },
      [&](const Outs& v) {
        return Outs{g_.Named("grow").Op("ConcatV2", {v[0], v[0], g_.Constant(0)})};
      })[0];
  const Out size = g_.Op("Size", {doubled});
  g_.On(OnTask(2));
  result_ = Open().Trace({g_.Op("Neg", {size})});

  const std::vector<NodeExecStats> runs = Runs(1, "grow");
  ASSERT_EQ(runs.size(), 20);
  for (int i = 0; i < runs.size(); ++i) EXPECT_EQ(runs[i].output(0).tensor_description().shape().dim(0).size(), 2 << i);
  EXPECT_EQ(Runs(1).back().memory(0).peak_bytes(), 6 << 20);  // The last concatenation's input and output.
  EXPECT_EQ(Runs(2).back().memory(0).peak_bytes(), 0);
}

TEST_F(Traces, ListALoopsConstantsAndIdentitiesOnce) {
  g_.On(OnTask(1));
  const Out count = g_.While(
      Form::kDataflow, {g_.Constant(0)}, {},
      [&](const Outs& v) {
        return Outs{g_.Op("Less", {v[0], g_.Constant(5)})};
      },
      [&](const Outs& v) {
        const Out square = g_.Named("square").Op("Square", v);
        const Out same = g_.Named("again").Op("Identity", {g_.Named("same").Op("Identity", {square})});
        const Out one = g_.Named("one").Constant(1);
        const Out zero = g_.Named("zero").Op("Sub", {same, square});
        return Outs{g_.Op("AddV2", {g_.Op("AddV2", {v[0], zero}), one})};
      })[0];
  result_ = Open().Trace({count});

  EXPECT_EQ(Runs(1, "same").size(), 1);
  EXPECT_EQ(Runs(1, "one").size(), 1);
  EXPECT_THAT(Labels(1, "zero"), AllOf(testing::SizeIs(5), testing::Each("zero = Sub(square, square)")));
}

TEST_F(Traces, AreOnTheMastersClockWhenATasksIsFiveSecondsAhead) {
  const std::map<std::string, std::string> skew = {
      {"LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"}, {"FAKETIME", "+5"}, {"DONT_FAKE_MONOTONIC", "1"}};
  for (const auto& [name, value] : skew) setenv(name.c_str(), value.c_str(), 1);
  const Status restarted = cluster_.Restart({"worker", 1});
  for (const auto& [name, value] : skew) unsetenv(name.c_str());
  Must(restarted);
  std::ifstream maps(Cat("/proc/", cluster_.process({"worker", 1}).pid(), "/maps"));
  ASSERT_THAT(std::string(std::istreambuf_iterator(maps), {}), testing::HasSubstr("libfaketime"));

  // One value goes round and round the three tasks, so all that happens has one order.
  Out value = g_.Named("hop_0").Constant(1);
  constexpr int kHops = 30;
  for (int hop = 1; hop <= kHops; ++hop) {
    g_.On(OnTask(hop % 3));
    value = g_.Named(Cat("hop_", hop)).Op("Neg", {value});
  }
  for (const int master : {0, 1}) {
    const int64_t ahead = master == 1 ? 5 * kSecond : 0;
    std::vector<int64_t> times = {Now() + ahead};
    result_ = Open(master).Trace({value});
    for (int hop = 2; hop <= kHops; ++hop) {
      const std::vector<NodeExecStats> runs = Runs(hop % 3);
      const auto run = std::ranges::find(runs, Cat("hop_", hop), &NodeExecStats::node_name);
      ASSERT_TRUE(run != runs.end() && run != runs.begin());
      const NodeExecStats& transfer = run[-1];
      EXPECT_THAT(transfer.timeline_label(), testing::HasSubstr(Cat("] hop_", hop - 1, " from")));
      times.insert(times.end(), {transfer.all_start_nanos(), EndOf(transfer), run->all_start_nanos(), EndOf(*run)});
    }
    times.push_back(Now() + ahead);
    EXPECT_TRUE(std::ranges::is_sorted(times)) << testing::PrintToString(times);
  }
}

TEST(ClockOffsets, LetNoMessageArriveBeforeItLeft) {
  constexpr int kTasks = 6;
  constexpr int64_t kLongestTrip = 1'000'000;
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<int64_t> truth = {0};
    while (truth.size() < kTasks) truth.push_back(static_cast<int64_t>(random() % (10 * kSecond)) - 5 * kSecond);
    master::ClockOffsets clocks(kTasks);
    std::vector<std::tuple<int, int, int64_t>> messages;
    const auto send = [&](int from, int to, int64_t trip) {
      clocks.AddMessage(from, truth[from], to, truth[to] + trip);
      messages.emplace_back(from, to, truth[to] + trip - truth[from]);
    };
    for (int task = 1; task < kTasks; ++task) {
      send(0, task, static_cast<int64_t>(random() % kLongestTrip));
      send(task, 0, static_cast<int64_t>(random() % kLongestTrip));
      send(task, static_cast<int>(random() % kTasks), static_cast<int64_t>(random() % 3));
    }
    const std::vector<int64_t> offsets = clocks.Estimate();
    for (const auto& [from, to, apparent] : messages) EXPECT_GE(apparent - offsets[to] + offsets[from], 0) << seed;
    for (int task = 0; task < kTasks; ++task) EXPECT_NEAR(offsets[task], truth[task], kLongestTrip) << seed;
  }
}

TEST(ClockOffsets, LeaveClocksAloneThatMayAgree) {
  master::ClockOffsets clocks(2);
  clocks.AddMessage(0, 100, 1, 900);
  clocks.AddMessage(1, 1000, 0, 1010);
  EXPECT_THAT(clocks.Estimate(), ElementsAre(0, 0));
}

}  // namespace
}  // namespace graphmill::test
