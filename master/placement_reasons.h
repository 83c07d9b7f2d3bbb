#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/cluster_spec.h"
#include "master/device_groups.h"

namespace graphmill::master {

// Why a node is where it is.
struct Reason {
  enum Rule : uint8_t { kDefault, kRequested, kColocated, kFirstWrite, kResource, kFollows, kCaller, kUnplaceable };

  Rule rule = kDefault;
  std::string other;  // The node that the rule speaks of, if it does.
};

// "requested", "colocated with x".
std::string ToString(const Reason& reason);

// Given the reason of each node's group, says for the members of larger groups what ties them to it.
void ExplainGroups(const compiler::Graph& placed, DeviceGroups& groups, std::span<const TaskId> tasks,
                   std::vector<Reason>& reasons);

}  // namespace graphmill::master
