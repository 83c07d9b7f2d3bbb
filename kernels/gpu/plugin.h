#pragma once

#include <span>

namespace graphmill::kernels {

class Gpu;

// The GPUs of this process, which never go. The first call loads the plug-in: the one that GRAPHMILL_GPU_PLUGIN names,
// or else the CUDA one if the machine has NVIDIA's driver. If that fails, it logs why and gives none. Thread-safe.
std::span<Gpu* const> Gpus();

inline int CountGpus() { return static_cast<int>(Gpus().size()); }

}  // namespace graphmill::kernels
