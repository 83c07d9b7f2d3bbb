#pragma once

#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "compiler/graph.h"

// A callee is a function that a kernel calls by itself, as often as it likes, where any other is expanded into its
// step. It is compiled as a step of its own for one task, whose feeds and fetches are its arguments and results.

namespace graphmill::compiler {

class FunctionLibrary;

inline constexpr int kMaxCalleeDepth = 32;

// Fills `graph.callees`, and theirs in turn. `prepare` makes each body valid and free of calls, as `graph` already is.
// A function that leads back to itself is refused by name.
Status CompileCallees(Graph& graph, FunctionLibrary& library, absl::FunctionRef<Status(Graph&)> prepare);

// Gives `part` those of the callees of `whole` that `node` needs.
void ShareCallees(const Graph& whole, const Node& node, Graph& part);

struct CalleeTypes {
  std::vector<DType> arguments;
  std::vector<DType> results;
};

// Empty unless `body` is fit to be a callee: it has no edge to another task, and its feeds and fetches are in order.
std::optional<CalleeTypes> TypesOfCallee(const Graph& body);

}  // namespace graphmill::compiler
