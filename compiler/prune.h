#pragma once

#include <vector>

#include "compiler/graph.h"

namespace graphmill::compiler {

// Which nodes `roots` depend on, themselves included.
std::vector<bool> Ancestors(const Graph& graph, std::vector<NodeId> roots);

// Drops the nodes that no required node depends on. The others keep their order.
Graph Prune(Graph graph);

}  // namespace graphmill::compiler
