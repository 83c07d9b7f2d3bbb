#include "kernels/state/state_ops.h"

#include "kernels/state/families.h"

namespace graphmill::kernels {

void AddStateOps(OpRegistry& ops) {
  AddAccumulatorOps(ops);
  AddDebugOps(ops);
  AddListElementOps(ops);
  AddListTensorOps(ops);
  AddOptimizerOps(ops);
  AddOptionalOps(ops);
  AddQueueOps(ops);
  AddScatterOps(ops);
  AddStackOps(ops);
  AddTensorArrayOps(ops);
  AddVariableOps(ops);
}

}  // namespace graphmill::kernels
