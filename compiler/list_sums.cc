#include "compiler/list_sums.h"

namespace graphmill::compiler {

bool AddListItemsInPlace(Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Node& node : graph.nodes) node.ForEachSource([&](Endpoint source) { ++uses[source.node]; });
  const auto is_private = [&](Endpoint source, std::string_view op) {
    return graph[source.node].op->name == op && uses[source.node] == 1 && !graph[source.node].required;
  };
  const auto has_one_item = [&](Endpoint list) {
    const Node& set = graph[list.node];
    return is_private(list, "TensorListSetItem") && !set.op->attr<bool>("resize_if_index_out_of_bounds") &&
           is_private(set.inputs[0], "TensorListReserve") &&
           graph[set.inputs[0].node].op->attr<DType>("element_dtype") == set.op->inputs[2].dtype;
  };
  bool changed = false;
  for (Node& sum : graph.nodes) {
    if (sum.op->name != "AddN" || std::ranges::none_of(sum.inputs, has_one_item)) continue;
    Endpoints& terms = sum.inputs;
    const auto sparse =
        std::max(std::stable_partition(terms.begin(), terms.end(), std::not_fn(has_one_item)), terms.begin() + 1);
    for (const Endpoint term : std::span(sparse, terms.end())) {
      Node& set = graph[term.node];
      const Node& reserve = graph[set.inputs[0].node];
      set.op = MakeNode("", "_TensorListAddItem", reserve.op->attrs).op;
      set.inputs = {std::exchange(terms[0], term), set.inputs[1], set.inputs[2], reserve.inputs[0], reserve.inputs[1]};
      set.controls.insert(set.controls.end(), reserve.controls.begin(), reserve.controls.end());
    }
    terms.erase(sparse, terms.end());
    sum.op = MakeNode("", "AddN", {{"T", DType::kVariant}, {"N", std::ssize(terms)}}).op;
    changed = true;
  }
  return changed;
}

}  // namespace graphmill::compiler
