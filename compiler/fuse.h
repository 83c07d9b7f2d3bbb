#pragma once

#include <vector>

#include "compiler/graph.h"
#include "kernels/context.h"

namespace graphmill::compiler {

// Finds the groups of elementwise nodes, on one device and of one floating-point dtype, from which only one value
// leaves. Gives each node's part in its group.
std::vector<kernels::Fusion> FindFusions(const Graph& partition);

}  // namespace graphmill::compiler
