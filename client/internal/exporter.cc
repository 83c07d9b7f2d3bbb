#include "client/internal/exporter.h"

#include <re2/re2.h>

#include <google/protobuf/text_format.h>

#include "client/graph.h"
#include "common/attrs_proto.h"
#include "common/tensor_proto.h"
#include "kernels/registry.h"

namespace graphmill::internal {
namespace {

// Between the name of a node that is sent again and the number of the update.
constexpr char kResentMark[] = "/_resent_";

std::string WireName(const FunctionData& function) {
  return function.revision == 0 ? function.name : Cat(function.name, "_r", function.revision);
}

// In a function, an output goes by the name that the op's signature gives it.
std::string NameInFunction(const ValueData& value) {
  const NodeData& node = *value.node;
  if (node.op->name == "Placeholder") return node.name;
  int64_t index = value.port;
  for (const kernels::ArgSpec& output : node.op->def->signature.outputs) {
    if (index < node.op->Arity(output)) return Cat(node.name, ":", output.name, ":", index);
    index -= node.op->Arity(output);
  }
  return node.name;
}

Attrs WithLoopShapes(const NodeData& loop) {
  std::vector<Shape> shapes;
  for (const ValueData* variable : loop.functions[1]->arguments) shapes.push_back(variable->shape);
  Attrs attrs = loop.op->attrs;
  attrs.Set("output_shapes", std::move(shapes));
  return attrs;
}

// The nodes that were sent before, and now differ or depend on one that does.
std::vector<const NodeData*> Outdated(std::span<NodeData* const> changes, size_t nodes_sent) {
  std::vector<const NodeData*> outdated;
  absl::flat_hash_set<const NodeData*> seen;
  const auto add = [&](std::span<NodeData* const> nodes) {
    for (const NodeData* node : nodes) {
      if (node->position < nodes_sent && seen.insert(node).second) outdated.push_back(node);
    }
  };
  add(changes);
  for (size_t next = 0; next < outdated.size();) {  // The list grows on the way.
    const NodeData& node = *outdated[next++];
    add(node.done.consumers);
    for (const auto& output : node.outputs) add(output->consumers);
  }
  return outdated;
}

std::optional<Location> LocateIn(const Block& block, std::string_view name) {
  for (size_t end = name.size(); end != std::string_view::npos && end > 0; end = name.rfind('/', end - 1)) {
    const auto found = block.by_name.find(name.substr(0, end));
    if (found == block.by_name.end()) continue;
    const NodeData& node = *found->second;
    // The master puts "body/", "then/" and the like between a node's name and those of its functions' nodes.
    const std::string_view rest = name.substr(std::min(end + 1, name.size()));
    for (size_t i = 0; i < node.functions.size(); ++i) {
      const std::string& op = node.op->name;
      const std::string scope = op.ends_with("While")  ? (i == 0 ? "cond/" : "body/")
                                : op.ends_with("If")   ? (i == 0 ? "then/" : "else/")
                                : op.ends_with("Case") ? Cat("branch_", i, "/")
                                                       : "";
      const auto inner =
          rest.starts_with(scope) ? LocateIn(*node.functions[i], rest.substr(scope.size())) : std::nullopt;
      if (inner) return inner;
    }
    return node.where;
  }
  return std::nullopt;
}

}  // namespace

// Writes one extension. What it learns stays here until that has been sent.
class Exporter::Writer {
 public:
  explicit Writer(const Exporter& exporter) : exporter_(exporter) {
    extension.mutable_versions()->set_producer(GraphData::kProducerVersion);
  }

  void WriteNode(const NodeData& node, tensorflow::NodeDef& proto) {
    proto.set_name(NameOf(node));
    proto.set_op(node.op->name);
    proto.set_device(node.device);
    for (const ValueData* input : node.inputs) {
      const bool in_function = node.block->function != nullptr;
      proto.add_input(in_function        ? NameInFunction(*input)
                      : input->port == 0 ? NameOf(*input->node)
                                         : Cat(NameOf(*input->node), ":", input->port));
    }
    for (const NodeData* control : node.controls) proto.add_input("^" + NameOf(*control));
    if (exporter_.add_shapes_ && node.op->name.ends_with("While") && !node.functions.empty()) {
      ToProto(WithLoopShapes(node), *proto.mutable_attr());
    } else {
      ToProto(node.op->attrs, *proto.mutable_attr());
    }
    if (!node.functions.empty()) WriteCalledFunctions(node, proto);

    std::vector<std::string> groups;
    for (const NodeData* leader : node.colocation) groups.push_back("loc:@" + NameOf(*leader));
    if (!groups.empty()) ToProto({{"_class", groups}}, *proto.mutable_attr());
    if (!exporter_.add_shapes_ || node.outputs.empty()) return;
    std::vector<Shape> shapes;
    for (const auto& output : node.outputs) shapes.push_back(output->shape);
    ToProto({{"_output_shapes", shapes}}, *proto.mutable_attr());
  }

  tensorflow::GraphDef extension;
  Renamings renamings;
  absl::flat_hash_set<std::string> functions;

 private:
  std::string NameOf(const NodeData& node) const {
    const auto renamed = renamings.find(&node);
    return renamed != renamings.end() ? renamed->second : exporter_.NameOf(node);
  }

  void WriteCalledFunctions(const NodeData& node, tensorflow::NodeDef& proto) {
    const auto bring_up_to_date = [&](tensorflow::NameAttrList& called) {
      const auto own = std::ranges::find(node.functions, called.name(), &FunctionData::name);
      if (own == node.functions.end()) return;
      const FunctionData& function = **own;
      called.set_name(WireName(function));
      if (!exporter_.functions_sent_.contains(called.name()) && functions.insert(called.name()).second)
        WriteFunction(function);
    };
    for (tensorflow::AttrEntry& entry : *proto.mutable_attr()) {
      tensorflow::AttrValue& value = *entry.mutable_value();
      if (value.has_func()) bring_up_to_date(*value.mutable_func());
      for (int i = 0; i < value.list().func_size(); ++i) bring_up_to_date(*value.mutable_list()->mutable_func(i));
    }
  }

  void WriteFunction(const FunctionData& function) {
    tensorflow::FunctionDef& proto = *extension.mutable_library()->add_function();
    tensorflow::OpDef& signature = *proto.mutable_signature();
    signature.set_name(WireName(function));
    for (const ValueData* argument : function.arguments) {
      tensorflow::OpDef::ArgDef& declared = *signature.add_input_arg();
      declared.set_name(argument->node->name);
      declared.set_type(ToProto(argument->dtype));
    }
    for (const auto& node : function.nodes) {
      if (node->op->name != "Placeholder") WriteNode(*node, *proto.add_node_def());
      if (node->op->def->stateful) signature.set_is_stateful(true);
    }
    for (const ValueData* result : function.results) {
      tensorflow::FunctionDef::Binding& binding = *proto.add_ret();
      binding.set_key(Cat("result_", signature.output_arg_size()));
      binding.set_value(NameInFunction(*result));
      tensorflow::OpDef::ArgDef& declared = *signature.add_output_arg();
      declared.set_name(binding.key());
      declared.set_type(ToProto(result->dtype));
    }
    for (const NodeData* effect : function.effects) {
      tensorflow::FunctionDef::Binding& binding = *proto.add_control_ret();
      binding.set_key(Cat("effect_", signature.control_output_size()));
      binding.set_value(effect->name);
      signature.add_control_output(binding.key());
    }
  }

  const Exporter& exporter_;
};

void Exporter::Update(absl::FunctionRef<void(tensorflow::GraphDef&)> send) {
  std::unique_lock lock(graph_->mutex);
  const uint64_t version = graph_->version;
  const size_t nodes = graph_->top.nodes.size();
  const size_t changes = graph_->changes.size();
  Writer writer(*this);
  const std::vector<const NodeData*> outdated =
      Outdated(std::span(graph_->changes).subspan(changes_seen_), nodes_sent_);
  ++updates_;
  for (const NodeData* node : outdated) writer.renamings[node] = Cat(node->name, kResentMark, updates_);
  for (const NodeData* node : outdated) writer.WriteNode(*node, *writer.extension.add_node());
  for (const auto& node : std::span(graph_->top.nodes).subspan(nodes_sent_))
    writer.WriteNode(*node, *writer.extension.add_node());
  lock.unlock();

  send(writer.extension);
  version_ = version;
  nodes_sent_ = nodes;
  changes_seen_ = changes;
  for (auto& [node, name] : writer.renamings) renamings_[node] = std::move(name);
  functions_sent_.merge(writer.functions);
}

std::string Exporter::NameOf(const NodeData& node) const {
  const auto renamed = renamings_.find(&node);
  return renamed != renamings_.end() ? renamed->second : node.name;
}

std::string Exporter::NameOf(const ValueData& value) const {
  return value.port == kDonePort ? NameOf(*value.node) : Cat(NameOf(*value.node), ":", value.port);
}

std::string Exporter::WithOwnNames(std::string text) {
  static const auto* const mark = new RE2(Cat(kResentMark, "[0-9]+"));
  if (text.find(kResentMark) != std::string::npos) RE2::GlobalReplace(&text, *mark, "");
  return text;
}

std::optional<Location> Exporter::Locate(std::string_view name) const {
  const std::lock_guard lock(graph_->mutex);
  return LocateIn(graph_->top, WithOwnNames(std::string(name)));
}

}  // namespace graphmill::internal

namespace graphmill {

std::string Graph::Export(const ExportOptions& options) const {
  std::string exported;
  internal::Exporter(data_, options.add_shapes).Update([&](const tensorflow::GraphDef& graph) {
    if (graph.ByteSizeLong() > INT32_MAX) throw Error(ResourceExhausted("A GraphDef cannot be larger than 2 GiB"));
    options.text ? google::protobuf::TextFormat::PrintToString(graph, &exported) : graph.SerializeToString(&exported);
  });
  return exported;
}

}  // namespace graphmill
