#pragma once

#include "kernels/registry.h"

namespace graphmill::kernels {

// Saving, merging and restoring checkpoints in TensorFlow's V2 format.
void AddCheckpointOps(OpRegistry& ops);

}  // namespace graphmill::kernels
