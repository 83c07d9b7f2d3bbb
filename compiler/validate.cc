#include "compiler/validate.h"

#include <map>

#include "compiler/node_reader.h"

namespace graphmill::compiler {
namespace {

Status CheckOpsExist(const Graph& graph) {
  std::map<std::string_view, std::string_view> first_user;
  for (const Node& node : graph.nodes) {
    if (HasUnknownOp(node)) first_user.emplace(node.op->name, node.name);
  }
  if (first_user.empty()) return OkStatus();
  std::vector<std::string> entries;
  entries.reserve(first_user.size());
  for (const auto& [op, node] : first_user) entries.push_back(Cat("'", op, "' (used by {{node ", node, "}})"));
  return NotFound("Op type not registered ", Join(entries, ", "), ". This step needs ",
                  entries.size() == 1 ? "that op" : "those ops", ", which graphmill lacks");
}

Status CheckInput(const Node& node, int index, const Node& source) {
  const int port = node.inputs[index].port;
  const kernels::ArgType wanted = node.op->inputs[index];
  const kernels::ArgType* given = source.output_type(port);
  if (given == nullptr) {
    return InvalidArgument("Input ", index, " of node ", node.name, " is output ", port, " of ", source.name,
                           ", which has ", source.op->outputs.size(), " outputs");
  }
  if (given->dtype == wanted.dtype && (given->is_ref || !wanted.is_ref)) return OkStatus();
  return InvalidArgument("Input ", index, " of node ", node.name, " was passed ", given->dtype,
                         given->is_ref ? "_ref" : "", " from ", source.name, ":", port, " incompatible with expected ",
                         wanted.dtype, wanted.is_ref ? "_ref" : "");
}

}  // namespace

Status CheckInputCount(const Node& node) {
  if (node.inputs.size() == node.op->inputs.size()) return OkStatus();
  return InvalidArgument("Node ", node.name, " has ", node.inputs.size(), " inputs, but ", node.op->name, " takes ",
                         node.op->inputs.size());
}

Status Validate(const Graph& graph) {
  GM_RETURN_IF_ERROR(CheckOpsExist(graph));
  for (const Node& node : graph.nodes) {
    if (!node.problem.ok()) return AtNode(node.name, node.problem);
  }
  for (const Node& node : graph.nodes) {
    Status status = CheckInputCount(node);
    for (int i = 0; status.ok() && i < node.inputs.size(); ++i)
      status = CheckInput(node, i, graph[node.inputs[i].node]);
    if (!status.ok()) return AtNode(node.name, status);
  }
  return OkStatus();
}

}  // namespace graphmill::compiler
