#include "master/device_groups.h"

#include <numeric>

namespace graphmill::master {
namespace {

using compiler::Graph;
using compiler::Node;
using compiler::NodeId;
using compiler::Role;
using Request = DeviceGroups::Request;

Status Conflict(const Request& a, const Request& b) {
  return InvalidArgument("Cannot colocate nodes {{node ", a.node->name, "}} and {{node ", b.node->name,
                         "}}: one is for ", *a.device, " and the other for ", *b.device,
                         ", but a colocation, a resource or a dataset ties them together");
}

// Feeds and fetches are where the client is, and a call's nodes each go their own way.
bool CanJoin(const Node& node) { return node.role != Role::kFeed && node.role != Role::kFetch; }
bool IsTiedByState(const Node& node) { return CanJoin(node) && !CallsFunctions(node.role); }

DeviceGroups::Strength StrengthOf(const Node& node) {
  if (std::ranges::any_of(node.op->inputs, &kernels::ArgType::is_stateful)) return DeviceGroups::kYielding;
  return std::ranges::any_of(node.op->outputs, &kernels::ArgType::is_stateful) ? DeviceGroups::kResource
                                                                               : DeviceGroups::kFirm;
}

}  // namespace

void DeviceGroups::Group::Add(Strength strength, const Request& request) {
  Request& held = requests[strength];
  if (request.device == nullptr || request.device == held.device) return;
  if (held.device == nullptr) {
    held = request;
  } else if (held.device->AgreesWith(*request.device)) {
    DeviceName both = held.device->FilledFrom(*request.device);
    if (both != *held.device) held = {std::make_shared<DeviceName>(std::move(both)), request.node};
  } else if (strength == kPinned || (strength != kYielding && conflict.ok())) {
    conflict = Conflict(held, request);
    conflict_is_of_pins = strength == kPinned;
  }
}

void DeviceGroups::Group::Merge(const Group& other) {
  if (conflict.ok() || other.conflict_is_of_pins) {
    conflict = other.conflict;
    conflict_is_of_pins = other.conflict_is_of_pins;
  }
  for (const Strength strength : {kPinned, kResource, kFirm, kYielding}) Add(strength, other.requests[strength]);
  size += other.size;
}

StatusOr<DeviceName> DeviceGroups::Group::Resolve(bool soft) const {
  if (!soft || conflict_is_of_pins) GM_RETURN_IF_ERROR(conflict);
  DeviceName resolved;
  for (int strength = kPinned; strength <= kYielding; ++strength) {
    const Request& request = requests[strength];
    if (request.device == nullptr) continue;
    for (int stronger = kPinned; stronger < strength && strength != kYielding && !soft; ++stronger) {
      const Request& other = requests[stronger];
      if (other.device != nullptr && !other.device->AgreesWith(*request.device)) return Conflict(other, request);
    }
    resolved = resolved.FilledFrom(*request.device);
  }
  return resolved;
}

void DeviceGroups::Grow(const Graph& graph) {
  const int old_size = size();
  parents_.resize(graph.size());
  std::iota(parents_.begin() + old_size, parents_.end(), old_size);
  groups_.resize(graph.size());
}

void DeviceGroups::Constrain(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  GroupOf(id).Add(StrengthOf(node), {node.device, &node});
  for (const NodeId other : node.colocated_with) {
    if (CanJoin(graph[other])) Join(other, id);
  }
  JoinStatefulInputs(graph, id);
}

void DeviceGroups::JoinStatefulInputs(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!IsTiedByState(node)) return;
  for (size_t i = 0; i < std::min(node.inputs.size(), node.op->inputs.size()); ++i) {
    const NodeId source = node.inputs[i].node;
    const bool stays_put = node.op->inputs[i].is_stateful() || graph[source].makes_dataset();
    if (stays_put && IsTiedByState(graph[source])) Join(source, id);
  }
}

// Where requests conflict, those of `a` stay.
void DeviceGroups::Join(NodeId a, NodeId b) {
  a = Find(a);
  b = Find(b);
  if (a == b) return;
  const bool b_is_larger = groups_[b].size > groups_[a].size;
  groups_[a].Merge(groups_[b]);
  if (b_is_larger) {
    groups_[b] = std::move(groups_[a]);
    std::swap(a, b);
  }
  parents_[b] = a;
}

NodeId DeviceGroups::Find(NodeId id) {
  while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
  return id;
}

}  // namespace graphmill::master
