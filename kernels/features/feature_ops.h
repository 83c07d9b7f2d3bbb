#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that turn records into a model's inputs: strings, Examples, lookup tables and sparse tensors.
void AddFeatureOps(OpRegistry& ops);

// Its parts, each in the file of its name.
void AddSparseOps(OpRegistry& ops);
void AddStringOps(OpRegistry& ops);

}  // namespace graphmill::kernels
