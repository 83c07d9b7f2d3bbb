#include "compiler/prune.h"

namespace graphmill::compiler {

std::vector<bool> Ancestors(const Graph& graph, std::vector<NodeId> roots) {
  std::vector<bool> reached(graph.size());
  while (!roots.empty()) {
    const NodeId id = roots.back();
    roots.pop_back();
    if (reached[id]) continue;
    reached[id] = true;
    graph[id].ForEachSource([&](Endpoint source) { roots.push_back(source.node); });
  }
  return reached;
}

Graph Prune(Graph graph) {
  std::vector<NodeId> required;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].required) required.push_back(id);
  }
  const std::vector<bool> needed = Ancestors(graph, std::move(required));

  std::vector<NodeId> new_id(graph.size(), kNoNode);
  NodeId kept = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    if (kept != id) graph[kept] = std::move(graph[id]);
    new_id[id] = kept++;
  }
  if (kept == graph.size()) return graph;
  graph.nodes.resize(kept);

  for (NodeId id = 0; id < kept; ++id) {
    graph[id].ForEachSource([&](Endpoint& source) { source.node = new_id[source.node]; });
    // Those who were colocated with a dropped node stay together, around the first of them.
    for (NodeId& other : graph[id].colocated_with) {
      if (new_id[other] == kNoNode) new_id[other] = id;
      other = new_id[other];
    }
  }
  return graph;
}

}  // namespace graphmill::compiler
