#pragma once

#include <vector>

#include "compiler/graph.h"

namespace graphmill::compiler {

// Whether the edge closes a loop, from one iteration to the next.
inline bool IsBackEdge(const Node& from, const Node& to) {
  return from.role == Role::kNextIteration && to.role == Role::kMerge;
}

// The nodes, each after all its sources but those over a back edge. Any other cycle is an error that spells it out.
StatusOr<std::vector<NodeId>> TopologicalOrder(const Graph& graph);

}  // namespace graphmill::compiler
