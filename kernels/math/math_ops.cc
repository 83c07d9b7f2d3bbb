#include "kernels/math/math_ops.h"

namespace graphmill::kernels {

void AddMathOps(OpRegistry& /*ops*/) {}

}  // namespace graphmill::kernels
