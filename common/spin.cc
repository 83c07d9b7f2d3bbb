#include "common/spin.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace graphmill {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::duration kTimeSlice = std::chrono::microseconds(1000);
constexpr Clock::duration kShortestRest = std::chrono::milliseconds(1);
constexpr Clock::duration kLongestRest = std::chrono::milliseconds(500);

// Races between threads only change the length of a rest.
std::atomic<Clock::time_point> rest_until;
std::atomic<Clock::duration> rest_length;
std::atomic<int> quick_yields;

// The rests grow for as long as most yields lose the core for a time slice.
void NoteYield(Clock::time_point before, Clock::time_point after) {
  constexpr int kQuickYieldsOfACalmMachine = 32;
  if (after - before < kTimeSlice) {
    if (quick_yields.load(std::memory_order_relaxed) < kQuickYieldsOfACalmMachine) ++quick_yields;
    return;
  }
  const bool was_calm = quick_yields.exchange(0) >= kQuickYieldsOfACalmMachine;
  rest_length = was_calm ? Clock::duration() : std::clamp(4 * rest_length.load(), kShortestRest, kLongestRest);
  rest_until = after + rest_length.load();
}

}  // namespace

bool SpinBriefly(absl::FunctionRef<bool()> ready, std::chrono::microseconds patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  while (!ready()) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline || now < rest_until.load(std::memory_order_relaxed)) return false;
    std::this_thread::yield();
    NoteYield(now, Clock::now());
  }
  return true;
}

}  // namespace graphmill
