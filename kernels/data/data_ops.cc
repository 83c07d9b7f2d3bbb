#include "kernels/data/data_ops.h"

#include "kernels/data/families.h"

namespace graphmill::kernels {

void AddDataOps(OpRegistry& ops) {
  data::AddBatchOps(ops);
  data::AddFileOps(ops);
  data::AddIteratorOps(ops);
  data::AddMapOps(ops);
  data::AddMatchingFiles(ops);
  data::AddNestedOps(ops);
  data::AddSequenceOps(ops);
  data::AddSourceOps(ops);
}

}  // namespace graphmill::kernels
