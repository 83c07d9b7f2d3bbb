#include <thread>

#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using Pending = std::future<OpRunner::Result>;

const Attrs kInts = {{"component_types", std::vector{DType::kInt32}}};

bool Waits(const Pending& op) { return op.wait_for(std::chrono::seconds(0)) != std::future_status::ready; }

// Each test has a queue of two scalars.
class QueueOps : public testing::Test {
 protected:
  OpRunner::Result Declare(int64_t capacity) {
    return op_.Run("FIFOQueueV2", {},
                   {{"component_types", std::vector{DType::kInt32}},
                    {"shapes", std::vector{Shape()}},
                    {"capacity", capacity},
                    {"shared_name", std::string("q")}});
  }
  Pending Enqueue(OpRunner& step, const Tensor& values) { return step.Start("QueueEnqueueManyV2", {queue_, values}); }
  Pending Dequeue(OpRunner& step, int count, const char* name = "QueueDequeueManyV2") {
    return step.Start(name, {queue_, Scalar(count)}, kInts);
  }
  int Size() { return op_("QueueSizeV2", {queue_}).item<int>(); }

  OpRunner op_;
  const Tensor queue_ = Must(Declare(2))[0];
};

TEST_F(QueueOps, ADequeueWaitsForAnEnqueue) {
  Pending first = op_.Start("QueueDequeueV2", {queue_}, kInts);
  Pending second = Dequeue(op_, 1);
  EXPECT_TRUE(Waits(first));
  op_("QueueEnqueueV2", {queue_, Scalar(7)});
  EXPECT_THAT(Must(first.get())[0], IsTensor(Scalar(7)));
  EXPECT_TRUE(Waits(second));
  op_("QueueEnqueueV2", {queue_, Scalar(8)});
  EXPECT_THAT(Must(second.get())[0], IsTensor(Vector({8})));
}

TEST_F(QueueOps, BatchesMayExceedTheCapacity) {
  Pending enqueue = Enqueue(op_, Vector({1, 2, 3, 4, 5}));
  EXPECT_TRUE(Waits(enqueue));
  EXPECT_EQ(Size(), 2);
  EXPECT_THAT(Must(Dequeue(op_, 3).get())[0], IsTensor(Vector({1, 2, 3})));
  Must(enqueue.get());
  EXPECT_THAT(Must(Dequeue(op_, 0).get())[0], IsTensor(Vector<int>({})));
}

TEST_F(QueueOps, ACancelledDequeueLosesNothing) {
  OpRunner doomed;
  Pending greedy = Dequeue(doomed, 4);
  Pending modest = Dequeue(op_, 1);
  Must(Enqueue(op_, Vector({1, 2, 3})).get());
  doomed.step().cancellation().Cancel(DeadlineExceeded("too late"));
  const auto timed_out = FailsWith(StatusCode::kDeadlineExceeded, "too late");
  EXPECT_THAT(greedy.get(), timed_out);
  EXPECT_THAT(Dequeue(doomed, 1).get(), timed_out);
  EXPECT_THAT(Must(modest.get())[0], IsTensor(Vector({1})));
  EXPECT_THAT(Must(Dequeue(op_, 2).get())[0], IsTensor(Vector({2, 3})));
}

TEST_F(QueueOps, ClosingRefusesNewElementsAndDrainsTheRest) {
  Pending enqueue = Enqueue(op_, Vector({1, 2, 3}));
  op_("QueueCloseV2", {queue_});
  EXPECT_THAT(Enqueue(op_, Vector({4})).get(), FailsWith(StatusCode::kCancelled, "is closed"));
  EXPECT_THAT(
      Dequeue(op_, 4).get(),
      FailsWith(StatusCode::kOutOfRange, "is closed and has insufficient elements (requested 4, current size 3)"));
  Must(enqueue.get());
  EXPECT_THAT(Must(Dequeue(op_, 4, "QueueDequeueUpToV2").get())[0], IsTensor(Vector({1, 2, 3})));
  EXPECT_THAT(Dequeue(op_, 4, "QueueDequeueUpToV2").get(), FailsWith(StatusCode::kOutOfRange, "is closed"));
}

TEST_F(QueueOps, ClosingWakesWhoeverWaits) {
  Pending dequeue = Dequeue(op_, 1);
  op_("QueueCloseV2", {queue_});
  EXPECT_THAT(dequeue.get(), FailsWith(StatusCode::kOutOfRange, "is closed"));

  op_.step().session().shared->Clear("");
  Pending enqueue = Enqueue(op_, Vector({1, 2, 3}));
  op_("QueueCloseV2", {queue_}, {{"cancel_pending_enqueues", true}});
  EXPECT_THAT(enqueue.get(), FailsWith(StatusCode::kCancelled, "was cancelled"));
  EXPECT_EQ(Size(), 2);
}

TEST_F(QueueOps, EveryElementArrivesOnceAndInOrderWhileDequeuesAreCancelled) {
  constexpr int kCount = 300;
  std::thread producer([&] {
    OpRunner step;
    for (int i = 0; i < kCount; ++i) Must(Enqueue(step, Vector({i})).get());
  });
  for (int next = 0; next < kCount;) {
    OpRunner step;
    Pending dequeue = Dequeue(step, 3);
    dequeue.wait_for(std::chrono::microseconds(50));
    step.step().cancellation().Cancel(Cancelled("impatient"));
    if (const OpRunner::Result batch = dequeue.get(); batch.ok()) {
      EXPECT_THAT(batch->at(0), IsTensor(Vector({next, next + 1, next + 2})));
      next += 3;
    }
  }
  producer.join();
}

TEST_F(QueueOps, NameWhatIsWrong) {
  EXPECT_THAT(Declare(3), IsInvalid("Shared queue 'q' has capacity 2 but requested capacity 3"));
  EXPECT_THAT(op_.Run("QueueEnqueueV2", {queue_, Vector({1})}), IsInvalid("component 0. Expected [], got [1]"));
  EXPECT_THAT(op_.Run("QueueEnqueueV2", {queue_, Scalar(1.0F)}), IsInvalid("the queue holds int32, not float"));
  EXPECT_THAT(op_.Run("QueueEnqueueV2", {queue_, Scalar(1)}, {{"timeout_ms", int64_t{5}}}), IsInvalid("'timeout_ms'"));
  EXPECT_THAT(Enqueue(op_, Scalar(1)).get(), IsInvalid("Shape mismatch"));
  EXPECT_THAT(Dequeue(op_, -1).get(), IsInvalid("-1 < 0"));
  const Tensor shapeless = op_("FIFOQueueV2", {}, kInts);
  EXPECT_THAT(op_.Run("QueueDequeueManyV2", {shapeless, Scalar(1)}, kInts), IsInvalid("specified shapes"));
  EXPECT_THAT(op_.Run("QueueEnqueueManyV2", {shapeless, Tensor(DType::kInt32, {int64_t{1} << 50, 0})}),
              FailsWith(StatusCode::kResourceExhausted, "cannot hold"));
}

TEST(ShuffleQueue, HoldsBackItsReserveUntilItIsClosed) {
  OpRunner op;
  Attrs attrs = {{"shapes", std::vector{Shape()}}, {"min_after_dequeue", int64_t{3}}, {"seed", int64_t{7}}};
  attrs.Set("component_types", std::vector{DType::kInt32});
  const Tensor queue = op("RandomShuffleQueueV2", {}, attrs);
  op("QueueEnqueueManyV2", {queue, Vector({0, 1, 2, 3, 4, 5})});
  Pending all = op.Start("QueueDequeueManyV2", {queue, Scalar(6)}, kInts);
  EXPECT_TRUE(Waits(all));
  EXPECT_THAT(op("QueueSizeV2", {queue}), IsTensor(Scalar(3)));
  EXPECT_THAT(op("QueueIsClosedV2", {queue}), IsTensor(Scalar(false)));
  op("QueueCloseV2", {queue});
  EXPECT_THAT(Must(all.get())[0], IsTensor(Vector({3, 0, 2, 5, 1, 4})));  // TensorFlow's order for this seed.
  EXPECT_THAT(op("QueueIsClosedV2", {queue}), IsTensor(Scalar(true)));
  attrs.Set("capacity", int64_t{3});
  EXPECT_THAT(op.Run("RandomShuffleQueueV2", {}, attrs), IsInvalid("min_after_dequeue 3 must be"));
}

TEST(PaddingQueue, PadsEachBatchToItsLargestElement) {
  OpRunner op;
  Attrs attrs = kInts;
  EXPECT_THAT(op.Run("PaddingFIFOQueueV2", {}, attrs), IsInvalid("as many shapes of known rank"));
  attrs.Set("shapes", std::vector{Shape{Shape::kUnknown}});
  const Tensor queue = op("PaddingFIFOQueueV2", {}, attrs);
  for (const Tensor& row : {Vector({1}), Vector({2, 3}), Vector({4, 5, 6})}) op("QueueEnqueueV2", {queue, row});
  EXPECT_THAT(op.Run("QueueEnqueueV2", {queue, Scalar(7)}), IsInvalid("Expected [?], got []"));
  EXPECT_THAT(op("QueueDequeueManyV2", {queue, Scalar(2)}, kInts), IsTensor(Tensor::Of({2, 2}, {1, 0, 2, 3})));
  EXPECT_THAT(op("QueueDequeueManyV2", {queue, Scalar(0)}, kInts), IsTensor(Tensor(DType::kInt32, {0, 0})));
  EXPECT_THAT(op("QueueDequeueV2", {queue}, kInts), IsTensor(Vector({4, 5, 6})));
}

const Attrs kFloats = {{"dtype", DType::kFloat}};

Tensor Step(int64_t step) { return Scalar(step); }

// The parameter is how the names of the ops begin: they take a resource, or a reference.
class AccumulatorOps : public testing::TestWithParam<std::string> {
 protected:
  OpRunner::Result Apply(int64_t step, const Tensor& gradient) {
    return op_.Run(GetParam() + "AccumulatorApplyGradient", {handle_, Step(step), gradient});
  }
  Pending Take(OpRunner& step, int count) {
    return step.Start(GetParam() + "AccumulatorTakeGradient", {handle_, Scalar(count)}, kFloats);
  }
  int Count() { return op_(GetParam() + "AccumulatorNumAccumulated", {handle_}).item<int>(); }

  OpRunner op_;
  const Tensor handle_ = op_(GetParam() + "ConditionalAccumulator", {},
                             {{"dtype", DType::kFloat}, {"shape", Shape{-1}}, {"shared_name", "sum"}});
};

INSTANTIATE_TEST_SUITE_P(, AccumulatorOps, testing::Values("Resource", ""));

TEST_P(AccumulatorOps, ATakeWaitsForFreshGradientsAndEndsTheirStep) {
  op_(GetParam() + "AccumulatorSetGlobalStep", {handle_, Step(5)});
  Pending take = Take(op_, 2);
  const Tensor kept = Vector({1.0F, 2.0F});
  Must(Apply(5, kept));
  Must(Apply(4, Vector({100.0F, 100.0F})));
  EXPECT_TRUE(Waits(take));
  Must(Apply(6, Vector({3.0F, 6.0F})));
  EXPECT_THAT(Must(take.get())[0], IsTensor(Vector({2.0F, 4.0F})));
  EXPECT_THAT(kept, IsTensor(Vector({1.0F, 2.0F})));
  Must(Apply(5, kept));
  EXPECT_EQ(Count(), 0);
}

TEST_P(AccumulatorOps, ACancelledTakeLosesNoGradient) {
  Pending take = Take(op_, 2);
  Must(Apply(0, Vector({1.0F})));
  op_.step().cancellation().Cancel(DeadlineExceeded("too late"));
  EXPECT_THAT(take.get(), FailsWith(StatusCode::kDeadlineExceeded, "too late"));
  EXPECT_THAT(Take(op_, 1).get(), FailsWith(StatusCode::kDeadlineExceeded, "too late"));
  EXPECT_EQ(Count(), 1);
}

TEST_P(AccumulatorOps, AResetWakesWhoeverWaits) {
  Must(Apply(0, Vector({1.0F})));
  Pending take = Take(op_, 2);
  op_.step().session().shared->Clear("");
  EXPECT_THAT(take.get(), FailsWith(StatusCode::kCancelled, "was reset"));
  EXPECT_EQ(Count(), 0);
}

TEST_P(AccumulatorOps, NameWhatIsWrong) {
  EXPECT_THAT(Apply(0, Scalar(1.0F)), IsInvalid("expected [?], got []"));
  EXPECT_THAT(Apply(0, Vector({1.0})), IsInvalid("holds dense float gradients, not dense double"));
  Must(Apply(0, Vector({1.0F})));
  EXPECT_THAT(Apply(0, Vector({1.0F, 2.0F})), IsInvalid("expected [1], got [2]"));
  EXPECT_THAT(Take(op_, 0).get(), IsInvalid("must be positive"));
}

TEST(SparseAccumulator, AveragesEachRowOverTheGradientsThatHaveIt) {
  OpRunner op;
  const Tensor handle = op("SparseConditionalAccumulator", {}, {{"dtype", DType::kFloat}, {"shape", Shape{9}}});
  const auto apply = [&](std::initializer_list<int64_t> indices, std::initializer_list<float> values) {
    return op.Run("SparseAccumulatorApplyGradient",
                  {handle, Step(0), Vector(indices), Vector(values), Vector<int64_t>({9})},
                  {{"has_known_shape", true}});
  };
  Must(apply({1, 4}, {1, 2}));
  Must(apply({}, {}));
  Must(apply({0, 4, 8}, {3, 6, 5}));
  EXPECT_THAT(apply({9}, {1}), IsInvalid("exceeded limits"));
  EXPECT_THAT(apply({1}, {1, 2}), IsInvalid("a row of values for each"));
  EXPECT_THAT(Must(op.Run("SparseAccumulatorTakeGradient", {handle, Scalar(3)}, kFloats)),
              testing::ElementsAre(IsTensor(Vector<int64_t>({0, 1, 4, 8})), IsTensor(Vector<float>({3, 1, 4, 5})),
                                   IsTensor(Vector<int64_t>({9}))));
}

}  // namespace
}  // namespace graphmill::test
