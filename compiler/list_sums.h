#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

// The gradient of reading a list's item is a whole list with only that item set, which is then added to another. In a
// loop over the list that would take quadratic time, so the item is instead added where it belongs. Says whether that
// has left nodes to prune.
bool AddListItemsInPlace(Graph& graph);

}  // namespace graphmill::compiler
