#include "kernels/features/feature_ops.h"

namespace graphmill::kernels {

void AddFeatureOps(OpRegistry& ops) {
  AddSparseOps(ops);
  AddStringOps(ops);
}

}  // namespace graphmill::kernels
