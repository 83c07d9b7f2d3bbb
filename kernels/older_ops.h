#pragma once

#include "kernels/registry.h"

namespace graphmill::kernels {

// Versions of ops that TensorFlow no longer writes but saved graphs still hold. Each runs its successor's kernel, so
// those must have been added.
void AddOlderOps(OpRegistry& ops);

}  // namespace graphmill::kernels
