#include "compiler/fold.h"

#include <absl/container/flat_hash_set.h>

#include "compiler/order.h"
#include "kernels/kernel.h"

namespace graphmill::compiler {
namespace {

// A plan keeps its constants, and a session keeps many plans.
constexpr int64_t kMostFoldedBytes = 16 << 20;

// Strings are left alone, since they may name files.
bool IsPure(const Graph& graph, const Node& node) {
  const auto is_plain = [](const kernels::ArgType& type) { return IsPlain(type.dtype) && !type.is_ref; };
  return node.role == Role::kKernel && !node.stateful() && node.op->def->make_kernel != nullptr &&
         !node.inputs.empty() && std::ranges::all_of(node.op->inputs, is_plain) &&
         std::ranges::all_of(node.op->outputs, is_plain) &&
         std::ranges::none_of(node.inputs, [&](Endpoint input) { return graph.IsReference(input); });
}

// Undefined unless the node's one output is known to fit in `room` bytes, and can be computed.
Tensor ValueOf(const Graph& graph, const Node& node, int64_t room) {
  const kernels::Operation& op = *node.op;
  const auto is_constant = [&](Endpoint input) { return graph[input.node].role == Role::kConstant; };
  if (op.outputs.size() != 1 || node.gpu != kNoGpu || !op.def->shape || !std::ranges::all_of(node.inputs, is_constant))
    return {};
  std::vector<Tensor> values;
  for (const Endpoint input : node.inputs) values.push_back(graph[input.node].op->attr<Tensor>("value"));
  std::vector<kernels::Input> inputs;
  for (Tensor& value : values) {
    if (value.dtype() != op.inputs[inputs.size()].dtype) return {};
    inputs.push_back({&value, /*expendable=*/false});
  }
  const StatusOr<kernels::Shapes> shapes = op.def->shape(kernels::ShapeContext(op, inputs));
  if (!shapes.ok() || !shapes->front().fully_known() || !shapes->front().Check().ok()) return {};
  if (shapes->front().num_elements() > room / SizeOf(op.outputs[0].dtype)) return {};
  Tensor result;
  return RunAlone(op, inputs, &result).ok() ? result : Tensor();
}

// Nodes, by all that decides their results.
struct SameWork {
  static auto Key(const Node* node) { return std::tie(node->op, node->inputs, node->controls, node->frame, node->gpu); }

  size_t operator()(NodeId id) const { return absl::HashOf(Key(&(*graph)[id])); }
  bool operator()(NodeId a, NodeId b) const { return Key(&(*graph)[a]) == Key(&(*graph)[b]); }

  const Graph* graph;
};

}  // namespace

bool FoldAndMerge(Graph& graph) {
  bool changed = false;
  int64_t room = kMostFoldedBytes;
  absl::flat_hash_set<NodeId, SameWork, SameWork> distinct(graph.size(), SameWork{&graph}, SameWork{&graph});
  std::vector<NodeId> stand_ins(graph.size(), kNoNode);
  const std::vector<NodeId> order = TopologicalOrder(graph).value();
  for (const NodeId id : order) {
    Node& node = graph[id];
    node.ForEachSource([&](Endpoint& source) {
      if (stand_ins[source.node] != kNoNode) source.node = stand_ins[source.node];
    });
    if (node.required || !IsPure(graph, node)) continue;
    if (Tensor value = ValueOf(graph, node, room); value.defined()) {
      room -= value.bytes();
      for (const Endpoint input : std::exchange(node.inputs, {})) {
        if (!graph[input.node].controls.empty()) node.controls.push_back(input);
      }
      node.op = MakeNode("", "Const", {{"dtype", value.dtype()}, {"value", value}}).op;
      node.role = Role::kConstant;
      changed = true;
    } else if (const auto [first, is_new] = distinct.insert(id); !is_new) {
      stand_ins[id] = *first;
      changed = true;
    }
  }
  return changed;
}

}  // namespace graphmill::compiler
