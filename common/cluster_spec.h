#pragma once

#include <compare>
#include <map>
#include <string>

#include "common/device_name.h"

namespace graphmill {

// One process of a cluster.
struct TaskId {
  // Its one device: "/job:worker/replica:0/task:1/device:CPU:0".
  DeviceName cpu() const { return {job, 0, index, "CPU", 0}; }

  friend bool operator==(const TaskId&, const TaskId&) = default;
  friend bool operator<(const TaskId& a, const TaskId& b) { return a.job != b.job ? a.job < b.job : a.index < b.index; }

  std::string job;
  int index = 0;
};

inline std::string ToString(const TaskId& task) { return Cat("/job:", task.job, "/task:", task.index); }

// The "host:port" of each task. Indices may have gaps, and a task need not know those that it never calls.
using ClusterSpec = std::map<TaskId, std::string>;

}  // namespace graphmill
