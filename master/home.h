#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "worker/worker.h"

namespace graphmill::master {

class Step;

// The steps that a master has in flight. Thread-safe.
class StepTable {
 public:
  void Add(worker::StepId id, std::shared_ptr<Step> step) {
    const std::lock_guard lock(mutex_);
    steps_[id] = std::move(step);
  }

  void Remove(worker::StepId id) {
    const std::lock_guard lock(mutex_);
    steps_.erase(id);
  }

  // Null if it has ended.
  std::shared_ptr<Step> Find(worker::StepId id) const {
    const std::lock_guard lock(mutex_);
    const auto found = steps_.find(id);
    return found == steps_.end() ? nullptr : found->second;
  }

  std::vector<std::shared_ptr<Step>> All() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Step>> all;
    for (const auto& [id, step] : steps_) all.push_back(step);
    return all;
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<worker::StepId, std::shared_ptr<Step>> steps_;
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
  StepTable steps;
  std::atomic<uint64_t> ids_given = 0;
};

}  // namespace graphmill::master
