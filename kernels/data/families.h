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

// For the ops that stand for two datasets in one.

// The elements of `input` through the op's function `f`, which gives `results` if those are known.
StatusOr<Opener> Mapped(const Arguments& a, const Dataset& input, const std::vector<DType>& results);

// The slices of the components along their first axis, which they must all have, and of one size.
StatusOr<Producer> Slices(Element components);

}  // namespace graphmill::kernels::data
