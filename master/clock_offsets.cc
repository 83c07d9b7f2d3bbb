#include "master/clock_offsets.h"

#include <algorithm>

namespace graphmill::master {

void ClockOffsets::AddMessage(int from, int64_t sent, int to, int64_t arrived) {
  int64_t& quickest = quickest_.try_emplace({from, to}, INT64_MAX).first->second;
  quickest = std::min(quickest, arrived - sent);
}

// Each message says that offset[to] - offset[from] <= arrived - sent. Shortest paths give the greatest and the least
// solution of such a system, and their mean is a solution too.
std::vector<int64_t> ClockOffsets::Estimate() const {
  std::vector<int64_t> offsets(tasks_);
  if (std::ranges::all_of(quickest_, [](const auto& entry) { return entry.second >= 0; })) return offsets;
  const std::vector<int64_t> greatest = QuickestChains(/*outward=*/true);
  const std::vector<int64_t> least_negated = QuickestChains(/*outward=*/false);
  // Rounding all down keeps them a solution, where rounding towards zero would not.
  for (int task = 1; task < tasks_; ++task) offsets[task] = (greatest[task] - least_negated[task]) >> 1;
  return offsets;
}

std::vector<int64_t> ClockOffsets::QuickestChains(bool outward) const {
  std::vector<int64_t> times(tasks_, INT64_MAX);
  times[0] = 0;
  bool changed = true;
  for (int round = 0; round < tasks_ && std::exchange(changed, false); ++round) {
    for (const auto& [ends, time] : quickest_) {
      const auto [near, far] = outward ? ends : std::pair(ends.second, ends.first);
      if (far == 0 || times[near] == INT64_MAX || times[near] + time >= times[far]) continue;
      times[far] = times[near] + time;
      changed = true;
    }
  }
  return times;
}

}  // namespace graphmill::master
