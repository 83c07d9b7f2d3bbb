// What steps compute across tasks, and how they fail.

#include <fstream>
#include <future>

#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

using Execution = ThreeWorkers;

TEST_F(Execution, LoopsSpanTasksInBothForms) {
  const Out limit = g_.Placeholder(DType::kInt64);
  const Outs counts = {CountTo(limit, 1, 2, Form::kDataflow), CountTo(limit, 2, 0, Form::kFunctional)};
  TestSession session = Open();
  for (const int64_t trips : {0, 1, 250}) {
    EXPECT_THAT(Must(session.Run(counts, {{limit, Scalar(trips)}})).values, testing::Each(IsTensor(Scalar(trips))));
  }
}

TEST_F(Execution, ALoopWithoutLoopCondSpansTasksToo) {
  const Out limit = g_.Placeholder(DType::kInt64);
  const Out count = CountTo(limit, 1, 2);
  for (tensorflow::NodeDef& node : *g_.graph().mutable_node()) {
    if (node.op() != "LoopCond") continue;
    node.set_op("LogicalAnd");
    node.add_input(node.input(0));
  }
  EXPECT_THAT(Open().Value(count, {{limit, Scalar<int64_t>(20)}}), IsTensor(Scalar<int64_t>(20)));
}

TEST_F(Execution, CaseTakesTheLastBranchForAnyOtherIndex) {
  const Outs arguments = {g_.Constant(3)};
  std::vector<FunctionName> branches;
  for (const char* op : {"Neg", "Square", "Sign"}) {
    g_.On(OnTask(static_cast<int>(branches.size())));
    branches.push_back(g_.Function(arguments, [&](const Outs& in) { return Outs{g_.Op(op, in)}; }));
  }
  const Out index = g_.Placeholder(DType::kInt32);
  const Out result =
      g_.Op("Case", {index, arguments[0]}, {{"branches", branches}, {"Tout", std::vector{DType::kInt32}}});
  TestSession session = Open();
  for (const auto& [chosen, expected] : {std::pair{0, -3}, {1, 9}, {2, 1}, {7, 1}, {-1, 1}}) {
    EXPECT_THAT(session.Value(result, {{index, Scalar(chosen)}}), IsTensor(Scalar(expected)));
  }
}

TEST_F(Execution, TheBranchNotTakenHasNoEffectsAndNoValue) {
  g_.On(OnTask(1));
  const Out variable = g_.Variable("v", DType::kInt32);
  const Out predicate = g_.Placeholder(DType::kBool);
  TestSession session = Open();
  Must(session.Run({g_.Op("AssignVariableOp", {variable, g_.Constant(0)})}));
  const auto increment = [&](const Outs& in) {
    Increment(in[0]);
    return Outs();
  };
  const Out conditional =
      g_.Cond(Form::kFunctional, predicate, {variable}, increment, [](const Outs&) { return Outs(); })[0];
  for (const bool taken : {true, false, true}) Must(session.Run({conditional}, {{predicate, Scalar(taken)}}));
  EXPECT_THAT(session.Value(Increment(variable)), IsTensor(Scalar(3)));
  EXPECT_THAT(session.Run({g_.Op("Switch", {predicate, predicate})}, {{predicate, Scalar(true)}}),
              IsInvalid("does not have value"));
}

TEST_F(Execution, LargeTensorsAndListsCrossTasksWhole) {
  g_.On(OnTask(1));
  const Out numbers = g_.Op("Range", {g_.Constant(0), g_.Constant(3'000'000), g_.Constant(1)});
  const Out rows = g_.Op("Reshape", {numbers, g_.Constant(Vector({3, -1}))});
  const Out list = g_.Op("TensorListFromTensor", {rows, g_.Constant(-1)});
  g_.On(OnTask(2));
  const Out stacked = g_.Op("TensorListStack", {list, g_.Constant(-1)}, {{"element_dtype", DType::kInt32}});
  const Out same = g_.Op("All", {g_.Op("Equal", {stacked, rows}), g_.Constant(Vector({0, 1}))});
  const Out largest = g_.Op("Max", {stacked, g_.Constant(1)});
  EXPECT_THAT(Must(Open().Run({same, largest})).values,
              testing::ElementsAre(IsTensor(Scalar(true)), IsTensor(Vector({999'999, 1'999'999, 2'999'999}))));
}

TEST_F(Execution, LargeTensorsGoThroughSharedMemoryUnlessTheTransportIsGrpc) {
  g_.On(OnTask(0));
  const Out start = g_.Placeholder(DType::kInt32);
  const Out numbers = g_.Op("Range", {start, g_.Constant(100'000), g_.Constant(1)});
  g_.On(OnTask(1));
  const Out least = g_.Op("Min", {numbers, g_.Constant(0)});
  for (const std::string transport : {"auto", "grpc"}) {
    client::LocalCluster cluster = Must(client::LocalCluster::Start(
        {.jobs = {{"worker", 2}}, .program = ProgramBesideThisOne(), .flags = {"--transport", transport}}));
    TestSession session(cluster.target(), g_, config_);
    for (int i = 0; i < 10; ++i) EXPECT_THAT(session.Value(least, {{start, Scalar(i)}}), IsTensor(Scalar(i)));
    std::ostringstream mappings;
    mappings << std::ifstream(Cat("/proc/", cluster.process({"worker", 1}).pid(), "/maps")).rdbuf();
    EXPECT_EQ(mappings.str().find("/memfd:graphmill") != std::string::npos, transport == "auto");
  }
}

TEST_F(Execution, ListsWithOneItemSetAddUpAsOthersDo) {
  const Attrs ints = {{"element_dtype", DType::kInt32}};
  const Out any = g_.Constant(-1);
  const auto one_item = [&](int index, int value, int length = 3) {
    const Out unset = g_.Op("TensorListReserve", {g_.Constant(Tensor(DType::kInt32, {0})), g_.Constant(length)}, ints);
    return g_.Op("TensorListSetItem", {unset, g_.Constant(index), g_.Constant(value)});
  };
  const auto sum = [&](const Outs& lists) { return g_.Op("TensorListStack", {g_.Op("AddN", lists), any}, ints); };
  const Out full = g_.Op("TensorListFromTensor", {g_.Constant(Vector({1, 2, 3})), any});
  TestSession session = Open();
  EXPECT_THAT(Must(session.Run({sum({one_item(2, 10), full, one_item(2, 100), full}), sum({full})})).values,
              testing::ElementsAre(IsTensor(Vector({2, 4, 116})), IsTensor(Vector({1, 2, 3}))));
  EXPECT_THAT(session.Value(sum({one_item(0, 5), one_item(2, 7)})), IsTensor(Vector({5, 0, 7})));
  EXPECT_THAT(session.Run({sum({full, one_item(0, 5, 4)})}), IsInvalid("a list with 3 elements"));
  EXPECT_THAT(session.Run({sum({full, one_item(3, 5)})}), IsInvalid("a list with 3 elements"));
}

TEST_F(Execution, CostlyKernelsRunSideBySide) {
  Outs products;
  const Out dims = g_.Constant(Vector({128, 128}));
  for (const float value : {1.0F, 2.0F, 3.0F, 4.0F}) {
    const Out matrix = g_.Op("Fill", {dims, g_.Constant(value)});
    products.push_back(g_.Op("MatMul", {matrix, matrix}));
  }
  const Out smallest = g_.Op("Min", {g_.Op("AddN", products), g_.Constant(Vector({0, 1}))});
  EXPECT_THAT(Open().Value(smallest), IsTensor(Scalar(128.0F * 30)));
}

TEST_F(Execution, AReferenceIsReadAfterItsConsumersControlInputsOnAnyTask) {
  g_.On(OnTask(1));
  const Attrs int32 = {{"T", DType::kInt32}};
  const Out variable = g_.Op("VariableV2", {}, {{"dtype", DType::kInt32}, {"shape", Shape()}});
  const Out initialise = g_.Op("Assign", {variable, g_.Constant(1)}, int32);
  const Out alias = g_.Op("Identity", {variable});
  g_.On(OnTask(2));
  const Out add = g_.Op("AssignAdd", {variable, g_.Op("Neg", {g_.Constant(-10)}), After(alias)}, int32);
  const Out far = g_.Op("Neg", {variable, After(add)});
  g_.On(OnTask(1));
  const Out near = g_.Op("Neg", {alias, After(add)});
  TestSession session = Open();
  EXPECT_THAT(session.Run({far}), FailsWith(StatusCode::kFailedPrecondition, "Attempting to use uninitialized value"));
  Must(session.Run({initialise}));
  EXPECT_THAT(Must(session.Run({far, near})).values, testing::Each(IsTensor(Scalar(-11))));
}

TEST_F(Execution, AWaitingOpHoldsUpNoSend) {
  g_.On(OnTask(1));
  const Out queue = Queue();
  const Out taken = Dequeue(queue);
  const Out sent = g_.Op("Neg", {g_.Constant(4)});
  g_.On(OnTask(2));
  const Out put = g_.Op("QueueEnqueueV2", {queue, g_.Op("Square", {sent})});
  EXPECT_THAT(Must(Open().Run({taken, put})).values[0], IsTensor(Scalar(16)));
}

TEST_F(Execution, ConcurrentStepsLoseNoUpdate) {
  g_.On(OnTask(2));
  const Out variable = g_.Variable("v", DType::kInt32);
  const Out initialise = g_.Op("AssignVariableOp", {variable, g_.Constant(0)});
  const Out sum = Increment(variable);
  Must(Open().Run({initialise}));
  constexpr int kClients = 6;
  std::vector<std::future<void>> clients(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients[client] = std::async(std::launch::async, [&, session = Open(client % 3)]() mutable {
      for (int step = 0; step < 100; ++step) session.Value(sum);
    });
  }
  for (std::future<void>& client : clients) client.get();
  EXPECT_THAT(Open().Value(sum), IsTensor(Scalar(601)));
}

using Failure = ThreeWorkers;

TEST_F(Failure, TheCauseIsReportedAndTheNextStepIsUnharmed) {
  const Out x = g_.Placeholder(DType::kInt32);
  g_.On(OnTask(1));
  const Out quotient = g_.Named("quotient").Op("FloorDiv", {g_.Constant(12), x});
  g_.On(OnTask(2));
  const Out result = g_.Op("AddV2", {quotient, x});
  TestSession session = Open();
  for (int round = 0; round < 50; ++round) {
    ASSERT_THAT(session.Run({result}, {{x, Scalar(0)}}),
                IsInvalid("From /job:worker/task:1: Integer division by zero [[{{node quotient}}]]"));
    ASSERT_THAT(session.Value(result, {{x, Scalar(4)}}), IsTensor(Scalar(7)));
  }
}

TEST_F(Failure, AKernelsPhraseReachesTheClientFromAnotherTask) {
  g_.On(OnTask(2));
  const Outs array = g_.Ops("TensorArrayV3", {g_.Constant(3)}, {{"dtype", DType::kFloat}});
  EXPECT_THAT(Open().Run({g_.Op("TensorArrayWriteV3", {array[0], g_.Constant(3), g_.Constant(1.0F), array[1]})}),
              IsInvalid("Tried to write to index 3 but array is not resizeable and size is: 3"));
}

TEST_F(Failure, AMessageThatIsNotUtf8StillArrives) {
  const Out check = g_.Op("Assert", {g_.Constant(false), g_.Constant<std::string>("caf\xe9")});
  EXPECT_THAT(Open().Run({check}), IsInvalid("assertion failed: [caf"));
}

TEST_F(Failure, ATensorPastMemoryIsRefused) {
  g_.On(OnTask(1));
  const Out huge = g_.Op("Fill", {g_.Constant(Vector({1 << 20, 1 << 22})), g_.Constant(1.0F)});
  EXPECT_THAT(Open().Run({huge}), FailsWith(StatusCode::kResourceExhausted, "[1048576,4194304]"));
}

TEST_F(Failure, ATimeoutStopsAnEndlessLoopAndNamesItsTasks) {
  const Out limit = g_.Placeholder(DType::kInt64);
  const Out count = CountTo(limit, 1, 2);
  TestSession session = Open();
  const Feeds short_run = {{limit, Scalar<int64_t>(3)}};
  session.Value(count, short_run);
  session.options.set_timeout_in_ms(100);
  EXPECT_THAT(session.Run({count}, {{limit, Scalar(INT64_MAX)}}),
              FailsWith(StatusCode::kDeadlineExceeded, "/job:worker/task:1, /job:worker/task:2"));
  session.options.Clear();
  EXPECT_THAT(session.Value(count, short_run), IsTensor(Scalar<int64_t>(3)));
}

TEST_F(Failure, ADequeueThatTimedOutTakesNoElement) {
  g_.On(OnTask(1));
  const Out queue = Queue();
  const Out taken = Dequeue(queue);
  const Out put = g_.Op("QueueEnqueueV2", {queue, g_.Constant(5)});
  TestSession session = Open();
  session.options.set_timeout_in_ms(100);
  EXPECT_THAT(session.Run({taken}), FailsWith(StatusCode::kDeadlineExceeded, "timed out after 100 ms"));
  session.options.Clear();
  Must(session.Run({put}));
  EXPECT_THAT(session.Value(taken), IsTensor(Scalar(5)));
}

// A step that waits on task 1 for ever, once it has said so.
class StuckStep : public ThreeWorkers {
 protected:
  StuckStep() {
    g_.On(OnTask(2));
    const Out signal = Queue();
    const Out announce = g_.Op("QueueEnqueueV2", {signal, g_.Constant(1)});
    const Out hear = Dequeue(signal);
    g_.On(OnTask(1));
    const Out stuck = Dequeue(Queue());
    other_ = g_.Op("Neg", {g_.Constant(1)});
    close_ = session_.New<tensorflow::CloseSessionRequest>();
    outcome_ = std::async(std::launch::async, [this, announce, stuck] {
      return session_.Run({announce, stuck}).status();
    });
    Open().Value(hear);
  }

  Out other_;
  TestSession session_ = Open();
  tensorflow::CloseSessionRequest close_;
  std::future<Status> outcome_;
};

TEST_F(StuckStep, EndsWhenItsSessionCloses) {
  Must(session_.stub.CloseSession(close_));
  EXPECT_THAT(outcome_.get(), FailsWith(StatusCode::kCancelled, "closed"));
}

TEST_F(StuckStep, EndsWhenItsTaskDiesAndItsSessionKnowsOfTheRestart) {
  cluster_.Kill({"worker", 1});
  EXPECT_THAT(outcome_.get(), FailsWith(StatusCode::kUnavailable, "/job:worker/task:1"));
  EXPECT_THAT(session_.Run({other_}), FailsWith(StatusCode::kUnavailable, "/job:worker/task:1"));
  Must(cluster_.Restart({"worker", 1}));
  EXPECT_THAT(session_.Run({other_}), FailsWith(StatusCode::kAborted, "/job:worker/task:1 has restarted"));
  EXPECT_THAT(Open().Value(other_), IsTensor(Scalar(-1)));
}

TEST_F(Failure, ATaskThatHasNotStartedIsWaitedForOnlyByStepsThatNeedIt) {
  cluster_.Kill({"worker", 2});
  g_.On(OnTask(1));
  const Out present = g_.Op("Neg", {g_.Constant(1)});
  g_.On(OnTask(2));
  const Out late = g_.Op("Neg", {present});
  TestSession session = Open();
  EXPECT_THAT(session.Value(present), IsTensor(Scalar(-1)));
  session.options.set_timeout_in_ms(200);
  EXPECT_THAT(session.Run({late}),
              FailsWith(StatusCode::kDeadlineExceeded, "waiting for an answer from /job:worker/task:2"));
  session.options.Clear();
  std::future<Tensor> value = std::async(std::launch::async, [&] { return session.Value(late); });
  Must(cluster_.Restart({"worker", 2}));
  EXPECT_THAT(value.get(), IsTensor(Scalar(1)));
}

}  // namespace
}  // namespace graphmill::test
