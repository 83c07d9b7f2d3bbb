#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "master/server.h"
#include "worker/worker.h"

namespace graphmill::master {

class Inspection;
class Step;
class Watchdog;

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// An id as clients see it.
inline std::string HandleOf(uint64_t id) { return Cat(absl::Hex(id, absl::kZeroPad16)); }

// What a master has in flight, by id. Thread-safe.
template <class T>
class Table {
 public:
  void Add(uint64_t id, std::shared_ptr<T> entry) {
    const std::lock_guard lock(mutex_);
    entries_[id] = std::move(entry);
  }

  void Remove(uint64_t id) {
    const std::lock_guard lock(mutex_);
    entries_.erase(id);
  }

  // Null if it has ended.
  std::shared_ptr<T> Find(uint64_t id) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    return found == entries_.end() ? nullptr : found->second;
  }

  std::vector<std::shared_ptr<T>> All() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<T>> all;
    for (const auto& [id, entry] : entries_) all.push_back(entry);
    return all;
  }

  size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<T>> entries_;
};

// The task that a master lives in, as its sessions and steps see it.
struct Home {
  // For sessions, plans and steps.
  uint64_t NewId() { return incarnation + ++ids_given; }

  const TaskId task;
  const ClusterSpec cluster;
  const uint64_t incarnation;  // Random, so that no id or handle repeats after a restart.
  worker::EventLoop& loop;
  worker::Links& links;
  worker::Worker& worker;
  Watchdog& watchdog;
  const StepObserver on_step_end;
  const Clock::time_point started = Clock::now();
  Table<Step> steps;
  Table<Inspection> inspections;
  std::atomic<uint64_t> ids_given = 0;
  std::atomic<bool> draining = false;  // No step may start.
};

}  // namespace graphmill::master
