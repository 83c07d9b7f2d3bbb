#pragma once

// Errors and ownership for NVIDIA's C interfaces.

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <type_traits>

#include "common/device_failure.h"

namespace graphmill::kernels::cuda {

inline void Check(cudaError_t result) {
  if (result != cudaSuccess) throw DeviceFailure(std::string("CUDA: ") + cudaGetErrorString(result));
}

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using DeviceBuffer = Owned<void*, cudaFree>;
using PinnedBuffer = Owned<void*, cudaFreeHost>;

// Calls a function that gives a handle through its first parameter: Make<Event>(Check, cudaEventCreateWithFlags, 0).
template <class Owner, class Result, class... Parameters>
Owner Make(void (*check)(Result), Result (*create)(typename Owner::pointer*, Parameters...),
           std::type_identity_t<Parameters>... arguments) {
  typename Owner::pointer handle = nullptr;
  check(create(&handle, arguments...));
  return Owner(handle);
}

inline Stream NewStream() { return Make<Stream>(Check, cudaStreamCreateWithFlags, cudaStreamNonBlocking); }
inline Event NewEvent(unsigned flags = cudaEventDisableTiming) {
  return Make<Event>(Check, cudaEventCreateWithFlags, flags);
}

}  // namespace graphmill::kernels::cuda
