#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "compiler/graph.h"
#include "protos/graph.pb.h"

namespace graphmill::compiler {

// A function with its attributes filled in.
struct Function {
  bool IsArgument(NodeId node) const { return node < argument_types.size(); }

  Graph body;  // Its first nodes stand for the arguments.
  std::vector<DType> argument_types;
  std::vector<DType> result_types;
  Endpoints results;
  std::vector<NodeId> declared_effects;  // Nodes that every call must run.
  std::vector<NodeId> stateful_nodes;    // Those outside the body's own loops.
};

// The functions of a graph. Not thread-safe.
class FunctionLibrary {
 public:
  // Returns the names that are new. Clients send their whole library with each extension, so a function may come
  // again, but it may not have changed; if one has, nothing is added.
  StatusOr<std::vector<std::string>> Add(tensorflow::FunctionDefLibrary library);
  void Remove(const std::string& name) { functions_.erase(name); }

  // Null if there is none.
  const tensorflow::FunctionDef* Find(const std::string& name) const;

  StatusOr<std::shared_ptr<const Function>> Instantiate(const FunctionName& name);

 private:
  struct Entry {
    tensorflow::FunctionDef definition;
    std::shared_ptr<const Function> instance;  // Kept if the function has no attributes.
  };

  absl::flat_hash_map<std::string, Entry> functions_;
};

// The attributes of the PartitionedCall that calls `function` with `attrs`.
StatusOr<Attrs> CallAttrs(const tensorflow::FunctionDef& function, Attrs attrs);

}  // namespace graphmill::compiler
