#include "kernels/features/feature_ops.h"

namespace graphmill::kernels {

void AddFeatureOps(OpRegistry& ops) {
  AddCrossOps(ops);
  AddCsvOp(ops);
  AddExampleOps(ops);
  AddRaggedOps(ops);
  AddSerializeOps(ops);
  AddSparseMatMulOp(ops);
  AddSparseOps(ops);
  AddStringOps(ops);
  AddSummaryOps(ops);
  AddTableOps(ops);
}

}  // namespace graphmill::kernels
