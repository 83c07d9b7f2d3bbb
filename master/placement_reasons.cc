#include "master/placement_reasons.h"

#include "compiler/order.h"

namespace graphmill::master {
namespace {

using compiler::Graph;
using compiler::kNoNode;
using compiler::Node;
using compiler::NodeId;

bool NamesTask(const DeviceName& name) { return name.job && name.task; }

// The node whose request says the most about the group being on `device`, or null.
const Node* Decider(const DeviceGroups::Group& group, const DeviceName& device) {
  const Node* vague = nullptr;
  for (const auto& [request, node] : group.requests) {
    if (request == nullptr || !request->TaskAgreesWith(device)) continue;
    if (NamesTask(*request)) return node;
    if (vague == nullptr && (request->job || request->task)) vague = node;
  }
  return vague;
}

bool WritesTensorArray(const Node& node) {
  const std::string& op = node.op->name;
  return op.starts_with("TensorArrayWrite") || op.starts_with("TensorArrayScatter") ||
         op.starts_with("TensorArraySplit");
}

// How nodes are related by the state that they take.
struct StateTies {
  explicit StateTies(const Graph& graph) : makers(graph.size(), kNoNode), first_writes(graph.size(), kNoNode) {
    const std::vector<NodeId> order = TopologicalOrder(graph).value();
    for (const NodeId id : order) {
      const Node& node = graph[id];
      const auto* state = std::ranges::find_if(node.op->inputs, &kernels::ArgType::is_stateful);
      if (state == node.op->inputs.end()) continue;
      const NodeId source = node.inputs[state - node.op->inputs.begin()].node;
      const NodeId maker = makers[id] = makers[source] != kNoNode ? makers[source] : source;
      if (WritesTensorArray(node) && first_writes[maker] == kNoNode) first_writes[maker] = id;
    }
  }

  std::vector<NodeId> makers;        // Of the first resource or reference that each node takes.
  std::vector<NodeId> first_writes;  // Of each TensorArray.
};

}  // namespace

std::string ToString(const Reason& reason) {
  static constexpr const char* kWords[] = {"default",   "requested", "colocated with ",   "first write at ",
                                           "resource ", "follows ",  "the call's device", "cannot be placed"};
  return Cat(kWords[reason.rule], reason.other);
}

void ExplainGroups(const Graph& placed, DeviceGroups& groups, std::span<const TaskId> tasks,
                   std::vector<Reason>& reasons) {
  const StateTies ties(placed);
  for (NodeId id = 0; id < placed.size(); ++id) {
    const DeviceGroups::Group& group = groups.GroupOf(id);
    if (group.size == 1 || reasons[id].rule == Reason::kUnplaceable) continue;
    const Node& node = placed[id];
    const DeviceName device = tasks[node.task].cpu();
    const Node* decider = Decider(group, device);
    // A decider may be the session's copy of a node of the step.
    const auto has_its_wish = [&](const Node& asker) {
      return (decider != nullptr && decider->name == asker.name) ||
             (asker.device != nullptr && NamesTask(*asker.device) && asker.device->TaskAgreesWith(device));
    };
    const NodeId maker = ties.makers[id];
    const bool leads_its_array =
        maker != kNoNode && ties.first_writes[maker] == id && decider != nullptr && !has_its_wish(placed[maker]);
    if (has_its_wish(node)) {
      reasons[id] = {Reason::kRequested};
    } else if (maker != kNoNode && !leads_its_array) {
      reasons[id] = {Reason::kResource, placed[maker].name};
    } else if (decider != nullptr && ties.first_writes[id] != kNoNode) {
      reasons[id] = {Reason::kFirstWrite, placed[ties.first_writes[id]].name};
    } else if (decider != nullptr) {
      reasons[id] = {Reason::kColocated, decider->name};
    }
  }
}

}  // namespace graphmill::master
