#include "compiler/fuse.h"

#include "compiler/order.h"
#include "kernels/registry.h"

namespace graphmill::compiler {
namespace {

using kernels::Fusion;

bool CanFuse(const Node& node) {
  const kernels::Operation& op = *node.op;
  if (!op.def->elementwise || !FloatingTypes::kSet.contains(op.outputs[0].dtype)) return false;
  return op.inputs[0].dtype == op.outputs[0].dtype && op.attrs.Find(kernels::kKernelLabelAttr) == nullptr;
}

}  // namespace

std::vector<Fusion> FindFusions(const Graph& partition) {
  // The node that gives the value of each node's group. Consumers come first, and pass theirs on if they all agree.
  std::vector<NodeId> ends(partition.size(), kNoNode);
  std::vector<Fusion> parts(partition.size(), Fusion::kNone);
  std::vector<NodeId> order = TopologicalOrder(partition).value();
  std::ranges::reverse(order);
  for (const NodeId id : order) {
    const Node& node = partition[id];
    const bool fuses = CanFuse(node);
    if (!fuses || ends[id] == kNoNode || node.required) ends[id] = id;
    if (ends[id] != id) {
      parts[id] = Fusion::kDefers;
      parts[ends[id]] = Fusion::kEnds;
    }
    for (const Endpoint input : node.inputs) {
      NodeId& end = ends[input.node];
      const bool agrees = fuses && node.gpu == partition[input.node].gpu && (end == kNoNode || end == ends[id]);
      end = agrees ? ends[id] : input.node;
    }
  }
  return parts;
}

}  // namespace graphmill::compiler
