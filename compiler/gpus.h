#pragma once

// The passes that a task's own devices call for.

#include "compiler/graph.h"

namespace graphmill::compiler {

// Fits a node's wish for a GPU to a task that has `count` of them. Fails if it insists on one that is not there.
Status FitToGpus(Node& node, int count);

// The error of a step in which `node` has no place, for that `reason`.
Status CannotAssign(const Node& node, const Status& reason);

// Adds a _Move wherever a tensor may have to go up to a GPU or down to the host, so that it goes once for all its
// consumers there, and so that no node of the CPU gets elements that it may not touch.
void AddMoves(Graph& partition);

}  // namespace graphmill::compiler
