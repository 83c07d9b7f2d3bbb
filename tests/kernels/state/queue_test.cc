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

}  // namespace
}  // namespace graphmill::test
