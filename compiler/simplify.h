#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

// Spares the executor the nodes that do nothing. Consumers of an Identity take its input directly, and consumers of a
// constant wait in its place, which leaves it a plain value that needs no turn of its own. Work that is known
// beforehand, repeated or unread goes too. Values, deadness and the
// order of effects stay as they were. The graph must be valid, with its frames assigned.
Graph Simplify(Graph graph);

}  // namespace graphmill::compiler
