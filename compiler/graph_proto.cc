#include "compiler/graph_proto.h"

#include "common/attrs_proto.h"
#include "compiler/callees.h"
#include "compiler/frames.h"
#include "compiler/function_library.h"
#include "compiler/node_reader.h"
#include "compiler/order.h"
#include "compiler/validate.h"
#include "kernels/kernel.h"
#include "protos/link.pb.h"

namespace graphmill::compiler {
namespace {

using Numbers = google::protobuf::RepeatedField<int32_t>;

Status Malformed(std::string_view what) { return InvalidArgument("A partition is malformed in its ", what); }

void Write(const Endpoints& endpoints, Numbers& numbers) {
  for (const Endpoint endpoint : endpoints) {
    numbers.Add(endpoint.node);
    numbers.Add(endpoint.port);
  }
}

Endpoints Read(const Numbers& numbers) {
  Endpoints endpoints;
  for (int i = 0; i + 1 < numbers.size(); i += 2) endpoints.push_back({numbers[i], numbers[i + 1]});
  return endpoints;
}

bool HasFittingFrames(const Graph& graph, const Node& node) {
  if (node.frame < 0 || node.frame >= graph.frames.size()) return false;
  if (node.output_frame < 0 || node.output_frame >= graph.frames.size()) return false;
  if (node.role == Role::kEnter || node.role == Role::kJoinLoop)
    return graph.frames[node.output_frame].parent == node.frame;
  if (node.role == Role::kExit) return graph.frames[node.frame].parent == node.output_frame;
  const bool needs_loop = node.role == Role::kNextIteration || node.role == Role::kFollowLoop;
  return node.frame == node.output_frame && (node.frame != 0 || !needs_loop);
}

bool HasFittingSources(const Graph& graph, const Node& node) {
  bool fitting = true;
  node.ForEachSource([&](Endpoint source) {
    fitting = fitting && source.node >= 0 && source.node < graph.size() &&
              graph[source.node].output_frame == node.frame &&
              (source.port == kControlPort || graph[source.node].output_type(source.port) != nullptr);
  });
  return fitting;
}

Status ReadFrames(const link::Partition& proto, Graph& graph) {
  std::vector<int> depths = {0};
  for (const link::Partition::Frame& loop : proto.loops()) {
    if (loop.parent() >= graph.frames.size() || loop.parallel_iterations() < 1) return Malformed("loops");
    if (depths.emplace_back(depths[loop.parent()] + 1) > kMaxLoopNesting) return Malformed("loops");
    graph.frames.push_back({loop.name(), static_cast<int>(loop.parent()), loop.parallel_iterations()});
  }
  return OkStatus();
}

Status ReadNodes(link::Partition& proto, Graph& graph) {
  const FunctionLibrary no_functions;
  const Attrs no_caller;
  NodeReader reader(no_functions, no_caller, /*allow_internal_ops=*/true);
  std::vector<Node> prototypes;
  for (tensorflow::NodeDef& operation : *proto.mutable_operations()) {
    operation.set_name(operation.op());
    GM_ASSIGN_OR_RETURN(prototypes.emplace_back(), reader.Read(operation));
  }
  for (link::Partition::Node& entry : *proto.mutable_nodes()) {
    if (entry.operation() >= prototypes.size()) return Malformed("operations");
    Node& node = graph[graph.Add(prototypes[entry.operation()])];
    node.name = std::move(*entry.mutable_name());
    node.inputs = Read(entry.inputs());
    node.controls = Read(entry.controls());
    node.frame = static_cast<int>(entry.frame());
    node.output_frame = static_cast<int>(entry.output_frame());
    node.required = entry.required();
    node.gpu = entry.has_gpu() ? entry.gpu().index() : kNoGpu;
    node.insists_on_gpu = entry.gpu().insisted_on();
    if (node.gpu < kNoGpu || (node.gpu != kNoGpu && !kernels::LackOnGpu(*node.op).empty())) return Malformed("devices");
  }
  return OkStatus();
}

void WritePartition(const Graph& partition, link::Partition& proto) {
  absl::flat_hash_map<const kernels::Operation*, int> operations;
  for (const Node& node : partition.nodes) {
    const auto [operation, is_new] = operations.try_emplace(node.op.get(), operations.size());
    if (is_new) {
      tensorflow::NodeDef& entry = *proto.add_operations();
      entry.set_op(node.op->name);
      ToProto(node.op->attrs, *entry.mutable_attr());
    }
    link::Partition::Node& entry = *proto.add_nodes();
    entry.set_name(node.name);
    entry.set_operation(operation->second);
    Write(node.inputs, *entry.mutable_inputs());
    Write(node.controls, *entry.mutable_controls());
    entry.set_frame(node.frame);
    entry.set_output_frame(node.output_frame);
    entry.set_required(node.required);
    if (node.gpu == kNoGpu) continue;
    entry.mutable_gpu()->set_index(node.gpu);
    entry.mutable_gpu()->set_insisted_on(node.insists_on_gpu);
  }
  for (const Frame& frame : std::span(partition.frames).subspan(1)) {
    link::Partition::Frame& loop = *proto.add_loops();
    loop.set_name(frame.name);
    loop.set_parent(frame.parent);
    loop.set_parallel_iterations(frame.parallel_iterations);
  }
  for (const auto& [name, body] : partition.callees) {
    link::Partition::Callee& callee = *proto.add_callees();
    callee.set_name(name);
    WritePartition(*body, *callee.mutable_body());
  }
}

// The parser has bounded how deep callees nest.
StatusOr<Graph> ReadPartition(link::Partition& proto) {
  Graph graph;
  GM_RETURN_IF_ERROR(ReadFrames(proto, graph));
  GM_RETURN_IF_ERROR(ReadNodes(proto, graph));
  for (const Node& node : graph.nodes) {
    if (!node.problem.ok()) return AtNode(node.name, node.problem);
  }
  for (const Node& node : graph.nodes) {
    if (!HasFittingFrames(graph, node) || !HasFittingSources(graph, node)) return AtNode(node.name, Malformed("edges"));
  }
  GM_RETURN_IF_ERROR(Validate(graph));
  GM_RETURN_IF_ERROR(TopologicalOrder(graph).status());
  for (link::Partition::Callee& callee : *proto.mutable_callees()) {
    GM_ASSIGN_OR_RETURN(Graph body, ReadPartition(*callee.mutable_body()));
    if (!TypesOfCallee(body)) return Malformed("functions");
    graph.callees[callee.name()] = std::make_shared<Graph>(std::move(body));
  }
  return graph;
}

}  // namespace

void ToGraphDef(const Graph& partition, const TaskId& task, tensorflow::GraphDef& proto) {
  for (const Node& node : partition.nodes) {
    tensorflow::NodeDef& entry = *proto.add_node();
    entry.set_name(node.name);
    entry.set_op(node.op->name);
    entry.set_device(ToString(task.device(node.gpu)));
    ToProto(node.op->attrs, *entry.mutable_attr());
    for (const auto [source, port] : node.inputs) {
      entry.add_input(port == 0 ? partition[source].name : Cat(partition[source].name, ":", port));
    }
    for (const Endpoint control : node.controls) entry.add_input(Cat("^", partition[control.node].name));
  }
}

StatusOr<std::string> SerializePartition(const Graph& partition) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::CreateMessage<link::Partition>(&arena);
  WritePartition(partition, proto);
  constexpr size_t kMaxBytes = size_t{2000} << 20;  // Leaves room for the message around it.
  if (proto.ByteSizeLong() > kMaxBytes) {
    return ResourceExhausted("One task's share of the graph, constants included, may take at most 2000 MiB");
  }
  return proto.SerializeAsString();
}

StatusOr<Graph> ParsePartition(const std::string& bytes) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::CreateMessage<link::Partition>(&arena);
  if (!proto.ParseFromString(bytes)) return Malformed("encoding");
  return ReadPartition(proto);
}

}  // namespace graphmill::compiler
