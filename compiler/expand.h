#pragma once

#include "compiler/graph.h"

namespace graphmill::compiler {

class FunctionLibrary;

inline constexpr int kMaxCallDepth = 100;
inline constexpr int kMaxExpandedNodes = 4'000'000;

// Replaces calls with the bodies of their functions, and If, Case and While with Switch, Merge and frames, so that
// all of them may span tasks. Each such node stays behind as a NoOp that runs once it has finished. Results wait for
// the effects of their function. A recursive function is refused by name.
StatusOr<Graph> Expand(Graph graph, FunctionLibrary& library);

}  // namespace graphmill::compiler
