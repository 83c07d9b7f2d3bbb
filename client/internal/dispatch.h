#pragma once

#include <memory>
#include <span>

#include "client/internal/graph_data.h"
#include "client/operand.h"

namespace graphmill::internal {

using Inputs = absl::InlinedVector<Value, 4>;
using Outputs = absl::InlinedVector<Value, 2>;

// An op on its way to being run or recorded.
struct BoundOp {
  kernels::Operation op;
  Inputs inputs;
  Location where;
};

// Works out the attributes, turns the operands into values, and checks their types.
BoundOp Bind(std::string_view op, std::span<const Operand> inputs, Attrs attrs, Location where);

// Throws the error with the op, its inputs' shapes and the caller's line.
[[noreturn]] void FailIn(const BoundOp& bound, const Status& error);

// Runs the op now, on this thread, and tells the tapes.
Outputs RunEagerly(BoundOp bound);

// Adds a node for the op to the current block. `name` defaults to the op's.
NodeData& AddNode(BoundOp bound, std::string_view name = "", std::vector<FunctionData*> functions = {});

// What the op's shape function and constant inputs tell of the outputs, which this adds to the node.
Status InferOutputs(NodeData& node);

// What an output of that type holds, if the op tells: see ValueData::contents.
DType ContentsOf(const kernels::Operation& op, DType output);

// Says that shapes in the graph rest on `value`, so that neither it nor, if its elements are known, anything behind
// them may be fed or changed.
void RelyOn(ValueData& value);

// What stands in `block` for a value of the same graph: itself, or something that a function captures or recalls.
ValueData& Reach(Block& block, ValueData& value);

// Tells the thread's tapes of an eager op, if there are any.
bool AnyTapeIsRecording();
void RecordOnTapes(BoundOp bound, const Outputs& outputs);

}  // namespace graphmill::internal
