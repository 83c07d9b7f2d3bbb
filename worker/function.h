#pragma once

#include <memory>

#include "compiler/graph.h"
#include "kernels/function.h"

namespace graphmill::worker {

// One of a graph's callees, as kernels call it. Each call is a step of the interpreter, on the caller's thread.
std::shared_ptr<const kernels::Function> MakeFunction(std::shared_ptr<const compiler::Graph> body);

}  // namespace graphmill::worker
