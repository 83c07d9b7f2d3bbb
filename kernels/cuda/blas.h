#pragma once

#include <cublas_v2.h>

#include "kernels/cuda/handles.h"
#include "kernels/gpu/commands/layers.h"

namespace graphmill::kernels::cuda {

// Matrix products on cuBLAS. It allocates nothing once it is made, so its work can be captured in a graph.
class Blas {
 public:
  explicit Blas(bool allow_tf32);

  void Start(const command::Product& product, cudaStream_t stream);

 private:
  const bool allow_tf32_;
  Owned<cublasHandle_t, cublasDestroy_v2> handle_;
  DeviceBuffer workspace_;
};

}  // namespace graphmill::kernels::cuda
