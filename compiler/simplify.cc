#include "compiler/simplify.h"

#include "compiler/fold.h"
#include "compiler/list_sums.h"
#include "compiler/order.h"
#include "compiler/prune.h"
#include "kernels/registry.h"

namespace graphmill::compiler {
namespace {

// Handing on more control edges than this could grow the graph by more than a constant factor.
constexpr int kMostControlsHandedOn = 2;

void DropRedundantControls(Node& node) {
  std::ranges::sort(node.controls);
  node.controls.erase(std::unique(node.controls.begin(), node.controls.end()), node.controls.end());
  if (node.role == Role::kMerge || node.controls.size() > kMostControlsHandedOn) return;
  const auto is_input = [&](Endpoint control) { return std::ranges::find(node.inputs, control) != node.inputs.end(); };
  node.controls.erase(std::remove_if(node.controls.begin(), node.controls.end(), is_input), node.controls.end());
}

// tf.tuple makes a NoOp wait for all of an op's gradients, wanted or not. A costly kernel that only such nodes wait for
// can have no effect but a complaint about shapes, so they wait for its inputs instead. One that a target waits for
// stays.
void DropUnreadResults(Graph& graph) {
  std::vector<bool> matters(graph.size());
  for (const Node& node : graph.nodes) {
    for (const Endpoint input : node.inputs) matters[input.node] = true;
    if (node.controls.empty() || (node.op->name == "NoOp" && !node.required)) continue;
    for (const Endpoint control : node.controls) matters[control.node] = true;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (matters[id] || node.required || !node.op->def->costly || node.stateful()) continue;
    for (const Endpoint input : std::exchange(node.inputs, {})) node.controls.push_back(input);
    node.op = MakeNode("", "NoOp").op;
  }
}

void LookThroughIdentitiesAndConstants(Graph& graph) {
  // A Merge is dead by its data inputs alone, so their control edges cannot move to it.
  std::vector<bool> feeds_merge(graph.size());
  for (const Node& node : graph.nodes) {
    if (node.role != Role::kMerge) continue;
    for (const Endpoint input : node.inputs) feeds_merge[input.node] = true;
  }

  std::vector<bool> bypassed(graph.size());
  std::vector<NodeId> constants;
  const std::vector<NodeId> order = TopologicalOrder(graph).value();
  for (const NodeId id : order) {
    Node& node = graph[id];
    Endpoints controls;
    const auto look_through = [&](Endpoint& source, bool is_control) {
      const Node& producer = graph[source.node];
      if (bypassed[source.node]) {
        controls.insert(controls.end(), producer.controls.begin(), producer.controls.end());
        if (producer.role == Role::kConstant) return;
        source = producer.inputs[0];
      }
      // An Identity may have stood between a constant and its consumer.
      const bool is_plain_value = bypassed[source.node];
      if (is_control && !is_plain_value) controls.push_back(source);
    };
    for (Endpoint& input : node.inputs) look_through(input, false);
    for (Endpoint& control : node.controls) look_through(control, true);
    node.controls = std::move(controls);
    DropRedundantControls(node);

    const bool forwards = (node.role == Role::kIdentity || node.role == Role::kLoopCond) &&
                          !graph.IsReference(node.inputs[0]) && graph[node.inputs[0].node].role != Role::kNextIteration;
    bypassed[id] = (forwards || node.role == Role::kConstant) && node.controls.size() <= kMostControlsHandedOn &&
                   (node.controls.empty() || !feeds_merge[id]);
    if (bypassed[id] && node.role == Role::kConstant) constants.push_back(id);
  }
  for (const NodeId id : constants) {
    if (!graph[id].required) graph[id].controls.clear();
  }
}

}  // namespace

Graph Simplify(Graph graph) {
  LookThroughIdentitiesAndConstants(graph);
  if (FoldAndMerge(graph)) LookThroughIdentitiesAndConstants(graph);
  DropUnreadResults(graph);
  graph = Prune(std::move(graph));
  return AddListItemsInPlace(graph) ? Prune(std::move(graph)) : std::move(graph);
}

}  // namespace graphmill::compiler
