#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/device_name.h"

namespace graphmill {

// One process of a cluster.
struct TaskId {
  // "/job:worker/replica:0/task:1/device:CPU:0".
  DeviceName cpu() const { return {job, 0, index, "CPU", 0}; }
  // One of its GPUs or, for a negative number, its CPU.
  DeviceName device(int gpu) const { return gpu < 0 ? cpu() : DeviceName{job, 0, index, "GPU", gpu}; }

  friend bool operator==(const TaskId&, const TaskId&) = default;
  friend bool operator<(const TaskId& a, const TaskId& b) { return a.job != b.job ? a.job < b.job : a.index < b.index; }

  std::string job;
  int index = 0;
};

inline std::string ToString(const TaskId& task) { return Cat("/job:", task.job, "/task:", task.index); }

// The "host:port" of each task. Indices may have gaps, and a task need not know those that it never calls.
using ClusterSpec = std::map<TaskId, std::string>;

// What the TF_CONFIG variable says. A launcher may leave any part of it to the command line.
struct TfConfig {
  // The one task of the cluster that fits `job` and `index`, or an error that lists the choices.
  StatusOr<TaskId> Task() const;

  friend bool operator==(const TfConfig&, const TfConfig&) = default;

  ClusterSpec cluster;
  std::optional<std::string> job;
  std::optional<int> index;
};

// Reads {"cluster": {...}, "task": {"type": "worker", "index": 0}} and ignores other keys. Errors name the field.
StatusOr<TfConfig> ParseTfConfig(std::string_view json);
std::string ToJson(const TfConfig& config);

// Reads the "cluster" part alone. A job is a list, or a map if it has gaps: {"ps": ["a:1"], "worker": {"3": "b:1"}}.
StatusOr<ClusterSpec> ParseClusterSpec(std::string_view json);

// Refuses all but "host:port" and "[IPv6 address]:port".
Status CheckAddress(std::string_view address);

}  // namespace graphmill
