#include "compiler/stand_ins.h"

#include <map>

namespace graphmill::compiler {
namespace {

using kernels::ArgType;
using kernels::Operation;

constexpr ArgType kAnyType = {DType::kFloat};

// The port of `op` that gives `wanted`. In a function all outputs of an unknown op are port 0, so one may need adding.
int PortFor(Operation& op, int port, ArgType wanted) {
  if (port >= op.outputs.size()) op.outputs.resize(port + 1);
  const auto fits = [&](ArgType type) { return type.dtype == wanted.dtype || type.dtype == DType::kInvalid; };
  if (!fits(op.outputs[port])) port = static_cast<int>(std::ranges::find_if(op.outputs, fits) - op.outputs.begin());
  if (port == op.outputs.size()) op.outputs.emplace_back();
  op.outputs[port] = {wanted.dtype, wanted.is_ref || op.outputs[port].is_ref};
  return port;
}

}  // namespace

void StandInForProblems(Graph& graph) {
  std::map<NodeId, std::shared_ptr<Operation>> stand_ins;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (node.problem.ok()) continue;
    node.op = stand_ins[id] = std::make_shared<Operation>(Operation{node.op->name});
    node.problem = OkStatus();
    node.required = true;  // It may be fetched, and then has no _Fetch.
  }
  for (Node& node : graph.nodes) {
    for (int i = 0; i < node.inputs.size(); ++i) {
      Endpoint& input = node.inputs[i];
      const auto source = stand_ins.find(input.node);
      if (source == stand_ins.end() || input.port >= Operation::kMaxArity) continue;
      Operation& op = *source->second;
      if (i < node.op->inputs.size()) {
        input.port = PortFor(op, input.port, node.op->inputs[i]);
      } else if (input.port >= op.outputs.size()) {
        op.outputs.resize(input.port + 1);
      }
    }
  }
  for (const auto& [id, op] : stand_ins) {
    std::ranges::replace(op->outputs, DType::kInvalid, kAnyType, &ArgType::dtype);
  }
  for (const auto& [id, op] : stand_ins) {
    for (const Endpoint input : graph[id].inputs) {
      const ArgType* given = graph[input.node].output_type(input.port);
      op->inputs.push_back(given != nullptr ? ArgType{given->dtype} : kAnyType);
    }
  }
}

}  // namespace graphmill::compiler
