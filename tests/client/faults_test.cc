// What a program can count on when tasks freeze, stop or run short, and when other clients vanish.

#include <csignal>

#include "client/local_cluster.h"
#include "client/master_stub.h"
#include "master/step_text.h"
#include "tests/client/modes.h"
#include "tests/support/eventually.h"

namespace graphmill::test {
namespace {

using namespace std::chrono_literals;
using absl::StatusCode;

template <class Build>
auto OnTask(int index, Build build) {
  return On(Cat("/job:worker/task:", index), build);
}

class Faults : public testing::Test {
 protected:
  void Start(std::vector<std::string> flags, int tasks = 3) {
    cluster_ = Must(client::LocalCluster::Start({{{"worker", tasks}}, GRAPHMILL_PROGRAM, 60s, std::move(flags)}));
  }

  Session Open(int master = 0, const SessionOptions& options = {}) {
    return {cluster_->target({"worker", master}), graph_, options};
  }

  client::Process& Task(int index) { return cluster_->process({"worker", index}); }
  client::MasterStub Stub(int task) { return Must(client::MasterStub::Connect(cluster_->target({"worker", task}))); }
  report::Task Report(int task) { return Must(Stub(task).GetStatus()); }

  // Until the oldest step of task 0 does something that is described so.
  void AwaitDoing(const std::string& phrase) {
    ASSERT_TRUE(Eventually([&] {
      const report::Task task = Report(0);
      return task.steps_size() > 0 && Join(master::Doings(task.steps(0)), "\n").find(phrase) != std::string::npos;
    })) << phrase;
  }

  // A step that waits on task 1 for the queue, and goes on to task 2.
  std::future<Results> StartWaiting(const Session& session) {
    std::future<Results> step = session.RunAsync({taken_});
    AwaitDoing("on the queue");
    return step;
  }

  std::optional<client::LocalCluster> cluster_;
  Graph graph_;
  const FifoQueue queue_ = OnTask(1, [] { return FifoQueue({int32}, {.shared_name = "queue"}); });
  const Value taken_ = OnTask(2, [&] { return -queue_.Dequeue()[0]; });
  const Value put_ = OnTask(1, [&] { return queue_.Enqueue({5}); });
  const Variable counter_ = OnTask(1, [] { return Variable(0); });
  const Value count_ = OnTask(1, [&] { return counter_.AssignAdd(1); });
};

TEST_F(Faults, AFrozenTaskIsNamedWithinTheBoundAndHasLostNothingWhenItThaws) {
  Start({"--heartbeat-timeout", "2"});
  const Session session = Open(0, {.isolate = true});
  session.Run(counter_.initializer());
  std::future<Results> step = StartWaiting(session);
  Task(1).Signal(SIGSTOP);
  EXPECT_EQ(step.wait_for(4s), std::future_status::ready);
  EXPECT_THAT([&] { step.get(); }, Throws(StatusCode::kUnavailable, "UNAVAILABLE: /job:worker/task:1 at"));
  EXPECT_THAT([&] { session.Run(count_); }, Throws(StatusCode::kUnavailable, "silent for 2 s"));
  Task(1).Signal(SIGCONT);
  EXPECT_THAT(session.Run(count_), IsTensor(Scalar(1)));
}

TEST_F(Faults, ATaskThatIsBusyOrWaitsIsNotFrozen) {
  Start({"--heartbeat-timeout", "1.5"});
  const Value busy = OnTask(2, [] {
    const Value square = Zeros({1500, 1500});
    return While(
        square, [](auto) { return Constant(true); }, [&](auto x) { return MatMul(x, square); });
  });
  EXPECT_THAT([&] { Open().Run({busy, taken_}, {.timeout = 4s}); }, Throws(StatusCode::kDeadlineExceeded, ""));
}

TEST_F(Faults, TasksDropTheStepsAndInTimeTheSessionsOfAFrozenMaster) {
  Start({"--heartbeat-timeout", "1.5", "--reclaim-after", "0.2"});
  const Session isolated = Open(0, {.isolate = true});
  isolated.Run(counter_.initializer());
  std::future<Results> step = StartWaiting(Open());
  Task(0).Signal(SIGSTOP);
  ASSERT_TRUE(Eventually([&] { return Report(1).variables_size() == 0; }));
  Open(1).Run(put_);
  EXPECT_THAT(Open(1).Run(queue_.Size()), IsTensor(Scalar(1)));
  Task(0).Signal(SIGCONT);
  EXPECT_THAT([&] { step.get(); }, Throws(StatusCode::kUnavailable, "/job:worker/task:"));
  ASSERT_TRUE(Eventually([&] { return Stub(0).ListDevices({}).ok(); }));
  EXPECT_THAT([&] { isolated.Run(count_); }, Throws(StatusCode::kAborted, "cut off for too long"));
}

TEST_F(Faults, TheSessionOfAClientThatHasGoneIsReclaimedAndAnIdleOneIsNot) {
  Start({"--reclaim-after", "0.2"});
  const Session idle = Open();
  idle.Run(counter_.initializer());
  tensorflow::ExtendSessionRequest of_gone;
  of_gone.set_session_handle(Must(Stub(0).CreateSession({})).session_handle());
  tensorflow::ExtendSessionRequest of_returned;
  of_returned.set_session_handle(Must(Stub(0).CreateSession({})).session_handle());
  const client::MasterStub returned = Stub(0);
  of_returned.set_current_graph_version(Must(returned.ExtendSession(of_returned)).new_graph_version());

  ASSERT_TRUE(Eventually([&] { return Report(0).sessions_size() < 3; }));
  std::this_thread::sleep_for(500ms);
  EXPECT_THAT(Stub(0).ExtendSession(of_gone), FailsWith(StatusCode::kAborted, "its client was gone too long"));
  EXPECT_TRUE(returned.ExtendSession(of_returned).ok());
  EXPECT_THAT(idle.Run(count_), IsTensor(Scalar(1)));
}

TEST_F(Faults, ATaskThatIsToldToStopFinishesItsStepsAndTakesNoMore) {
  for (const int stopping : {0, 2}) {  // The step's master, and another of its tasks.
    Start({"--drain", "100"});
    const Session session = Open();
    const Value fresh = OnTask(stopping, [] { return -Constant(1); });
    std::future<Results> step = StartWaiting(session);
    Task(stopping).Signal(SIGTERM);
    const auto is_refused = Throws(StatusCode::kUnavailable, Cat("task:", stopping, " is stopping"));
    EXPECT_TRUE(Eventually([&] { return testing::Value([&] { session.Run(fresh); }, is_refused); }));
    Open(1).Run(put_);
    EXPECT_THAT(step.get()[0], IsTensor(Scalar(-5)));
    ASSERT_TRUE(Eventually([&] { return Task(stopping).Poll().has_value(); }));
    EXPECT_EQ(Task(stopping).Wait().shell_code(), 0);
  }
}

TEST_F(Faults, NotEvenALongKernelKeepsATaskFromStopping) {
  Start({"--drain", "0.1"});
  const Value slow = OnTask(1, [] {
    const Value square = Zeros({16'000, 16'000}, int32);
    return MatMul(square, square).Named("slow");
  });
  std::future<Results> step = Open().RunAsync({slow});
  AwaitDoing("running slow");
  Task(1).Signal(SIGTERM);
  EXPECT_THAT([&] { step.get(); }, Throws(StatusCode::kUnavailable, "it has stopped"));
  ASSERT_TRUE(Eventually([&] { return Task(1).Poll().has_value(); }));
  EXPECT_EQ(Task(1).Wait().shell_code(), 0);
}

TEST_F(Faults, AnIdleTaskExitsOnlyAfterItsLastClient) {
  Start({"--exit-when-idle", "0.1"});
  const Session last = Open();
  last.ListDevices();
  last.Run(counter_.initializer());
  Open().Run(count_);
  std::this_thread::sleep_for(600ms);
  EXPECT_THAT(last.Run(count_), IsTensor(Scalar(2)));
  last.Close();
  EXPECT_EQ(Task(1).Wait().shell_code(), 0);
  EXPECT_EQ(Task(0).Wait().shell_code(), 0);
  EXPECT_FALSE(Task(2).Poll());  // It has had no client yet.
}

TEST_F(Faults, ATaskOutlivesEveryWayToFillItsMemory) {
  Start({"--memory-limit", "128M"});
  const DeviceScope on_task("/job:worker/task:1");
  const auto hoard = [](const Value& item) {
    const auto [count, array] = While(
        std::tuple{0, TensorArray(item.dtype(), 0, {.dynamic_size = true})}, [](auto i, auto) { return i >= 0; },
        [&](auto i, auto so_far) {
          return std::tuple{i + 1, so_far.Write(i, item + item)};
        });
    return count + array.Size();
  };
  const Value text = Constant(std::string(30'000, 'x'));
  const Session session = Open();
  session.Run(counter_.initializer());
  int round = 0;
  for (const Value& greedy :
       {Zeros({40, 1 << 20}), hoard(Ones({1 << 18})), hoard(Ones({100})), hoard(text), Fill({1 << 20}, text)}) {
    EXPECT_THAT([&] { session.Run(greedy); }, Throws(StatusCode::kResourceExhausted, "Out of memory")) << round;
    EXPECT_THAT(session.Run(count_), IsTensor(Scalar(++round)));
  }
  EXPECT_THAT(session.Run(Max(Ones({20, 1 << 20}))), IsTensor(Scalar(1.0F)));
}

TEST_F(Faults, ASlowReceiverSlowsItsSender) {
  Start({"--memory-limit", "128M"});
  constexpr int kRounds = 20;
  // Task 2 sends 500 MiB in all and hears nothing back, while task 1 waits for the queue before it uses any.
  const DeviceScope sending("/job:worker/task:2");
  const Value zero = OnTask(1, [&] { return queue_.Dequeue()[0] - 5; });
  const auto repeat = [](int times, const Value& start, auto step) {
    return std::get<1>(While(
        std::tuple{0, start}, [&](auto i, auto) { return i < times; },
        [&](auto i, auto sum) {
          return std::tuple{i + 1, step(i, sum)};
        },
        {.parallel_iterations = 2}));
  };
  const Value total = OnTask(1, [&] { return Identity(zero); });
  const Value result = repeat(kRounds, total, [&](const Value&, const Value& outer) {
    return repeat(100, outer, [&](const Value& i, const Value& sum) {
      const Value payload = Fill({1 << 16}, i);
      return OnTask(1, [&] { return sum + Max(payload); });
    });
  });
  std::future<Results> step = Open().RunAsync({result});
  AwaitDoing("task:2: a loop waits for /job:worker/task:1 to catch up");
  Open(1).Run(put_);
  EXPECT_THAT(step.get()[0], IsTensor(Scalar(kRounds * 4950)));
}

TEST_F(Faults, AStepTouchesEachOfThirtyTwoTasks) {
  constexpr int kTasks = 32;
  Start({}, kTasks);
  Value relayed = Constant(0);
  for (int task = 0; task < kTasks; ++task) relayed = OnTask(task, [&] { return relayed + task; });
  const Results run = Open().Run({relayed}, {.trace = true});
  EXPECT_THAT(run[0], IsTensor(Scalar(kTasks * (kTasks - 1) / 2)));
  EXPECT_EQ(run.trace().devices().size(), kTasks);
}

}  // namespace
}  // namespace graphmill::test
