#include <csignal>
#include <thread>

#include "client/local_cluster.h"
#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using std::chrono::milliseconds;
using testing::ElementsAre;

Value CountForEver() {
  return While(
      int64_t{0}, [](auto i) { return i >= 0; }, [](auto i) { return i + 1; });
}

// Each test runs on an embedded task and on a real process.
class Sessions : public testing::TestWithParam<bool> {
 protected:
  Session Open(const SessionOptions& options = {}) {
    if (!GetParam()) return Session(graph_, options);
    if (!cluster_) cluster_.emplace(std::map<std::string, int>{{"worker", 1}});
    return {cluster_->target(), graph_, options};
  }

  std::optional<LocalCluster> cluster_;
  Graph graph_;
  Session session_ = Open();
};
INSTANTIATE_TEST_SUITE_P(, Sessions, testing::Bool(),
                         [](const auto& kind) { return kind.param ? "Remote" : "Embedded"; });

TEST_P(Sessions, GiveFetchesAndTargetsInTheOrderAskedFor) {
  const Value x = Placeholder(float32, {-1});
  const Value doubled = x * 2;
  const Results run = session_.Run({doubled, Group({x}), x, doubled}, {.feeds = {{x, {1, 2}}}});
  EXPECT_THAT(run[0], IsTensor(Vector({2.0F, 4.0F})));
  EXPECT_FALSE(run[1].defined());
  EXPECT_THAT(run[2], IsTensor(Vector({1.0F, 2.0F})));
  EXPECT_THAT(run[3], IsTensor(run[0]));
}

TEST_P(Sessions, RefuseAFeedThatDoesNotFit) {
  const Value x = Placeholder(int32, {2});
  EXPECT_THAT(
      [&] {
        session_.Run(x, {.feeds = {{x, {1, 2, 3}}}});
      },
      ThrowsInvalid("Cannot feed a int32[3] to <Placeholder:0 int32[2]>"));
  EXPECT_THAT(
      [&] {
        session_.Run(x, {.feeds = {{x, {0.5, 1.0}}}});
      },
      ThrowsInvalid("Cannot convert the double 0.5 to int32"));
  EXPECT_THAT([&] { session_.Prepare({x}, {x}).Run(); }, ThrowsInvalid("has 1 feeds, but is given 0 values"));
}

TEST_P(Sessions, ShareNoMemoryWithTheCaller) {
  const Variable variable({0, 0});
  const Value x = Placeholder(int32, {2});
  Tensor mine = Vector({1, 2});
  session_.Run(variable.Assign(x), {.feeds = {{x, mine}}}).item<int32_t>() = 8;
  const Value constant = Constant(mine);
  mine.item<int32_t>() = 9;
  EXPECT_THAT(session_.Run({variable.Read(), constant}), testing::Each(IsTensor(Vector({1, 2}))));
}

TEST_P(Sessions, RunAPreparedStepFromManyThreadsWhileTheGraphGrows) {
  const Variable total(0);
  const Value x = Placeholder(int32, {});
  session_.Run(graph_.initializer());
  const PreparedStep add = session_.Prepare({total.AssignAdd(x)}, {x});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const GraphScope building(graph_);
      for (int i = 0; i < 50; ++i) add.Run({session_.Run(Constant(i) % 2)});
    });
  }
  threads.clear();
  EXPECT_THAT(session_.Run(total.Read()), IsTensor(Scalar(100)));
}

TEST_P(Sessions, RunStepsInTheBackground) {
  const FifoQueue queue({int32});
  std::future<Results> waiting = session_.RunAsync(queue.Dequeue());
  session_.Prepare({queue.Enqueue({7})}).RunAsync().get();
  EXPECT_THAT(waiting.get()[0], IsTensor(Scalar(7)));
}

TEST_P(Sessions, EndAStepAtItsDeadlineOrWhenAskedTo) {
  const Value endless = CountForEver();
  EXPECT_THAT([&] { session_.Run(endless, {.timeout = milliseconds(50)}); },
              Throws(StatusCode::kDeadlineExceeded, "after 50 ms"));
  EXPECT_THAT([&] { Open({.timeout = milliseconds(50)}).Run(endless); },
              Throws(StatusCode::kDeadlineExceeded, "after 50 ms"));
  std::stop_source source;
  std::future<Results> running = session_.RunAsync({endless}, {.stop = source.get_token()});
  EXPECT_THAT(session_.Run(Constant(1)), IsTensor(Scalar(1)));
  source.request_stop();
  EXPECT_THAT([&] { running.get(); }, Throws(StatusCode::kCancelled, ""));
}

TEST_P(Sessions, RefuseStepsOnceClosed) {
  const FifoQueue started({int32});
  const FifoQueue never({int32});
  std::future<Results> waiting = session_.RunAsync({started.Enqueue({1}), never.Dequeue()[0]});
  session_.Run(started.Dequeue());
  session_.Close();
  EXPECT_THAT([&] { waiting.get(); }, Throws(StatusCode::kCancelled, "closed"));
  EXPECT_THAT([&] { session_.Run(Constant(1)); }, Throws(StatusCode::kFailedPrecondition, "closed"));
}

TEST_P(Sessions, DifferentiateALoopThatTheyHaveRunAlready) {
  const Value x = Placeholder(float32, {});
  const Value cube = std::get<1>(While(
      std::tuple{0, 1.0F}, [](auto i, auto) { return i < 3; },
      [&](auto i, auto p) {
        return std::tuple{i + 1, p * x};
      }));
  const Value y = Identity(cube).Named("y");
  const RunOptions at_two = {.feeds = {{x, 2}}, .trace = true};
  EXPECT_THAT(session_.Run(y, at_two), IsTensor(Scalar(8.0F)));
  const Value slope = Gradients(y, {x})[0];
  EXPECT_THAT(session_.Run(slope, at_two), IsTensor(Scalar(12.0F)));
  const Results run = session_.Run({y, Gradients(slope, {x})[0]}, at_two);
  EXPECT_THAT(run, ElementsAre(IsTensor(Scalar(8.0F)), IsTensor(Scalar(12.0F))));
  EXPECT_EQ(run.trace().DeviceOf(y), session_.ListDevices()[0].name);
}

TEST(Cluster, RunsALoopWithATensorArrayAndItsGradientAcrossTasks) {
  const LocalCluster cluster({{"ps", 1}, {"worker", 2}});
  const Graph graph;
  const Variable w = On("/job:ps/task:0", [] { return Variable(0.5F); });
  const TensorArray terms = TensorArray(float32, 4).Write(0, On("/job:worker/task:1", [&] { return w * w; }));
  const auto [n, all] = While(
      std::tuple{Constant(1), terms}, [](auto i, auto) { return i < 4; },
      [&](auto i, auto t) {
        return std::tuple{i + 1, t.Write(i, w * Cast(i, float32))};
      });
  const Value dw = Gradients(Sum(all.Stack()), {w})[0];
  const Session session(cluster.target(), graph);
  session.Run(graph.initializer());
  const Results run = session.Run({dw}, {.trace = true});
  EXPECT_THAT(run[0], IsTensor(Scalar(7.0F)));
  EXPECT_EQ(run.trace().TaskOf(terms), "/job:worker/task:1");
  EXPECT_EQ(run.trace().TaskOf(w), "/job:ps/task:0");
  EXPECT_EQ(session.ListDevices().size(), 3);
}

TEST(Cluster, ResetForgetsVariables) {
  const LocalCluster cluster({{"worker", 1}});
  const Graph graph;
  const Variable variable(1);
  Session(cluster.target(), graph).Run(graph.initializer());
  EXPECT_THAT(Session(cluster.target(), graph).Run(variable.IsInitialized()), IsTensor(Scalar(true)));
  Session::Reset(cluster.target());
  EXPECT_THAT(Session(cluster.target(), graph).Run(variable.IsInitialized()), IsTensor(Scalar(false)));
}

TEST(Cluster, ADeadMasterIsUnavailableAndARestartedOneHasLostTheSession) {
  LocalCluster cluster({{"worker", 1}});
  const Graph graph;
  const Value one = Constant(1);
  const Session session(cluster.target(), graph);
  std::future<Results> running = session.RunAsync({CountForEver()});
  session.Run(one);
  cluster.Kill("worker", 0);
  EXPECT_THAT([&] { running.get(); }, Throws(StatusCode::kUnavailable, cluster.target()));
  EXPECT_THAT([&] { Session(cluster.target(), graph); }, Throws(StatusCode::kUnavailable, cluster.target()));
  cluster.Restart("worker", 0);
  EXPECT_THAT([&] { session.Run(one); }, Throws(StatusCode::kAborted, "Open a new session"));
}

TEST(Cluster, AFrozenMasterIsUnavailableToo) {
  client::LocalCluster cluster = Must(client::LocalCluster::Start({{{"worker", 1}}, GRAPHMILL_PROGRAM}));
  const Graph graph;
  const Value endless = CountForEver();
  const Session session(cluster.target(), graph, {.heartbeat_timeout = std::chrono::seconds(2)});
  cluster.process({"worker", 0}).Signal(SIGSTOP);
  EXPECT_THAT([&] { session.Run(endless); }, Throws(StatusCode::kUnavailable, "stopped answering"));
  cluster.Kill({"worker", 0});
}

}  // namespace
}  // namespace graphmill::test
