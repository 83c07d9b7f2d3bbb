#pragma once

#include <cudnn.h>

#include <map>
#include <memory>
#include <string>

#include "kernels/cuda/handles.h"
#include "kernels/gpu/commands/layers.h"

namespace graphmill::kernels::cuda {

// Convolutions of floats and doubles on cuDNN, by the first algorithm in its ranking that gives the same bits on every
// run.
class Dnn {
 public:
  explicit Dnn(bool allow_tf32);
  ~Dnn();

  // Returns false, having done nothing, for one that cuDNN does not take.
  bool Start(const command::Convolve& convolve, cudaStream_t stream);

 private:
  class Plan;

  const bool allow_tf32_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  std::map<std::string, std::unique_ptr<Plan>> plans_;  // By all of a command but its addresses.
};

}  // namespace graphmill::kernels::cuda
