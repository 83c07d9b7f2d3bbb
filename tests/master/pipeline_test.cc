// Datasets that call functions, on a task other than the master's. Expected orders and errors are TensorFlow's.

#include <ctime>
#include <thread>

#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

using namespace std::chrono_literals;
using Body = GraphBuilder::Body;

constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

// All datasets here are of one int64 tensor.
Attrs Structured(Attrs attrs = {}) {
  attrs.Set("output_types", std::vector{DType::kInt64});
  attrs.Set("output_shapes", std::vector{Shape::UnknownRank()});
  return attrs;
}

class Pipelines : public ThreeWorkers {
 protected:
  Pipelines() { g_.On(OnTask(1)); }

  Out Int(int64_t value) { return g_.Constant(value); }
  Out Range(const Out& stop) { return g_.Op("RangeDataset", {Int(0), stop, Int(1)}, Structured()); }
  Out Range(int64_t stop) { return Range(Int(stop)); }
  Out Then(const char* op, const Out& input, int64_t argument) {
    return g_.Op(op, {input, Int(argument)}, Structured());
  }

  // The body takes an element, and then what it captures.
  Out Apply(const std::string& op, const Out& input, const Body& body, const Outs& captured = {},
            const Outs& more = {}) {
    Outs parameters = {{.dtype = DType::kInt64}};
    Outs inputs = {input};
    std::vector<DType> types;
    for (const Out& out : captured) {
      parameters.push_back(out);
      inputs.push_back(out);
      types.push_back(out.dtype);
    }
    inputs.insert(inputs.end(), more.begin(), more.end());
    const char* attr = op == "FilterDataset" ? "predicate" : "f";
    return g_.Op(op, inputs, Structured({{attr, g_.Function(parameters, body)}, {"Targuments", types}}));
  }
  Out Map(const Out& input, const Body& body, const Outs& captured = {}) {
    return Apply("MapDataset", input, body, captured);
  }
  Out ParallelMap(const Out& input, const Body& body, const Outs& captured = {}) {
    return Apply("ParallelMapDatasetV2", input, body, captured, {Int(3)});
  }
  // Fails for `bad` alone.
  Body FailingAt(int64_t bad) {
    return [this, bad](const Outs& x) {
      const Out check = g_.Op("Assert", {g_.Op("NotEqual", {x[0], Int(bad)}), x[0]});
      return Outs{g_.Op("Identity", {x[0], After(check)})};
    };
  }

  Out Iterator() {
    return g_.Op("IteratorV2", {}, Structured({{"shared_name", std::string()}, {"container", std::string()}}));
  }
  Out Next(const Out& iterator) { return g_.Op("IteratorGetNext", {iterator}, Structured()); }
  // Gives the next element of a new iterator.
  Out Start(TestSession& session, const Out& dataset) {
    const Out iterator = Iterator();
    Must(session.Run({g_.Op("MakeIterator", {dataset, iterator})}));
    return Next(iterator);
  }

  // All the elements, with "!" for each error.
  static std::string Read(TestSession& session, const Out& next) {
    std::vector<std::string> seen;
    for (auto run = session.Run({next}); !absl::IsOutOfRange(run.status()) && seen.size() < 99;
         run = session.Run({next}))
      seen.push_back(run.ok() ? Join(run->values[0].elements<int64_t>(), ",") : "!");
    return Join(seen, " ");
  }

  // Whether the datasets' task soon takes next to no processor time.
  bool FallsIdle() {
    clockid_t clock = 0;
    clock_getcpuclockid(cluster_.process({"worker", 1}).pid(), &clock);
    const auto used = [clock] {
      timespec time{};
      clock_gettime(clock, &time);
      return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    for (int tries = 0; tries < 20; ++tries) {
      const auto before = used();
      std::this_thread::sleep_for(200ms);
      if (used() - before < 1ms) return true;
    }
    return false;
  }

  const Body square_ = [this](const Outs& x) { return Outs{g_.Op("Square", x)}; };
  const Body range_ = [this](const Outs& x) { return Outs{Range(x[0])}; };
  const Body dequeue_ = [this](const Outs& x) {
    return Outs{g_.Op("Cast", {Dequeue(x[1])}, {{"DstT", DType::kInt64}})};
  };
};

TEST_F(Pipelines, GiveTheirElementsAndErrorsInOrder) {
  const auto count_to = [&](const Outs& x) { return Outs{CountTo(x[0], 1, 2, Form::kFunctional)}; };
  const auto times = [&](const Outs& x) { return Outs{g_.Op("Mul", x)}; };
  const auto odd = [&](const Outs& x) { return Outs{g_.Op("Equal", {g_.Op("FloorMod", {x[0], Int(2)}), Int(1)})}; };
  const auto nested = [&](const Outs& x) { return Outs{Map(Range(x[0]), times, x)}; };
  const Out holed = Then("SkipDataset", Map(Range(9), FailingAt(1)), 0);
  const std::vector<std::pair<Out, std::string>> cases = {
      {Map(Range(4), times, {Int(10)}), "0 10 20 30"},
      {ParallelMap(Range(6), count_to), "0 1 2 3 4 5"},
      {Then("PrefetchDataset", ParallelMap(Range(5), FailingAt(2)), 2), "0 1 ! 3 4"},
      {Apply("FilterDataset", Range(6), odd), "1 3 5"},
      {Apply("FlatMapDataset", Range(4), nested), "0 0 2 0 3 6"},
      {Apply("InterleaveDataset", Range(5), range_, {}, {Int(2), Int(2)}), "0 0 1 0 1 2 0 1 2 3"},
      {Apply("InterleaveDataset", Range(5), range_, {}, {Int(3), Int(1)}), "0 0 0 1 1 0 2 1 2 3"},
      {Apply("ParallelInterleaveDatasetV4", Range(5), range_, {}, {Int(3), Int(1), Int(-1), Int(-1), Int(2)}),
       "0 0 0 1 1 0 2 1 2 3"},
      // An error costs a whole batch only right after a map.
      {Then("BatchDataset", Map(Range(9), FailingAt(1)), 4), "! 4,5,6,7 8"},
      {Then("BatchDataset", holed, 4), "! 2,3,4,5 6,7,8"},
      {Then("SkipDataset", holed, 3), "! 5 6 7 8"},
  };
  TestSession session = Open();
  for (const auto& [dataset, expected] : cases) EXPECT_EQ(Read(session, Start(session, dataset)), expected);
}

TEST_F(Pipelines, AOneShotIteratorIsReachedByItsStringHandle) {
  const FunctionName factory = g_.Function({}, [&](const Outs&) { return Outs{Map(Range(4), square_)}; });
  const Out iterator = g_.Op("OneShotIterator", {}, Structured({{"dataset_factory", factory}}));
  TestSession session = Open();
  EXPECT_THAT(session.Value(Next(iterator)), IsTensor(Scalar<int64_t>(0)));
  const Out handle = g_.Constant(session.Value(g_.Op("IteratorToStringHandle", {iterator})));
  EXPECT_EQ(Read(session, Next(g_.Op("IteratorFromStringHandleV2", {handle}))), "1 4 9");
  g_.On(OnTask(2));
  EXPECT_THAT(session.Run({Next(g_.Op("IteratorFromStringHandleV2", {handle}))}), IsInvalid("on one task"));
}

TEST_F(Pipelines, RandomStreamsGoOnOverEpochsAndRestartWithTheIterator) {
  const auto draw = [&](const Outs&) {
    const Outs inputs = {g_.Constant(Vector<int32_t>({})), Int(0), Int(kEndless)};
    return Outs{g_.Op("RandomUniformInt", inputs, {{"seed", int64_t{1}}})};
  };
  const Out iterator = Iterator();
  const Out restart = g_.Op("MakeIterator", {Then("RepeatDataset", Map(Range(1), draw), 2), iterator});
  const Out next = Next(iterator);
  TestSession session = Open();
  Must(session.Run({restart}));
  const Tensor first = session.Value(next);
  EXPECT_THAT(session.Value(next), testing::Not(IsTensor(first)));
  Must(session.Run({restart}));
  EXPECT_THAT(session.Value(next), IsTensor(first));
}

TEST_F(Pipelines, PrefetchingRunsAheadByItsBufferAndNoFurther) {
  const Out made = g_.Variable("made", DType::kInt32);
  const auto count = [&](const Outs& x) { return Outs{g_.Op("Identity", {x[0], After(Increment(x[1]))})}; };
  TestSession session = Open();
  Must(session.Run({g_.Op("AssignVariableOp", {made, g_.Constant(0)})}));
  const Out next = Start(session, Then("PrefetchDataset", Map(Range(kEndless), count, {made}), 5));
  const Out read = g_.Op("ReadVariableOp", {made}, {{"dtype", DType::kInt32}});
  for (const int expected : {6, 7}) {
    session.Value(next);
    ASSERT_TRUE(FallsIdle());
    EXPECT_THAT(session.Value(read), IsTensor(Scalar(expected)));
  }
}

TEST_F(Pipelines, TheCallsOfAParallelMapOverlap) {
  // The first call can end only once the third has begun.
  const auto meet = [&](const Outs& x) {
    const Out count = g_.Op("Cast", {g_.Op("Equal", {x[0], Int(2)})}, {{"DstT", DType::kInt32}});
    const Out tokens = g_.Op("Range", {g_.Constant(0), g_.Op("Mul", {count, g_.Constant(3)}), g_.Constant(1)});
    const Out sent = g_.Op("QueueEnqueueManyV2", {x[1], tokens});
    return Outs{g_.Op("Identity", {x[0], After(Dequeue(g_.Op("Identity", {x[1], After(sent)})))})};
  };
  TestSession session = Open();
  EXPECT_EQ(Read(session, Start(session, ParallelMap(Range(3), meet, {Queue()}))), "0 1 2");
}

TEST_F(Pipelines, AReadThatTimesOutLeavesItsElementsToTheNext) {
  const Out queue = Queue();
  const Out enqueue = g_.Op("QueueEnqueueV2", {queue, g_.Constant(7)});
  TestSession session = Open();
  const Out next = Start(session, Then("BatchDataset", Map(Range(9), dequeue_, {queue}), 2));
  Must(session.Run({enqueue}));
  session.options.set_timeout_in_ms(100);
  EXPECT_THAT(session.Run({next}), FailsWith(StatusCode::kDeadlineExceeded, ""));
  session.options.clear_timeout_in_ms();
  Must(session.Run({g_.Op("QueueEnqueueV2", {queue, g_.Constant(8)})}));
  EXPECT_THAT(session.Value(next), IsTensor(Vector<int64_t>({7, 8})));

  // A function that runs out of input ends its dataset.
  Must(session.Run({enqueue}));
  Must(session.Run({g_.Op("QueueCloseV2", {queue})}));
  EXPECT_EQ(Read(session, next), "7");
}

TEST_F(Pipelines, WorkThatNeverEndsStopsWithItsStepOrSession) {
  const auto only_first = [&](const Outs& x) { return Outs{g_.Op("Equal", {x[0], Int(0)})}; };
  const auto spin = [&](const Outs& x) {
    return Outs{CountTo(g_.Op("Mul", {x[0], Int(kEndless / 16)}), 1, 1, Form::kFunctional)};
  };
  const Out filtered = Apply("FilterDataset", Range(kEndless), only_first);
  TestSession session = Open();
  for (const Out& dataset : {filtered, Then("PrefetchDataset", filtered, 1), ParallelMap(Range(9), spin)}) {
    const Out next = Start(session, dataset);
    session.options.clear_timeout_in_ms();
    session.Value(next);
    session.options.set_timeout_in_ms(100);
    EXPECT_THAT(session.Run({next}), FailsWith(StatusCode::kDeadlineExceeded, ""));
    EXPECT_TRUE(FallsIdle());
    session.options.clear_timeout_in_ms();
  }
  // Nor does a later dataset wait for the end of what one before it was making.
  const Out cut_short = Then("TakeDataset", Then("PrefetchDataset", filtered, 1), 1);
  EXPECT_EQ(Read(session, Start(session, Then("RepeatDataset", cut_short, 3))), "0 0 0");

  session.Value(Start(session, Then("PrefetchDataset", filtered, 1)));
  Must(session.stub.CloseSession(session.New<tensorflow::CloseSessionRequest>()));
  EXPECT_TRUE(FallsIdle());
}

TEST_F(Pipelines, OneThatDependsOnItselfIsRefused) {
  const Outs iterators = {Iterator(), Iterator()};
  const auto read = [&](const Outs& x) { return Outs{Next(x[1])}; };
  TestSession session = Open();
  Must(session.Run({g_.Op("MakeIterator", {Map(Range(9), read, {iterators[1]}), iterators[0]})}));
  Must(session.Run({g_.Op("MakeIterator", {Map(Range(9), square_), iterators[1]})}));
  EXPECT_THAT(session.Value(Next(iterators[0])), IsTensor(Scalar<int64_t>(0)));
  Must(session.Run({g_.Op("MakeIterator", {Map(Range(9), read, {iterators[0]}), iterators[1]})}));
  EXPECT_THAT(session.Run({Next(iterators[0])}), FailsWith(StatusCode::kFailedPrecondition, "that same dataset"));
}

TEST_F(Pipelines, WhatIsWrongWithAFunctionShowsBeforeItIsCalled) {
  const auto renaming = [&](const std::string& op) {
    return [&, op](const Outs& x) {
      const Out result = g_.Op("Square", x);
      g_.last_node().set_op(op);
      return Outs{result};
    };
  };
  const auto recursive = [&](const Outs& x) {
    const std::string own = g_.graph().library().function().rbegin()->signature().name();
    const Attrs attrs = Structured({{"f", FunctionName{own}}, {"Targuments", std::vector<DType>()}});
    return Outs{g_.Op("FlatMapDataset", {Range(x[0])}, attrs)};
  };
  TestSession session = Open();
  EXPECT_THAT(session.Run({Map(Range(1), renaming("Unheard"))}), FailsWith(StatusCode::kNotFound, "'Unheard'"));
  EXPECT_THAT(session.Run({Apply("FlatMapDataset", Range(1), recursive)}), IsInvalid("calls itself"));
  EXPECT_THAT(session.Run({Map(Range(1), range_)}), IsInvalid("returns (variant), but MapDataset expects (int64)"));
}

TEST_F(Pipelines, StayOnOneTask) {
  const Out range = Range(3);
  TestSession session = Open();
  g_.On("");
  EXPECT_EQ(Read(session, Start(session, Map(range, square_))), "0 1 4");
  g_.On(OnTask(2));
  const Out elsewhere = Range(3);
  g_.On(OnTask(1));
  EXPECT_THAT(session.Run({Then("TakeDataset", elsewhere, 1)}), IsInvalid("Cannot colocate"));
  const Out passed_on = g_.Op("Identity", {Range(3)});
  g_.On(OnTask(2));
  EXPECT_THAT(session.Run({Then("TakeDataset", passed_on, 1)}), IsInvalid("cannot leave the task that made it"));
}

}  // namespace
}  // namespace graphmill::test
