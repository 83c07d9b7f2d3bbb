#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The parts of AddMathOps(), each in the file of its name.
void AddUnaryOps(OpRegistry& ops);
void AddBinaryOps(OpRegistry& ops);

}  // namespace graphmill::kernels
