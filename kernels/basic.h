#pragma once

namespace graphmill::kernels {

class OpRegistry;

// Constants, placeholders, and the ops that pass a tensor on unchanged.
void AddBasicOps(OpRegistry& ops);

}  // namespace graphmill::kernels
