#include "kernels/state/state_ops.h"

namespace graphmill::kernels {

void AddStateOps(OpRegistry& /*ops*/) {}

}  // namespace graphmill::kernels
