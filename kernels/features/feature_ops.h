#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that turn records into a model's inputs: strings, Examples, lookup tables, and sparse and ragged tensors.
// Summaries, which are strings too, are with them.
void AddFeatureOps(OpRegistry& ops);

// Its parts, each in the file of its name.
void AddCrossOps(OpRegistry& ops);
void AddCsvOp(OpRegistry& ops);
void AddExampleOps(OpRegistry& ops);
void AddRaggedOps(OpRegistry& ops);
void AddSerializeOps(OpRegistry& ops);
void AddSparseMatMulOp(OpRegistry& ops);
void AddSparseOps(OpRegistry& ops);
void AddStringOps(OpRegistry& ops);
void AddSummaryOps(OpRegistry& ops);
void AddTableOps(OpRegistry& ops);

}  // namespace graphmill::kernels
