#pragma once

#include <absl/functional/any_invocable.h>

namespace graphmill {

using Job = absl::AnyInvocable<void() &&>;

// The process has one pool of threads, which grows on demand and shrinks when idle. Each job runs in a Turn.

// The cores that this process may use, by its affinity mask and its cgroup's quota.
int CoreCount();

// Starts `job` at once, on a new thread if need be. For work that may take any time, such as a step.
void RunOnThread(Job job);

// False on a thread that a caller has lent us, and expects back when its step ends.
bool OnPoolThread();

// A claim on one of the CoreCount() - 1 cores that may help with another thread's computation.
class SpareCore {
 public:
  SpareCore();
  SpareCore(const SpareCore&) = delete;
  SpareCore& operator=(const SpareCore&) = delete;
  ~SpareCore();

  // False if all were taken: the caller then does the work itself.
  explicit operator bool() const { return claimed_; }

  // Starts `job`, and gives the core up when it ends. `nanos` is roughly how long the work takes on one thread.
  void Run(double nanos, Job job) &&;

 private:
  bool claimed_;
};

}  // namespace graphmill
