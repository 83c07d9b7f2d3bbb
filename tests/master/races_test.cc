// Many threads at once on each thing that steps share, with no socket between them, which ThreadSanitizer could not
// see through.

#include <future>
#include <thread>

#include "common/turn.h"
#include "master/dry_run.h"
#include "master/master.h"
#include "master/partition.h"
#include "tests/support/graph_builder.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

using Form = GraphBuilder::Form;

constexpr int kThreads = 4;
constexpr int kRounds = 50;
constexpr int kSteps = kThreads * kRounds;
constexpr DType kInt = DType::kInt64;

// Calls `work` with each number below kSteps.
void Race(const std::function<void(int64_t)>& work) {
  std::vector<std::jthread> threads(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads[first] = std::jthread([&, first] {
      for (int64_t number = first; number < kSteps; number += kThreads) work(number);
    });
  }
}

class Races : public testing::Test {
 protected:
  using Result = StatusOr<std::vector<Tensor>>;

  void Open() { Must(session_->Extend(g_.graph(), version_)); }

  // An Out without a dtype is a target. An impatient step is given up as soon as it has started.
  Result Run(const Outs& wanted, int64_t fed = 0, bool impatient = false) {
    compiler::StepSignature signature = {.feeds = {fed_.tensor}};
    for (const Out& out : wanted)
      out.dtype == DType::kInvalid ? signature.targets.push_back(out.node) : signature.fetches.push_back(out.tensor);
    const auto outcome = std::make_shared<std::promise<Result>>();
    kernels::Cancellation abandoned;
    const auto start = [&] {
      session_->Run(Must(session_->Plan(signature)), {Scalar(fed)}, {.traced = fed % 3 == 1}, abandoned,
                    [outcome](StatusOr<master::Step::Results> results) {
                      outcome->set_value(results.ok() ? Result(results->fetched) : results.status());
                    });
    };
    fed % 2 == 0 ? Turn::Take(start) : start();  // Outside a turn, the step goes to other threads.
    if (impatient) abandoned.Cancel(Cancelled("Too slow"));
    return outcome->get_future().get();
  }
  int64_t Value(const Out& out, int64_t fed = 0) { return Must(Run({out}, fed))[0].item<int64_t>(); }

  Out Int(int64_t value) { return g_.Constant(value); }

  GraphBuilder g_;
  const Out fed_ = g_.Placeholder(kInt);
  const std::unique_ptr<master::Server> server_ = Must(master::Server::StartEmbedded());
  int64_t version_ = 0;
  const std::shared_ptr<master::Session> session_ = [&] {
    tensorflow::CreateSessionRequest request;
    const auto response = Must(server_->master().CreateSession(request));
    version_ = response.graph_version();
    return Must(server_->master().Find(response.session_handle()));
  }();
};

TEST_F(Races, AVariableLosesNoUpdateAndNoReadTears) {
  const Out size = g_.Constant(Vector({20'000}));
  const Out variable = g_.Variable("v", kInt);
  const Out start = g_.Op("AssignVariableOp", {variable, g_.Op("Fill", {size, Int(0)})});
  const Out add = g_.Op("AssignAddVariableOp", {variable, g_.Op("Fill", {size, Int(1)})});
  const Out read = g_.Op("ReadVariableOp", {variable}, {{"dtype", kInt}});
  const Out least = g_.Op("Min", {read, g_.Constant(0)});
  const Out spread = g_.Op("Sub", {g_.Op("Max", {read, g_.Constant(0)}), least});
  const Out reference = g_.Op("VariableV2", {}, {{"dtype", kInt}, {"shape", Shape()}});
  const Out start_reference = g_.Op("Assign", {reference, Int(0)});
  const Out add_to_reference = g_.Op("AssignAdd", {reference, Int(1)});
  Open();
  Must(Run({start, start_reference}));
  Race([&](int64_t i) { EXPECT_THAT(Must(Run({spread, add_to_reference, add}, i))[0], IsTensor(Scalar<int64_t>(0))); });
  EXPECT_EQ(Value(least), kSteps);
  EXPECT_EQ(Value(reference), kSteps);
}

TEST_F(Races, AQueueGivesEachItemOnceWhileOthersGiveUp) {
  const Attrs attrs = {{"component_types", std::vector{kInt}}};
  const Out queue = g_.Op("FIFOQueueV2", {}, {{"component_types", std::vector{kInt}}, {"capacity", int64_t{2}}});
  const Out put = g_.Op("QueueEnqueueV2", {queue, fed_});
  const Out take = g_.Op("QueueDequeueV2", {queue}, attrs);
  const Out never = g_.Op("QueueDequeueV2", {g_.Op("FIFOQueueV2", {}, attrs)}, attrs);
  Open();
  const std::jthread producers([&] { Race([&](int64_t i) { Must(Run({put}, i)); }); });
  std::atomic<int64_t> sum = 0;
  Race([&](int64_t i) {
    sum += Value(take, i);
    EXPECT_TRUE(absl::IsCancelled(Run({never}, i, /*impatient=*/true).status()));
  });
  EXPECT_EQ(sum, kSteps * (kSteps - 1) / 2);
}

TEST_F(Races, ATableKeepsEveryKey) {
  const Out table = g_.Op("MutableHashTableV2", {}, {{"key_dtype", kInt}, {"value_dtype", kInt}});
  const Out insert = g_.Op("LookupTableInsertV2", {table, fed_, fed_});
  const Out found = g_.Op("LookupTableFindV2", {table, fed_, Int(-1), After(insert)});
  const Out all = g_.Op("LookupTableExportV2", {table}, {{"Tkeys", kInt}, {"Tvalues", kInt}});
  const Out size = g_.Op("LookupTableSizeV2", {table});
  Open();
  Race([&](int64_t i) { EXPECT_THAT(Must(Run({found, all}, i))[0], IsTensor(Scalar(i))); });
  EXPECT_EQ(Value(size), kSteps);
}

TEST_F(Races, AnIteratorGivesEachElementOnceAndRestartsUnderItsReaders) {
  const auto structured = [](Attrs attrs = {}) {
    attrs.Set("output_types", std::vector{kInt});
    attrs.Set("output_shapes", std::vector{Shape()});
    return attrs;
  };
  const auto calling = [&](const GraphBuilder::Body& body) {
    return structured({{"f", g_.Function({fed_}, body)}, {"Targuments", std::vector<DType>()}});
  };
  const auto range = [&](const Out& start, const Out& stop) {
    return g_.Op("RangeDataset", {start, stop, Int(1)}, structured());
  };
  Out data = range(Int(0), Int(kSteps));
  data = g_.Op("ParallelMapDatasetV2", {data, Int(3)}, calling([&](const Outs& x) { return g_.Ops("Neg", x); }));
  data =
      g_.Op("ParallelInterleaveDatasetV4", {data, Int(2), Int(1), Int(1), Int(1), Int(2)}, calling([&](const Outs& x) {
              return Outs{range(x[0], g_.Op("AddV2", {x[0], Int(1)}))};
            }));
  data = g_.Op("PrefetchDataset", {data, Int(4)}, structured());
  const Out iterator =
      g_.Op("IteratorV2", {}, structured({{"shared_name", std::string()}, {"container", std::string()}}));
  const Out restart = g_.Op("MakeIterator", {data, iterator});
  const Out next = g_.Op("IteratorGetNext", {iterator}, structured());
  Open();
  Must(Run({restart}));
  std::atomic<int64_t> sum = 0;
  Race([&](int64_t i) { sum -= Value(next, i); });
  EXPECT_EQ(sum, kSteps * (kSteps - 1) / 2);
  Race([&](int64_t i) { Run({i % 7 == 0 ? restart : next}, i, /*impatient=*/i % 5 == 0).IgnoreError(); });
  Must(Run({restart}));
  EXPECT_EQ(Value(next), 0);
}

TEST_F(Races, CostlyKernelsOfConcurrentStepsShareThePool) {
  const Out ones = g_.Op("Fill", {g_.Constant(Vector({128, 128})), g_.Constant(1.0F)});
  const Out sum = g_.Op("AddV2", {g_.Op("MatMul", {ones, ones}), g_.Op("MatMul", {ones, g_.Op("Square", {ones})})});
  const Out most = g_.Op("Max", {sum, g_.Constant(Vector({0, 1}))});
  Open();
  Race([&](int64_t i) {
    if (i < 4 * kThreads) {
      EXPECT_THAT(Must(Run({most}, i))[0], IsTensor(Scalar(256.0F)));
    }
  });
}

// The executors of three tasks, whose tokens each reach their receiver on a thread of the pool.
TEST_F(Races, TheSharesOfALoopMeetOrAreAborted) {
  const std::vector<TaskId> tasks = {{"worker", 0}, {"worker", 1}, {"worker", 2}};
  int turn = 0;
  g_.device = [&] { return OnTask(turn++ % 3); };
  const Out count = g_.While(
      Form::kDataflow, {Int(0)}, {Int(5)}, [&](const Outs& v) { return g_.Ops("Less", v); },
      [&](const Outs& v) {
        return g_.Ops("AddV2", {v[0], Int(1)});
      })[0];
  master::DryRun placed = Must(master::DryRun::Of(g_.graph(), {tasks, false, {.fetches = {count.tensor}}}));
  std::vector<std::shared_ptr<worker::Plan>> plans;
  for (const auto& share : master::Partition(std::move(placed.graph), tasks)) {
    plans.push_back(
        std::make_shared<worker::Plan>(std::make_shared<kernels::SessionScope>(), [share] { return share.second; }));
  }
  using Executors = std::array<std::shared_ptr<worker::Executor>, 3>;
  Race([&](int64_t i) {
    std::promise<Executors> started;
    const auto send = [executors = started.get_future().share()](const TaskId& to, const worker::Token& token) {
      RunOnThread([executors, to, token] { Turn::Take([&] { executors.get()[to.index]->Deliver(token); }); });
    };
    Executors executors;
    std::array<std::future<Status>, 3> outcomes;
    Tensor fetched;
    for (int task = 0; task < 3; ++task) {
      std::promise<Status> outcome;
      outcomes[task] = outcome.get_future();
      executors[task] = worker::Executor::Start(
          plans[task], /*traced=*/i % 3 == 0,
          {send, [&](int /*edge*/, const Tensor& value) { fetched = value; },
           [outcome = std::move(outcome)](const Status& status, link::Trace*) mutable { outcome.set_value(status); }});
    }
    started.set_value(executors);
    const bool aborts = i % 5 == 0;
    for (const auto& executor : executors) {
      executor->Glance();
      executor->Inquire([](const link::Report&) {});
      if (aborts) executor->Abort(Cancelled("Enough"));
    }
    for (auto& outcome : outcomes) EXPECT_TRUE(outcome.get().ok() || aborts);
    EXPECT_TRUE(aborts || fetched.item<int64_t>() == 5);
  });
}

}  // namespace
}  // namespace graphmill::test
