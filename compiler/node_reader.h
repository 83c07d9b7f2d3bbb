#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "compiler/graph.h"
#include "protos/graph.pb.h"

namespace graphmill::compiler {

class FunctionLibrary;

// Set on a call whose function has TensorFlow 1's meaning: of its stateful ops, only those that are needed run.
inline constexpr char kLazyEffectsAttr[] = "_lower_using_switch_merge";

// Turns the NodeDefs of one graph or function into nodes, all but their edges. Nodes that do the same thing share
// one Operation, and a function's name in place of an op becomes a call.
class NodeReader {
 public:
  // `caller` holds the attributes of the call, when reading a function. Ops that start with an underscore are the
  // runtime's own, and are unknown unless `allow_internal_ops`.
  NodeReader(const FunctionLibrary& library, const Attrs& caller, bool allow_internal_ops = false)
      : library_(library), caller_(caller), allow_internal_ops_(allow_internal_ops) {}

  // Fails only for a malformed name or device. What is wrong with the op becomes the node's `problem`.
  StatusOr<Node> Read(const tensorflow::NodeDef& proto);

 private:
  StatusOr<std::shared_ptr<const kernels::Operation>> SharedOperation(const tensorflow::NodeDef& proto);
  StatusOr<kernels::Operation> ReadOperation(const tensorflow::NodeDef& proto) const;

  const FunctionLibrary& library_;
  const Attrs& caller_;
  const bool allow_internal_ops_;
  absl::flat_hash_map<std::string, std::shared_ptr<const kernels::Operation>> operations_;
  absl::flat_hash_map<std::string, std::shared_ptr<const DeviceName>> devices_;
  std::string key_;
};

// The names in a node's `_class` attribute. Nodes that share one are colocated, with each other and with the node of
// that name if there is one.
std::vector<std::string_view> ColocationNames(const tensorflow::NodeDef& proto);

// Whether the node's problem is that graphmill lacks its op.
bool HasUnknownOp(const Node& node);

}  // namespace graphmill::compiler
