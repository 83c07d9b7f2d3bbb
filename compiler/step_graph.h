#pragma once

#include "compiler/extract.h"

namespace graphmill::compiler {

// All the passes that need no cluster: the valid graph of one step, with no calls left in it and its frames assigned.
StatusOr<Graph> BuildStepGraph(SourceGraph& source, const StepSignature& step);

}  // namespace graphmill::compiler
