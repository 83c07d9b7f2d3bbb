#include "client/internal/graph_data.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

namespace graphmill::internal {

std::string Block::UniqueName(const std::string& name, bool mark_as_used) {
  const std::string key = absl::AsciiStrToLower(name);
  const auto found = name_counts.find(key);
  if (found == name_counts.end()) {
    if (mark_as_used) name_counts.emplace(key, 1);
    return name;
  }
  int suffix = found->second;
  std::string free_key;
  while (name_counts.contains(free_key = Cat(key, "_", suffix))) ++suffix;
  if (mark_as_used) {
    found->second = suffix + 1;
    name_counts.emplace(std::move(free_key), 1);
  }
  return Cat(name, "_", suffix);
}

void Block::Reserve(const std::string& name) { name_counts.try_emplace(absl::AsciiStrToLower(name), 1); }

ValueData& NodeData::AddOutput(kernels::ArgType type, Shape shape) {
  const int port = static_cast<int>(outputs.size());
  return *outputs.emplace_back(
      new ValueData{.dtype = type.dtype, .node = this, .port = port, .is_ref = type.is_ref, .shape = std::move(shape)});
}

Editing::Editing(GraphData& graph, std::optional<Location> where) : lock_(graph.mutex) {
  if (!graph.finalized) return;
  throw Error(FailedPrecondition("Graph is finalized and cannot be modified", where ? Cat(" (at ", *where, ")") : ""));
}

NodeData& Insert(Block& block, std::unique_ptr<NodeData> node) {
  node->block = &block;
  node->position = block.nodes.size();
  for (ValueData* input : node->inputs) input->consumers.push_back(node.get());
  for (NodeData* control : node->controls) control->done.consumers.push_back(node.get());
  for (FunctionData* function : node->functions) function->callers.push_back(node.get());
  block.by_name[node->name] = node.get();
  if (block.function == nullptr) ++block.graph->version;
  return *block.nodes.emplace_back(std::move(node));
}

void AddInput(NodeData& node, ValueData& input) {
  node.inputs.push_back(&input);
  input.consumers.push_back(&node);
}

void AddControl(NodeData& node, NodeData& before) {
  if (std::ranges::find(node.controls, &before) != node.controls.end()) return;
  node.controls.push_back(&before);
  before.done.consumers.push_back(&node);
}

void SetAttrs(NodeData& node, const Attrs& changes) {
  Attrs attrs = node.op->attrs;
  for (const auto& [name, value] : changes) attrs.Set(name, value);
  node.op =
      std::make_shared<kernels::Operation>(ValueOrThrow(kernels::Operation::Bind(*node.op->def, std::move(attrs))));
}

void Touch(NodeData& node) {
  if (node.block->function != nullptr) return Touch(*node.block->function);
  GraphData& graph = *node.block->graph;
  graph.changes.push_back(&node);
  ++graph.version;
}

void Touch(FunctionData& function) {
  if (!function.callers.empty()) ++function.revision;
  for (NodeData* caller : function.callers) Touch(*caller);
}

std::vector<NodeData*> DataAncestors(const std::vector<NodeData*>& roots) {
  std::vector<NodeData*> order;
  absl::flat_hash_set<const NodeData*> seen;
  std::vector<std::pair<NodeData*, size_t>> path;
  for (NodeData* root : roots) {
    if (seen.insert(root).second) path.emplace_back(root, 0);
    while (!path.empty()) {
      NodeData* node = path.back().first;
      if (const size_t next = path.back().second++; next == node->inputs.size()) {
        order.push_back(node);
        path.pop_back();
      } else if (NodeData* source = node->inputs[next]->node; seen.insert(source).second) {
        path.emplace_back(source, 0);
      }
    }
  }
  return order;
}

void CheckNodeName(std::string_view name) {
  const auto is_inner = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_.-/>\\").find(c) != std::string_view::npos;
  };
  if (!name.empty() && (absl::ascii_isalnum(name[0]) || name[0] == '.') && std::ranges::all_of(name, is_inner)) return;
  throw Error(InvalidArgument(
      "'", name, "' is not a valid name: it must start with a letter, a digit or '.', and go on with those or _-/>"));
}

}  // namespace graphmill::internal
