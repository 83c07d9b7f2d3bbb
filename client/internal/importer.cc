// Reads a GraphDef into a graph, through the compiler's own reader.

#include "client/graph.h"
#include "client/graph_def.h"
#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "client/internal/functions.h"
#include "common/tensor_proto.h"
#include "compiler/expand.h"
#include "compiler/order.h"
#include "compiler/source_graph.h"
#include "compiler/validate.h"

namespace graphmill {
namespace {

using compiler::NodeId;
using compiler::Role;
using internal::Block;
using internal::FunctionData;
using internal::NodeData;
using internal::ValueData;

using NewNodes = std::vector<std::unique_ptr<NodeData>>;
using Replacements = std::map<compiler::Endpoint, ValueData*>;

class Importer {
 public:
  Importer(internal::GraphData& graph, compiler::FunctionLibrary& library, Location where)
      : graph_(graph), library_(library), where_(where) {}

  // The nodes, by id, complete but not yet in `block`. `refine` may add to what is known of each one's outputs.
  NewNodes Convert(const compiler::Graph& source, Block& block, const Replacements& replacements,
                   absl::FunctionRef<void(NodeId, NodeData&)> refine) {
    ThrowIfError(Validate(source));
    if ((nodes_made_ += source.size()) > compiler::kMaxExpandedNodes) {
      throw Error(
          ResourceExhausted("With its functions, the graph has more than ", compiler::kMaxExpandedNodes, " nodes"));
    }
    NewNodes nodes;
    for (const compiler::Node& original : source.nodes) {
      NodeData& node =
          *nodes.emplace_back(new NodeData{.block = &block, .name = original.name, .op = original.op, .where = where_});
      if (original.device != nullptr) node.device = ToString(*original.device);
      for (const kernels::ArgType type : original.op->outputs) node.AddOutput(type, Shape::UnknownRank());
    }
    const std::vector<NodeId> order = ValueOrThrow(TopologicalOrder(source));
    for (const NodeId id : order) {
      NodeData& node = *nodes[id];
      for (const compiler::Endpoint input : source[id].inputs) {
        const auto replaced = replacements.find(input);
        node.inputs.push_back(replaced != replacements.end() ? replaced->second
                                                             : nodes[input.node]->outputs[input.port].get());
      }
      for (const compiler::Endpoint control : source[id].controls) node.controls.push_back(nodes[control.node].get());
      for (const NodeId other : source[id].colocated_with) node.colocation.push_back(nodes[other].get());
      InferOutputs(node).IgnoreError();  // Only a step that needs the node need fail.
      CallsFunctions(source[id].role) ? AttachFunctions(node, source[id].role) : AttachCallees(node);
      refine(id, node);
    }
    return nodes;
  }

 private:
  // Each node gets functions of its own, since differentiating it changes them.
  void AttachFunctions(NodeData& node, Role role) {
    const std::span<ValueData* const> arguments =
        std::span(node.inputs).subspan(role == Role::kIf || role == Role::kCase ? 1 : 0);
    std::vector<Shape> shapes;
    for (const ValueData* argument : arguments) shapes.push_back(argument->shape);
    if (role == Role::kWhile) {  // A loop's variables keep only the shapes that it declares.
      shapes = node.op->attr<std::vector<Shape>>("output_shapes");
      shapes.resize(arguments.size(), Shape::UnknownRank());
    }
    const auto attach = [&](const FunctionName& name, bool gives_outputs) {
      const FunctionData& function = *node.functions.emplace_back(&ConvertFunction(name, arguments, shapes));
      if (gives_outputs &&
          !std::ranges::equal(function.results, node.op->outputs, {}, &ValueData::dtype, &kernels::ArgType::dtype)) {
        throw Error(InvalidArgument("The results of function '", name.name, "' do not fit node ", node.name));
      }
      return FunctionName{function.name};
    };
    const auto attach_attr = [&](const char* attr, bool gives_outputs) {
      SetAttrs(node, {{attr, attach(node.op->attr<FunctionName>(attr), gives_outputs)}});
    };
    if (role == Role::kCase) {
      auto branches = node.op->attr<std::vector<FunctionName>>("branches");
      for (FunctionName& branch : branches) branch = attach(branch, true);
      SetAttrs(node, {{"branches", branches}});
    } else if (role == Role::kCall) {
      attach_attr("f", true);
    } else {
      attach_attr(role == Role::kIf ? "then_branch" : "cond", role == Role::kIf);
      attach_attr(role == Role::kIf ? "else_branch" : "body", true);
    }
    DescribeOutputs(node);
  }

  // The functions that a kernel calls by itself, as a dataset's does, take what they say that they take.
  void AttachCallees(NodeData& node) {
    const std::shared_ptr<const kernels::Operation> original = node.op;
    for (const auto& [attr, value] : original->attrs) {
      const auto* name = std::get_if<FunctionName>(&value);
      if (name == nullptr) continue;
      const auto source = ValueOrThrow(library_.Instantiate(*name));
      std::deque<ValueData> arguments;
      std::vector<ValueData*> given;
      for (const DType dtype : source->argument_types) given.push_back(&arguments.emplace_back(ValueData{dtype}));
      const std::vector shapes(given.size(), Shape::UnknownRank());
      SetAttrs(node, {{attr, FunctionName{node.functions.emplace_back(&ConvertFunction(*name, given, shapes))->name}}});
    }
  }

  FunctionData& ConvertFunction(const FunctionName& name, std::span<ValueData* const> given,
                                const std::vector<Shape>& shapes) {
    if (++depth_ > compiler::kMaxCallDepth)
      throw Error(InvalidArgument("Function '", name.name, "' calls itself, or calls nest too deeply"));
    const auto source = ValueOrThrow(library_.Instantiate(name));
    if (!std::ranges::equal(given, source->argument_types, {}, &ValueData::dtype)) {
      throw Error(InvalidArgument("Function '", name.name, "' takes (", Join(source->argument_types, ", "),
                                  "), and is given other types"));
    }
    FunctionData& function = NewFunction(graph_, name.name);
    NewNodes nodes = Convert(source->body, function, {}, [&](NodeId id, NodeData& node) {
      if (!source->IsArgument(id)) return;
      node.outputs[0]->contents = given[id]->contents;
      node.outputs[0]->shape = shapes[id];
    });
    for (size_t id = 0; id < given.size(); ++id) function.arguments.push_back(nodes[id]->outputs[0].get());
    for (const auto [id, port] : source->results) function.results.push_back(nodes[id]->outputs[port].get());
    for (const NodeId id : source->declared_effects) function.effects.push_back(nodes[id].get());
    for (auto& node : nodes) {
      node->name = function.UniqueName(node->name);
      Insert(function, std::move(node));
    }
    --depth_;
    return function;
  }

  internal::GraphData& graph_;
  compiler::FunctionLibrary& library_;
  const Location where_;
  int depth_ = 0;
  int64_t nodes_made_ = 0;
};

void AddRecordedShapes(const tensorflow::NodeDef& proto, NodeData& node) {
  for (const tensorflow::AttrEntry& entry : proto.attr()) {
    if (entry.key() != "_output_shapes") continue;
    const auto& shapes = entry.value().list().shape();
    for (int port = 0; port < std::min<int>(shapes.size(), node.outputs.size()); ++port) {
      StatusOr<Shape> merged = Merge(node.outputs[port]->shape, ValueOrThrow(FromProto(shapes[port])));
      if (!merged.ok()) throw Error(AtNode(node.name, Prefixed("_output_shapes", merged.status())));
      node.outputs[port]->shape = *std::move(merged);
    }
  }
}

Replacements FindReplaced(const compiler::SourceGraph& source, const std::map<std::string, Value>& inputs,
                          const Block& block) {
  Replacements replacements;
  for (const auto& [name, value] : inputs) {
    const compiler::Endpoint tensor = ValueOrThrow(source.Find(name, "input to replace"));
    const kernels::ArgType* type = source.graph()[tensor.node].output_type(tensor.port);
    if (value.is_eager() || value.data().node->block != &block || type == nullptr || type->dtype != value.dtype()) {
      throw Error(
          InvalidArgument(value, " cannot replace '", name, "': it must be of this graph, and have the same dtype"));
    }
    replacements[tensor] = &value.data();
  }
  return replacements;
}

}  // namespace

std::vector<Node> Graph::Import(std::string_view graph_def, const ImportOptions& options, Location where) const {
  const tensorflow::GraphDef proto = ValueOrThrow(client::ParseGraphDef("The graph", graph_def));
  compiler::SourceGraph source;
  ThrowIfError(source.Extend(proto));

  std::optional<GraphScope> at_the_top;
  if (!is_current()) at_the_top.emplace(*this);
  const internal::Editing editing(*data_, where);
  Block& top = data_->top;
  NewNodes nodes = Importer(*data_, source.library(), where)
                       .Convert(source.graph(), top, FindReplaced(source, options.inputs, top),
                                [&](NodeId id, NodeData& node) { AddRecordedShapes(proto.node(id), node); });
  const NameScope scope(options.prefix.empty() ? internal::CurrentContext().prefix : options.prefix);
  for (const auto& node : nodes) {
    node->name = scope.prefix() + node->name;
    // Two loops of one frame name would be taken for one.
    if (const auto* frame = node->op->attrs.Find<std::string>("frame_name"))
      SetAttrs(*node, {{"frame_name", scope.prefix() + *frame}});
    ApplyPlacement(*node);
    if (top.by_name.contains(node->name))
      throw Error(InvalidArgument("A node is named '", node->name, "' already. Import under a prefix"));
  }
  std::vector<Node> added;
  for (auto& node : nodes) {
    top.Reserve(node->name);
    added.push_back(Handle(Insert(top, std::move(node))));
  }
  return added;
}

}  // namespace graphmill
