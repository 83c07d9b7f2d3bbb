#pragma once

#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "compiler/function_library.h"
#include "compiler/graph.h"

namespace graphmill::compiler {

// A graph as its client sent it, which only ever grows. Steps are cut out of it. Not thread-safe.
class SourceGraph {
 public:
  explicit SourceGraph(bool allow_internal_ops = false) : allow_internal_ops_(allow_internal_ops) {}

  // Adds all of the nodes and functions or, if a name, edge or device is malformed, none.
  Status Extend(tensorflow::GraphDef extension);

  const Graph& graph() const { return graph_; }
  FunctionLibrary& library() { return library_; }

  // Reads "node", "node:1" or "^node". `purpose` says in an error what the name was for.
  StatusOr<Endpoint> Find(std::string_view name, std::string_view purpose) const;

 private:
  Status AddNodes(const tensorflow::GraphDef& extension);

  const bool allow_internal_ops_;
  Graph graph_;
  FunctionLibrary library_;
  absl::flat_hash_map<std::string_view, NodeId> ids_;
  absl::flat_hash_map<std::string, NodeId> first_in_group_;  // For colocation names that are no node's.
};

}  // namespace graphmill::compiler
