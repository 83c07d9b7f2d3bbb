#include "kernels/math/math_ops.h"

#include "kernels/math/families.h"

namespace graphmill::kernels {

void AddMathOps(OpRegistry& ops) {
  AddUnaryOps(ops);
  AddBinaryOps(ops);
  AddSelectOps(ops);
  AddReduceOps(ops);
  AddSegmentOps(ops);
  AddMatMulOps(ops);
  AddEinsumOp(ops);
  AddRangeOp(ops);
  AddRandomOps(ops);
}

}  // namespace graphmill::kernels
