#include "common/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>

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
struct Loop {
  void Work() {
    for (int64_t range = next++; range < ranges; range = next++) {
      try {
        body(range * range_size, std::min(count, (range + 1) * range_size));
      } catch (...) {
        std::call_once(failed, [&] { failure = std::current_exception(); });
      }
      if (++finished == ranges) finished.notify_one();
    }
  }

  const absl::FunctionRef<void(int64_t, int64_t)> body;
  const int64_t count;
  const int64_t range_size;
  const int64_t ranges = (count + range_size - 1) / range_size;
  std::atomic<int64_t> next = 0;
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
  for (int helpers = 1; helpers < loop->ranges; ++helpers) {
    SpareCore core;
    if (!core) break;
    std::move(core).Run([loop] { loop->Work(); });
  }
  loop->Work();
  SpinBriefly([&] { return loop->finished == loop->ranges; });
  for (int32_t seen = loop->finished; seen < loop->ranges; seen = loop->finished) loop->finished.wait(seen);
  if (loop->failure) std::rethrow_exception(loop->failure);
}

}  // namespace graphmill::internal
