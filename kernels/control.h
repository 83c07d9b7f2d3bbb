#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that steer execution. The compiler and the executor carry them out, so most have no kernel.
void AddControlOps(OpRegistry& ops);

}  // namespace graphmill::kernels
