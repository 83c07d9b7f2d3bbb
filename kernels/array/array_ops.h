#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that move elements without computing on them.
void AddArrayOps(OpRegistry& ops);

}  // namespace graphmill::kernels
