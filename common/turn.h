#pragma once

#include <cstdint>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "common/thread_pool.h"

namespace graphmill {

// One thread's handling of one event, with all the work that follows from it.
//
// Waking another thread costs more than most steps do, so the thread that receives a message also runs what it
// enables, and sends the results as one batch when it is done. That is safe only while the work is quick, hence
// BeforeSlowWork().
class Turn {
 public:
  // Runs `job`, and then whatever was deferred meanwhile. `when_slow` is called at most once, before slow work.
  static void Take(Job job, Job when_slow = nullptr);

 private:
  friend void RunSoon(Job);
  friend void FlushSoon(Job);
  friend void BeforeSlowWork();

  void Flush();

  std::vector<Job> jobs_;
  size_t next_job_ = 0;
  std::vector<Job> flushes_;
  Job when_slow_;
};

// Runs `job` later in this thread's turn, when the caller's locks are released. Outside a turn it goes to the pool.
void RunSoon(Job job);

// The same for a quick job that sends what has gathered. It runs after the others, or before slow work.
void FlushSoon(Job job);

// Says that this thread is about to be busy for longer than a message takes to travel. Sends what has gathered, and
// moves all that waits for this thread to others. Cheap when there is nothing to do.
void BeforeSlowWork();

// Filling this much memory counts as slow.
inline constexpr int64_t kSlowBytes = int64_t{1} << 20;

}  // namespace graphmill
