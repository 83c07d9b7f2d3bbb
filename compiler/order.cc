#include "compiler/order.h"

namespace graphmill::compiler {
namespace {

struct Visit {
  NodeId node;
  int next_source = 0;
};

// `path` leads from consumers to producers, and its last node takes an input from `repeated`.
Status CycleError(const Graph& graph, const std::vector<Visit>& path, NodeId repeated) {
  constexpr int kMostNames = 10;
  std::vector<std::string_view> names = {graph[repeated].name};
  for (auto visit = path.rbegin(); visit->node != repeated; ++visit) {
    names.push_back(names.size() < kMostNames ? std::string_view(graph[visit->node].name) : "...");
    if (names.size() > kMostNames) break;
  }
  return AtNode(names[0], InvalidArgument("The graph has a cycle that is not a while loop: ", Join(names, " -> "),
                                          " -> ", names[0]));
}

}  // namespace

StatusOr<std::vector<NodeId>> TopologicalOrder(const Graph& graph) {
  enum class Mark : uint8_t { kUnseen, kOnPath, kDone };
  std::vector<Mark> marks(graph.size());
  std::vector<NodeId> order;
  order.reserve(graph.size());
  std::vector<Visit> path;
  const auto reach = [&](NodeId id) {
    if (marks[id] != Mark::kUnseen) return;
    marks[id] = Mark::kOnPath;
    path.push_back({id});
  };
  for (NodeId root = 0; root < graph.size(); ++root) {
    for (reach(root); !path.empty();) {
      const NodeId id = path.back().node;
      const Node& node = graph[id];
      const size_t index = path.back().next_source++;
      if (index == node.inputs.size() + node.controls.size()) {
        marks[id] = Mark::kDone;
        order.push_back(id);
        path.pop_back();
        continue;
      }
      const NodeId source =
          (index < node.inputs.size() ? node.inputs[index] : node.controls[index - node.inputs.size()]).node;
      if (IsBackEdge(graph[source], node)) continue;
      if (marks[source] == Mark::kOnPath) return CycleError(graph, path, source);
      reach(source);
    }
  }
  return order;
}

}  // namespace graphmill::compiler
