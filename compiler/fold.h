#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

// Makes constants of the nodes of the CPU that follow from constants alone, within a budget of memory, and gives one
// node the consumers of all that equal it. A node that would fail is left to do so when it runs, if it ever does. Says
// whether anything changed, in which case some nodes are needless.
bool FoldAndMerge(Graph& graph);

}  // namespace graphmill::compiler
