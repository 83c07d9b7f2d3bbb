#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

inline constexpr int kMaxLoopNesting = 100;

// Finds the graph's loops, and sets each node's `frame` and `output_frame`. Refuses a cycle that is not a loop, and
// any edge that crosses the border of a loop other than through Enter or Exit.
Status AssignFrames(Graph& graph);

}  // namespace graphmill::compiler
