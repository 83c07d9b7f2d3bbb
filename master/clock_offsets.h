#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace graphmill::master {

// Estimates how far the clock of each task is ahead of that of task 0, from the fact that no message arrives before
// it leaves. Every task must have exchanged a message in each direction with task 0.
class ClockOffsets {
 public:
  explicit ClockOffsets(int tasks) : tasks_(tasks) {}

  // Each time is by the clock of its own task.
  void AddMessage(int from, int64_t sent, int to, int64_t arrived);

  // Zeros, if the messages allow that. Otherwise each is in the middle of what they allow, which for one round trip is
  // NTP's estimate. No message then arrives early, unless a clock jumped or drifted between two of them.
  std::vector<int64_t> Estimate() const;

 private:
  // By task, the least time that a chain of messages seemed to take from task 0 to it, or the other way.
  std::vector<int64_t> QuickestChains(bool outward) const;

  const int tasks_;
  std::map<std::pair<int, int>, int64_t> quickest_;  // By sender and receiver.
};

}  // namespace graphmill::master
