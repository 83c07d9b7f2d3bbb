#include <sched.h>

#include <atomic>
#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "common/parallel.h"
#include "common/turn.h"

namespace graphmill {
namespace {

TEST(Turn, RunsDeferredJobsInOrderAndFlushesLast) {
  std::string order;
  Turn::Take([&] {
    FlushSoon([&] { order += "flush"; });
    RunSoon([&] {
      RunSoon([&] { order += "c "; });
      order += "b ";
    });
    order += "a ";
  });
  EXPECT_EQ(order, "a b c flush");
}

TEST(Turn, SlowWorkHoldsUpNothing) {
  int handovers = 0;
  Turn::Take(
      [] {
        bool flushed = false;
        const auto ran_on = std::make_shared<std::promise<std::thread::id>>();
        FlushSoon([&] { flushed = true; });
        RunSoon([ran_on] { ran_on->set_value(std::this_thread::get_id()); });
        BeforeSlowWork();
        BeforeSlowWork();
        EXPECT_TRUE(flushed);
        EXPECT_NE(ran_on->get_future().get(), std::this_thread::get_id());
      },
      [&] { ++handovers; });
  EXPECT_EQ(handovers, 1);
}

TEST(ParallelFor, CoversEachIndexOnceEvenWhenNested) {
  std::vector<std::atomic<int>> visits(37 * 101);
  ParallelFor(37, kParallelFromNanos, [&](int64_t first_row, int64_t end_row) {
    for (int64_t row = first_row; row < end_row; ++row) {
      ParallelFor(101, kParallelFromNanos, [&](int64_t begin, int64_t end) {
        for (int64_t column = begin; column < end; ++column) ++visits[row * 101 + column];
      });
    }
  });
  EXPECT_TRUE(std::ranges::all_of(visits, [](int count) { return count == 1; }));
}

TEST(ParallelFor, LeavesItsHelpersFreeToRunOnAnyCore) {
  const auto allowed_cores = [] {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask);
  };
  const int all = allowed_cores();
  for (int round = 0; round < 100; ++round) {
    ParallelFor(1000, /*nanos_each=*/1e6, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ASSERT_EQ(allowed_cores(), all);
    });
  }
}

TEST(ParallelFor, PassesOnRunningOutOfMemory) {
  EXPECT_THROW(ParallelFor(64, kParallelFromNanos, [](int64_t, int64_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

}  // namespace
}  // namespace graphmill
