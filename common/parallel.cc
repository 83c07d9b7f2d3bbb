#include "common/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "common/spin.h"
#include "common/thread_pool.h"
#include "common/turn.h"

namespace graphmill::internal {
namespace {

// Several ranges for each core even out a helper that starts late.
constexpr int kRangesPerCore = 8;
constexpr double kLeastNanosPerRange = kParallelFromNanos / 4;
// Shorter work ends before another thread could take over the caller's other duties.
constexpr double kSlowFromNanos = 100'000;

// Shared with helpers, which may start after the loop has ended. They then find no range, and leave `body` alone.
//
// Each thread starts on a share of its own, so that from one loop to the next it meets the data that is in its cache.
struct Loop {
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };

  void Work(int64_t home) {
    const auto threads = std::ssize(shares);
    for (int64_t i = 0; i < threads; ++i) {
      const int64_t share = (home + i) % threads;
      const int64_t first = share * ranges / threads;
      const int64_t end = (share + 1) * ranges / threads;
      for (int64_t range; (range = first + shares[share].taken++) < end;) Run(range);
    }
  }

  void Run(int64_t range) {
    try {
      body(range * range_size, std::min(count, (range + 1) * range_size));
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
    if (++finished == ranges) finished.notify_one();
  }

  const absl::FunctionRef<void(int64_t, int64_t)> body;
  const int64_t count;
  const int64_t range_size;
  const int64_t ranges = (count + range_size - 1) / range_size;
  std::vector<Share> shares = std::vector<Share>(std::min<int64_t>(ranges, CoreCount()));
  std::atomic<int32_t> finished = 0;
  std::once_flag failed;
  std::exception_ptr failure;
};

}  // namespace

void ParallelFor(int64_t count, double nanos_each, absl::FunctionRef<void(int64_t, int64_t)> body) {
  const double nanos = static_cast<double>(count) * nanos_each;
  if (nanos >= kSlowFromNanos) BeforeSlowWork();
  const auto wanted = static_cast<int64_t>(std::min<double>(nanos / kLeastNanosPerRange, CoreCount() * kRangesPerCore));
  const std::shared_ptr<Loop> loop(new Loop{body, count, (count + wanted - 1) / wanted});
  for (int helper = 1; helper < loop->shares.size(); ++helper) {
    SpareCore core;
    if (!core) break;
    std::move(core).Run(nanos, [loop, helper] { loop->Work(helper); });
  }
  loop->Work(0);
  SpinBriefly([&] { return loop->finished == loop->ranges; });
  for (int32_t seen = loop->finished; seen < loop->ranges; seen = loop->finished) loop->finished.wait(seen);
  if (loop->failure) std::rethrow_exception(loop->failure);
}

}  // namespace graphmill::internal
