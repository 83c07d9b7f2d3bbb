#pragma once

#include <string>
#include <vector>

#include "client/control_flow.h"
#include "client/internal/graph_data.h"

// Makes functions, and the nodes that call them. All of these work on the current graph.

namespace graphmill::internal {

FunctionData& NewFunction(GraphData& graph, std::string_view name);

// Adds an argument with the dtype and contents of `like`.
Value AddArgument(FunctionData& function, const ValueData& like, const Shape& shape);
void AddResult(FunctionData& function, const Value& result);

// Adds what stands for an outer value. It becomes an argument once a node calls the function.
ValueData& Capture(FunctionData& function, ValueData& outer);

// Each of these adds a node to the current block. The functions have their own arguments and results, and whatever they
// capture is passed after those.

// The body has an argument and a result for each of `initial`, and the condition an argument for the first few.
NodeData& AddLoop(FunctionData& condition, FunctionData& body, const Values& initial, int parallel_iterations);
// Two branches for a predicate, the true one first, and otherwise a Case.
NodeData& AddBranching(const Value& selector, bool is_predicate, const std::vector<FunctionData*>& branches);
NodeData& AddCall(FunctionData& function, const Values& arguments);

// Whether a loop's body gives that variable back as it came.
inline bool IsInvariant(const FunctionData& body, size_t variable) {
  return body.results[variable] == body.arguments[variable];
}

// Sets what is known of the outputs of a node that calls functions, from their results.
void DescribeOutputs(NodeData& caller);

}  // namespace graphmill::internal
