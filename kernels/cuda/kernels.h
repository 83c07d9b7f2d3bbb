#pragma once

#include <cuda_runtime_api.h>

#include "kernels/gpu/commands/all.h"

namespace graphmill::kernels::cuda {

// Starts a command by its own definition, in the precision T.
template <class T, class Command>
void Start(const Command& command, int64_t items, cudaStream_t stream);

void Sort(const command::Rank& command, int64_t rows, cudaStream_t stream);

}  // namespace graphmill::kernels::cuda
