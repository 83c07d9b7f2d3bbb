#include "kernels/array/array_ops.h"

namespace graphmill::kernels {

void AddArrayOps(OpRegistry& ops) {
  AddShapeOps(ops);
  AddLayoutOps(ops);
  AddJoinOps(ops);
  AddIndexOps(ops);
  AddBlockOps(ops);
  AddDiagonalOps(ops);
  AddFormatOps(ops);
  AddPadOps(ops);
  AddSearchOps(ops);
  AddShiftOps(ops);
}

}  // namespace graphmill::kernels
