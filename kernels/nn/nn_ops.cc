#include "kernels/nn/nn_ops.h"

namespace graphmill::kernels {

void AddNnOps(OpRegistry& ops) {
  AddChannelOps(ops);
  AddConvolutionOps(ops);
  AddPoolingOps(ops);
  AddResizeOps(ops);
  AddSoftmaxOps(ops);
}

}  // namespace graphmill::kernels
