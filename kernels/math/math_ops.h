#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that compute on numbers.
void AddMathOps(OpRegistry& ops);

}  // namespace graphmill::kernels
