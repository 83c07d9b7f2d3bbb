#pragma once

#include "kernels/data/arguments.h"

namespace graphmill::kernels::data {

// The parts of AddDataOps(), each in the file of its name.
void AddBatchOps(OpRegistry& ops);
void AddFileOps(OpRegistry& ops);
void AddIteratorOps(OpRegistry& ops);
void AddMapOps(OpRegistry& ops);
void AddMatchingFiles(OpRegistry& ops);
void AddNestedOps(OpRegistry& ops);
void AddSequenceOps(OpRegistry& ops);
void AddSourceOps(OpRegistry& ops);

// What one file needs of another.

// The op's input through its function `f`, in parallel if it has `num_parallel_calls`.
StatusOr<Opener> Map(const Arguments& a);

// The slices of the components along their first axis, which they must all have, and of one size.
StatusOr<Producer> Slices(Element components);

}  // namespace graphmill::kernels::data
