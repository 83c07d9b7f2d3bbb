#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

// Gives each node that has a `problem` the inputs and outputs that its neighbours expect, so that the other passes can
// go on and find what else is wrong. Such a node has no definition, and can never run.
void StandInForProblems(Graph& graph);

}  // namespace graphmill::compiler
