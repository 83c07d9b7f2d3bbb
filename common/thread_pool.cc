#include "common/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "common/cgroup.h"
#include "common/spin.h"
#include "common/turn.h"

namespace graphmill {
namespace {

constexpr auto kIdleLifetime = std::chrono::seconds(1);
// Shorter work would lose more by waiting for a core that turns out to be busy.
constexpr double kWorthAnotherCoreNanos = 1e6;

// Set by a job that shared a kernel's work, since another such kernel usually follows at once.
thread_local bool expects_more = false;
thread_local bool on_pool_thread = false;

// Linux often wakes a thread on the waker's own core, above all in a virtual machine, whose idle cores look busy to
// it. The two then take turns there for milliseconds. So this bars a thread from the present core until it goes.
class Detour {
 public:
  explicit Detour(pthread_t thread) : thread_(thread) {
    pthread_getaffinity_np(thread_, sizeof allowed_, &allowed_);
    cpu_set_t others = allowed_;
    CPU_CLR(sched_getcpu(), &others);
    pthread_setaffinity_np(thread_, sizeof others, &others);  // Refused if there are none.
  }
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour() { pthread_setaffinity_np(thread_, sizeof allowed_, &allowed_); }

 private:
  pthread_t thread_;
  cpu_set_t allowed_{};
};

class ThreadPool {
 public:
  void Run(Job job, bool on_another_core) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      backlog_.push_back(std::move(job));
      lock.unlock();
      return StartThread();
    }
    // The thread that rested last has the warmest cache, and the others get to time out.
    Sleeper* sleeper = idle_.back();
    idle_.pop_back();
    sleeper->job = std::move(job);
    if (on_another_core && (sleeper->spins_on == kNoCore || sleeper->spins_on == sched_getcpu()))
      sleeper->detour.emplace(sleeper->thread);
    sleeper->has_job = true;
    sleeper->wake.notify_one();
  }

 private:
  static constexpr int kNoCore = -1;

  struct Sleeper {
    pthread_t thread = pthread_self();
    int spins_on = kNoCore;
    std::optional<Detour> detour;
    std::condition_variable wake;
    Job job;
    std::atomic<bool> has_job = false;
  };

  void StartThread() {
    ++threads_;
    try {
      std::thread([this] { Work(); }).detach();
    } catch (const std::system_error&) {
      if (--threads_ == 0) throw;  // Otherwise the job waits for the next thread that is free.
    }
  }

  void Work() {
    on_pool_thread = true;
    Sleeper self;
    while (Job job = NextJob(self)) {
      self.detour.reset();
      Turn::Take(std::move(job));
    }
    --threads_;
  }

  Job NextJob(Sleeper& self) {
    std::unique_lock lock(mutex_);
    if (backlog_.empty()) {
      self.has_job = false;
      idle_.push_back(&self);
      if (std::exchange(expects_more, false)) {
        self.spins_on = sched_getcpu();
        lock.unlock();
        SpinBriefly([&] { return self.has_job.load(); });
        // The giver may still hold the lock, and to block on it would be to sleep after all.
        if (!SpinBriefly([&] { return lock.try_lock(); })) lock.lock();
        self.spins_on = kNoCore;
      }
      if (!self.wake.wait_for(lock, kIdleLifetime, [&] { return self.job != nullptr; })) std::erase(idle_, &self);
      return std::exchange(self.job, nullptr);
    }
    Job job = std::move(backlog_.front());
    backlog_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::vector<Sleeper*> idle_;
  std::deque<Job> backlog_;  // For threads that are starting, or that the system has refused.
  std::atomic<int> threads_ = 0;
};

ThreadPool& Pool() {
  static auto* pool = new ThreadPool;  // Never destroyed: its threads may outlive main().
  return *pool;
}

std::atomic<int> claimed_cores = 0;

}  // namespace

int CoreCount() {
  static const int count = [] {
    cpu_set_t mask;
    const int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
    return static_cast<int>(std::min(cores, CgroupCores().value_or(cores)));
  }();
  return count;
}

void RunOnThread(Job job) { Pool().Run(std::move(job), /*on_another_core=*/false); }

bool OnPoolThread() { return on_pool_thread; }

SpareCore::SpareCore() : claimed_(++claimed_cores < CoreCount()) {
  if (!claimed_) --claimed_cores;
}

SpareCore::~SpareCore() {
  if (claimed_) --claimed_cores;
}

void SpareCore::Run(double nanos, Job job) && {
  claimed_ = false;
  Pool().Run(
      [job = std::move(job)]() mutable {
        std::move(job)();
        --claimed_cores;
        expects_more = true;
      },
      nanos >= kWorthAnotherCoreNanos);
}

}  // namespace graphmill
