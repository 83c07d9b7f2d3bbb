#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

// Checks that every node can run, and that its inputs have the number and types that its op takes. If the graph
// needs ops that graphmill lacks, the error is NOT_FOUND and names them all.
Status Validate(const Graph& graph);

// The check on the number of inputs alone.
Status CheckInputCount(const Node& node);

}  // namespace graphmill::compiler
