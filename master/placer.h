#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "common/cluster_spec.h"
#include "master/placement_reasons.h"

namespace graphmill::master {

// Decides where the nodes of one session run, by the rules in docs/placement.md. Not thread-safe.
class Placer {
 public:
  // `tasks` are those that the session may use, starting with the master's own.
  Placer(std::vector<TaskId> tasks, bool soft);

  const std::vector<TaskId>& tasks() const { return tasks_; }

  // Takes in the nodes that the session's graph has gained.
  void Extend(const compiler::Graph& source);

  struct Account {
    std::vector<Reason> reasons;                                // By node.
    std::vector<std::pair<compiler::NodeId, Status>> failures;  // One for each group that has no place.
  };

  // How many GPUs a task has, if that is known.
  using GpuCount = absl::FunctionRef<std::optional<int>(int task)>;

  // Sets each node's `gpu`, and its `task`, an index into tasks(), which a stateful node keeps for the life of the
  // session. Given an `account`, it says there why, and goes on past a group that has no place.
  Status Place(const compiler::Graph& source, compiler::Graph& step, GpuCount gpu_count, Account* account = nullptr);

 private:
  static constexpr int kUnplaced = -1;

  struct Choice {
    int task = kUnplaced;
    Reason::Rule rule = Reason::kDefault;
    std::optional<int> gpu;  // Or compiler::kNoGpu. Nothing if the request leaves the device open.
  };

  DeviceGroups GroupsOf(const compiler::Graph& step);
  void Pin(const compiler::Graph& source, const compiler::Graph& step);

  // The first task that fits. The preferences fill in what the request leaves open, if some task fits that too.
  StatusOr<Choice> Choose(const DeviceName& request, const DeviceName* preference, const DeviceName* second_preference);
  StatusOr<Choice> ChooseTask(const DeviceName& request, const DeviceName* preference,
                              const DeviceName* second_preference);
  Status ChooseGpu(const Choice& choice, const compiler::Node* leader, GpuCount gpu_count, compiler::Node& node) const;
  int FirstFitting(const DeviceName& request);
  Status NoSuchTask(const DeviceName& request) const;

  const std::vector<TaskId> tasks_;
  const bool soft_;
  std::vector<std::shared_ptr<const DeviceName>> devices_;  // By task, with the device left open.
  absl::flat_hash_map<DeviceName, int> first_fitting_;
  DeviceGroups source_groups_;
  absl::flat_hash_map<std::string, int> pins_in_functions_;  // These nodes are made anew for each kind of step.
};

}  // namespace graphmill::master
