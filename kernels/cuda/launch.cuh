#pragma once

#include <algorithm>

#include "kernels/cuda/handles.h"
#include "kernels/cuda/kernels.h"

namespace graphmill::kernels::cuda {

inline constexpr int kBlockThreads = 256;

// The command stays in constant memory, however it is indexed.
template <class T, class Command>
__global__ void __launch_bounds__(kBlockThreads) EachItem(const __grid_constant__ Command command, int64_t items) {
  const int64_t threads = int64_t{gridDim.x} * kBlockThreads;
  for (int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < items; i += threads) {
    if constexpr (command::ForTeams<Command>) {
      command.Finish(i, command.template Part<T>(i, 0, 1));
    } else {
      command.template Item<T>(i);
    }
  }
}

// Each kernel loops, so a grid need not be larger than keeps the card busy.
template <class Kernel, class Command>
void Launch(Kernel kernel, int64_t blocks, const Command& command, int64_t items, cudaStream_t stream) {
  constexpr int64_t kMostBlocks = 1 << 20;
  kernel<<<static_cast<unsigned>(std::min(blocks, kMostBlocks)), kBlockThreads, 0, stream>>>(command, items);
  Check(cudaGetLastError());
}

template <class T, class Command>
void StartEachItem(const Command& command, int64_t items, cudaStream_t stream) {
  Launch(EachItem<T, Command>, (items + kBlockThreads - 1) / kBlockThreads, command, items, stream);
}

}  // namespace graphmill::kernels::cuda

#define GM_INSTANTIATE_START(Command)                                         \
  template void Start<float>(const command::Command&, int64_t, cudaStream_t); \
  template void Start<double>(const command::Command&, int64_t, cudaStream_t)
