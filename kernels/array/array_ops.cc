#include "kernels/array/array_ops.h"

namespace graphmill::kernels {

void AddArrayOps(OpRegistry& /*ops*/) {}

}  // namespace graphmill::kernels
