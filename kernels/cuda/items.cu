// The commands in which each thread has an item to itself.

#include "kernels/cuda/launch.cuh"

namespace graphmill::kernels::cuda {

template <class T, class Command>
void Start(const Command& command, int64_t items, cudaStream_t stream) {
  StartEachItem<T>(command, items, stream);
}

GM_INSTANTIATE_START(Copy);
GM_INSTANTIATE_START(GatherRows);
GM_INSTANTIATE_START(Map);
GM_INSTANTIATE_START(FoldRows);
GM_INSTANTIATE_START(Bisect);
GM_INSTANTIATE_START(Convolve);
GM_INSTANTIATE_START(Pool);
GM_INSTANTIATE_START(Draw);
GM_INSTANTIATE_START(Update);

}  // namespace graphmill::kernels::cuda
