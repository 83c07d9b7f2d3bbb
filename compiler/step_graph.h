#pragma once

#include <functional>

#include "compiler/extract.h"

namespace graphmill::compiler {

// All the passes that need no cluster: the valid graph of one step, with no calls left in it, its frames assigned
// and its callees compiled. `mend`, if given, sees the nodes each time before they are validated.
StatusOr<Graph> BuildStepGraph(SourceGraph& source, const StepSignature& step,
                               const std::function<void(Graph&)>& mend = nullptr);

}  // namespace graphmill::compiler
