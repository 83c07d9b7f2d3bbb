#include "master/placer.h"

#include <map>

#include "compiler/gpus.h"
#include "compiler/order.h"
#include "compiler/origin.h"
#include "kernels/kernel.h"

namespace graphmill::master {
namespace {

using compiler::Graph;
using compiler::kNoGpu;
using compiler::kNoNode;
using compiler::Node;
using compiler::NodeId;
using compiler::Role;

int GpuOf(const DeviceName& request) { return request.type == "GPU" ? request.id.value_or(0) : kNoGpu; }

// The source that a node does best to sit beside, if it only passes on or glances at what it gets.
NodeId SourceToFollow(const Graph& graph, const Node& node) {
  switch (node.role) {
    case Role::kMerge:
      // A loop variable belongs where it is made in each iteration, not where its first value came from.
      for (const compiler::Endpoint input : node.inputs) {
        if (IsBackEdge(graph[input.node], node)) return input.node;
      }
      return node.inputs[0].node;
    case Role::kIdentity:
    case Role::kSwitch:
    case Role::kEnter:
    case Role::kExit:
    case Role::kNextIteration:
    case Role::kLoopCond:
      return node.inputs[0].node;
    default:
      const std::string& op = node.op->name;
      const bool glances = op == "Shape" || op == "Size" || op == "Rank" || op == "ToBool";
      if (glances && !node.inputs.empty()) return node.inputs[0].node;
      const bool only_waits = node.role == Role::kControlTrigger || op == "NoOp";
      return only_waits && !node.controls.empty() ? node.controls[0].node : kNoNode;
  }
}

// For each node, the one whose task it takes if nothing else decides.
std::vector<NodeId> Leaders(const Graph& graph) {
  std::vector<NodeId> leaders(graph.size(), kNoNode);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.role != Role::kConstant) leaders[id] = SourceToFollow(graph, node);
    for (const compiler::Endpoint input : node.inputs) {
      if (graph[input.node].role == Role::kConstant && leaders[input.node] == kNoNode) leaders[input.node] = id;
    }
  }
  return leaders;
}

}  // namespace

Placer::Placer(std::vector<TaskId> tasks, bool soft) : tasks_(std::move(tasks)), soft_(soft) {
  for (const TaskId& task : tasks_) devices_.push_back(std::make_shared<DeviceName>(task.cpu().WithoutDevice()));
}

void Placer::Extend(const Graph& source) {
  const NodeId first_new = source_groups_.size();
  source_groups_.Grow(source);
  for (NodeId id = first_new; id < source.size(); ++id) source_groups_.Constrain(source, id);
}

Status Placer::Place(const Graph& source, Graph& step, GpuCount gpu_count, Account* account) {
  DeviceGroups groups = GroupsOf(step);
  const std::vector<NodeId> leaders = Leaders(step);
  std::vector<Choice> choice_of_group(step.size());
  if (account != nullptr) account->reasons.resize(step.size());
  const auto fail_or_note = [&](NodeId id, const Status& status) {
    if (!status.ok() && account == nullptr) return compiler::CannotAssign(step[id], status);
    if (!status.ok()) account->failures.emplace_back(id, status);
    return OkStatus();
  };
  std::vector<bool> seen(step.size());
  std::vector<NodeId> followers;
  for (NodeId first = 0; first < step.size(); ++first) {
    // Walk to a node that follows nobody, or round a circle of followers, and then place them from there back.
    for (NodeId id = first; id != kNoNode && !seen[id];) {
      seen[id] = true;
      followers.push_back(id);
      id = groups.GroupOf(id).size == 1 ? leaders[id] : kNoNode;
    }
    for (; !followers.empty(); followers.pop_back()) {
      const NodeId id = followers.back();
      Node& node = step[id];
      Choice& choice = choice_of_group[groups.Find(id)];
      if (choice.task == kUnplaced) {
        const DeviceGroups::Group& group = groups.GroupOf(id);
        const int beside =
            group.size == 1 && leaders[id] != kNoNode ? choice_of_group[groups.Find(leaders[id])].task : kUnplaced;
        StatusOr<DeviceName> request = group.Resolve(soft_);
        const StatusOr<Choice> chosen =
            request.ok() ? Choose(*std::move(request), beside != kUnplaced ? devices_[beside].get() : nullptr,
                                  node.callers_device.get())
                         : request.status();
        GM_RETURN_IF_ERROR(fail_or_note(id, chosen.status()));
        choice = chosen.value_or(Choice{0, Reason::kUnplaceable});
      }
      node.task = choice.task;
      GM_RETURN_IF_ERROR(
          fail_or_note(id, ChooseGpu(choice, leaders[id] != kNoNode ? &step[leaders[id]] : nullptr, gpu_count, node)));
      if (account == nullptr) continue;
      account->reasons[id].rule = choice.rule;
      if (choice.rule == Reason::kFollows) account->reasons[id].other = OriginOf(step[leaders[id]], 0).node;
    }
  }
  if (account != nullptr) ExplainGroups(step, groups, tasks_, account->reasons);
  Pin(source, step);
  return OkStatus();
}

// The session's groups, as far as the step has nodes of them, and what expanding its functions has added.
DeviceGroups Placer::GroupsOf(const Graph& step) {
  DeviceGroups groups;
  groups.Grow(step);
  absl::flat_hash_map<NodeId, NodeId> first_of_source_group;
  for (NodeId id = 0; id < step.size(); ++id) {
    if (step[id].origin == kNoNode) continue;
    const DeviceGroups::Group& inherited = source_groups_.GroupOf(step[id].origin);
    const NodeId first = inherited.size == 1
                             ? id
                             : first_of_source_group.emplace(source_groups_.Find(step[id].origin), id).first->second;
    if (first == id) {
      groups.GroupOf(id) = inherited;
    } else {
      groups.Join(first, id);
    }
  }
  for (NodeId id = 0; id < step.size(); ++id) {
    const Node& node = step[id];
    if (node.origin != kNoNode) {
      groups.JoinStatefulInputs(step, id);
      continue;
    }
    groups.Constrain(step, id);
    if (const auto pin = node.stateful() ? pins_in_functions_.find(node.name) : pins_in_functions_.end();
        pin != pins_in_functions_.end()) {
      groups.GroupOf(id).Add(DeviceGroups::kPinned, {devices_[pin->second], &node});
    }
  }
  return groups;
}

void Placer::Pin(const Graph& source, const Graph& step) {
  for (const Node& node : step.nodes) {
    if (!node.stateful()) continue;
    if (node.origin == kNoNode) {
      pins_in_functions_[node.name] = node.task;
    } else {
      source_groups_.GroupOf(node.origin).Add(DeviceGroups::kPinned, {devices_[node.task], &source[node.origin]});
    }
  }
}

StatusOr<Placer::Choice> Placer::Choose(const DeviceName& request, const DeviceName* preference,
                                        const DeviceName* second_preference) {
  GM_ASSIGN_OR_RETURN(Choice choice, ChooseTask(request, preference, second_preference));
  if (request.type) choice.gpu = GpuOf(request);
  if (soft_ || request.type == "GPU" || request.AgreesWith(tasks_[choice.task].cpu())) return choice;
  return InvalidArgument("it asks for ", request,
                         ", but a task has only CPU:0 and its GPUs. Name one of those, or set allow_soft_placement");
}

// Only a node that asks for a GPU itself minds having none.
Status Placer::ChooseGpu(const Choice& choice, const Node* leader, GpuCount gpu_count, Node& node) const {
  const bool follows = leader != nullptr && leader->task == node.task;
  node.gpu = choice.gpu.value_or(node.callers_device != nullptr ? GpuOf(*node.callers_device)
                                 : follows                      ? leader->gpu
                                                                : kNoGpu);
  if (node.role == Role::kFeed || node.role == Role::kFetch) node.gpu = kNoGpu;
  if (node.gpu == kNoGpu) return OkStatus();
  node.insists_on_gpu = !soft_ && node.device != nullptr && GpuOf(*node.device) == node.gpu;
  if (const std::optional<int> count = gpu_count(node.task)) GM_RETURN_IF_ERROR(FitToGpus(node, *count));
  const std::string lack = kernels::LackOnGpu(*node.op);
  if (lack.empty()) return OkStatus();
  node.gpu = kNoGpu;
  if (!node.insists_on_gpu) return OkStatus();
  return InvalidArgument("it asks for ", *node.device, ", but ", lack,
                         ". Put it on the CPU, or set allow_soft_placement");
}

StatusOr<Placer::Choice> Placer::ChooseTask(const DeviceName& request, const DeviceName* preference,
                                            const DeviceName* second_preference) {
  int task = FirstFitting(request);
  if (task == kUnplaced) return NoSuchTask(request);
  if (request.job && request.task) return Choice{task, Reason::kRequested};
  if (preference != nullptr && request.AgreesWith(*preference))
    return Choice{FirstFitting(*preference), Reason::kFollows};
  const Reason::Rule own_rule = request.job || request.task ? Reason::kRequested : Reason::kDefault;
  if (second_preference == nullptr) return Choice{task, own_rule};
  const DeviceName filled = request.FilledFrom(second_preference->WithoutDevice());
  task = FirstFitting(filled);
  if (task == kUnplaced) return NoSuchTask(filled);
  return Choice{task, filled == request ? own_rule : Reason::kCaller};
}

int Placer::FirstFitting(const DeviceName& request) {
  const auto [entry, is_new] = first_fitting_.try_emplace(request, kUnplaced);
  for (int task = 0; is_new && task < devices_.size() && entry->second == kUnplaced; ++task) {
    if (request.AgreesWith(*devices_[task])) entry->second = task;
  }
  return entry->second;
}

Status Placer::NoSuchTask(const DeviceName& request) const {
  std::map<std::string, std::vector<int>> indices;
  for (const TaskId& task : tasks_) indices[task.job].push_back(task.index);
  std::vector<std::string> jobs;
  for (auto& [job, tasks] : indices) {
    std::ranges::sort(tasks);
    jobs.push_back(Cat("job \"", job, "\" has ", tasks.size() == 1 ? "task " : "tasks ", Join(tasks, ", ")));
  }
  return InvalidArgument("it asks for ", request, ", but ", Join(jobs, ", and "),
                         ". Name one of those, or add the task to the cluster spec and to any device_filters");
}

}  // namespace graphmill::master
