#include "compiler/function_library.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "common/attrs_proto.h"
#include "common/tensor_proto.h"
#include "compiler/frames.h"
#include "compiler/node_reader.h"
#include "kernels/registry.h"

namespace graphmill::compiler {
namespace {

using tensorflow::FunctionDef;
using ArgDef = tensorflow::OpDef::ArgDef;
using ArgDefs = google::protobuf::RepeatedPtrField<ArgDef>;

template <class Entries>
void SortByKey(Entries& entries) {
  std::sort(entries.pointer_begin(), entries.pointer_end(), [](auto* a, auto* b) { return a->key() < b->key(); });
}

void SortAttrs(AttrEntries& attrs) {
  SortByKey(attrs);
  for (tensorflow::AttrEntry& entry : attrs) {
    if (entry.value().has_func()) SortAttrs(*entry.mutable_value()->mutable_func()->mutable_attr());
  }
}

// Clients write maps in any order. After this, equal functions have equal bytes.
void Normalize(FunctionDef& function) {
  function.DiscardUnknownFields();
  SortByKey(*function.mutable_ret());
  SortByKey(*function.mutable_control_ret());
  for (tensorflow::NodeDef& node : *function.mutable_node_def()) SortAttrs(*node.mutable_attr());
}

StatusOr<Attrs> WithDefaults(const FunctionDef& function, Attrs attrs) {
  for (const auto& attr : function.signature().attr()) {
    if (attrs.Find(attr.name()) != nullptr || !attr.has_default_value()) continue;
    GM_ASSIGN_OR_RETURN(AttrValue value, FromProto(attr.default_value(), {}));
    attrs.Set(attr.name(), std::move(value));
  }
  return attrs;
}

// The dtypes of the tensors that one argument or result stands for.
StatusOr<std::vector<DType>> TypesOf(const ArgDef& arg, const Attrs& attrs) {
  const auto missing = [&](const std::string& attr) {
    return InvalidArgument("'", arg.name(), "' needs a fitting value for the attribute '", attr, "'");
  };
  if (!arg.type_list_attr().empty()) {
    if (attrs.Find<EmptyList>(arg.type_list_attr()) != nullptr) return std::vector<DType>();
    const auto* list = attrs.Find<std::vector<DType>>(arg.type_list_attr());
    if (list == nullptr) return missing(arg.type_list_attr());
    return *list;
  }
  static constexpr int64_t kOne = 1;
  const int64_t* count = arg.number_attr().empty() ? &kOne : attrs.Find<int64_t>(arg.number_attr());
  if (count == nullptr || *count < 0 || *count > kernels::Operation::kMaxArity) return missing(arg.number_attr());
  if (arg.type_attr().empty()) {
    GM_ASSIGN_OR_RETURN(const DType dtype, FromProto(arg.type()));
    return std::vector<DType>(*count, dtype);
  }
  const auto* dtype = attrs.Find<DType>(arg.type_attr());
  if (dtype == nullptr) return missing(arg.type_attr());
  return std::vector<DType>(*count, *dtype);
}

StatusOr<std::vector<DType>> TypesOf(const ArgDefs& args, const Attrs& attrs) {
  std::vector<DType> all;
  for (const ArgDef& arg : args) {
    GM_ASSIGN_OR_RETURN(const std::vector<DType> types, TypesOf(arg, attrs));
    all.insert(all.end(), types.begin(), types.end());
  }
  return all;
}

// Reads a FunctionDef, whose edges name outputs ("node:y:0") where those of a graph number them.
class FunctionReader {
 public:
  FunctionReader(const FunctionLibrary& library, const FunctionDef& definition, Attrs attrs)
      : library_(library), definition_(definition), attrs_(std::move(attrs)) {}

  StatusOr<Function> Read() {
    GM_RETURN_IF_ERROR(ReadArguments());
    NodeReader reader(library_, attrs_);
    for (const tensorflow::NodeDef& proto : definition_.node_def()) {
      GM_ASSIGN_OR_RETURN(Node node, reader.Read(proto));
      GM_RETURN_IF_ERROR(Name(proto.name(), {function_.body.Add(std::move(node)), 1}));
    }
    for (int i = 0; i < definition_.node_def_size(); ++i) {
      const NodeId id = function_.argument_types.size() + i;
      if (const Status status = ReadEdges(definition_.node_def(i), id); !status.ok()) {
        return AtNode(function_.body[id].name, status);
      }
    }
    GM_RETURN_IF_ERROR(ReadResults());
    GM_RETURN_IF_ERROR(AssignFrames(function_.body));
    for (NodeId id = 0; id < function_.body.size(); ++id) {
      if (function_.body[id].stateful() && function_.body[id].frame == 0) function_.stateful_nodes.push_back(id);
    }
    return std::move(function_);
  }

 private:
  // Consecutive nodes, or consecutive ports of one.
  struct Range {
    int first;
    int count;
  };

  Status ReadArguments() {
    for (const ArgDef& arg : definition_.signature().input_arg()) {
      GM_ASSIGN_OR_RETURN(const std::vector<DType> types, TypesOf(arg, attrs_));
      GM_RETURN_IF_ERROR(Name(arg.name(), {function_.body.size(), static_cast<int>(types.size())}));
      for (const DType dtype : types) {
        function_.body.Add(MakeNode(arg.name(), "Placeholder", {{"dtype", dtype}}));
        function_.argument_types.push_back(dtype);
      }
    }
    return OkStatus();
  }

  Status ReadEdges(const tensorflow::NodeDef& proto, NodeId id) {
    Node& node = function_.body[id];
    for (const std::string& input : proto.input()) {
      if (input.starts_with('^')) {
        GM_ASSIGN_OR_RETURN(const NodeId source, FindNode(input.substr(1)));
        node.controls.push_back(After(source));
      } else {
        GM_RETURN_IF_ERROR(AppendTensors(input, node.inputs));
      }
    }
    for (const std::string_view name : ColocationNames(proto)) {
      const StatusOr<NodeId> named = FindNode(std::string(name));
      node.colocated_with.push_back(named.ok() ? *named : first_in_group_.emplace(name, id).first->second);
    }
    return OkStatus();
  }

  Status ReadResults() {
    absl::flat_hash_map<std::string_view, std::string_view> tensor_of;
    for (const FunctionDef::Binding& binding : definition_.ret()) tensor_of[binding.key()] = binding.value();
    for (const ArgDef& result : definition_.signature().output_arg()) {
      if (!tensor_of.contains(result.name())) return InvalidArgument("Nothing gives the result '", result.name(), "'");
      GM_RETURN_IF_ERROR(AppendTensors(tensor_of[result.name()], function_.results));
    }
    GM_ASSIGN_OR_RETURN(function_.result_types, TypesOf(definition_.signature().output_arg(), attrs_));
    if (function_.results.size() != function_.result_types.size()) {
      return InvalidArgument("It declares ", function_.result_types.size(), " results but gives ",
                             function_.results.size());
    }
    for (const FunctionDef::Binding& binding : definition_.control_ret()) {
      GM_ASSIGN_OR_RETURN(const NodeId effect, FindNode(binding.value()));
      if (!function_.IsArgument(effect)) function_.declared_effects.push_back(effect);
    }
    return OkStatus();
  }

  // "argument" and "node:output" are whole lists, and a further ":index" picks one of them.
  Status AppendTensors(std::string_view text, Endpoints& tensors) const {
    const auto unknown = [&] { return InvalidArgument("'", text, "' names no tensor"); };
    const std::vector<std::string> parts = absl::StrSplit(ToAbsl(text), ':');
    const auto named = names_.find(parts[0]);
    if (named == names_.end()) return unknown();
    const NodeId node = named->second.first;
    const bool is_argument = function_.IsArgument(node) || named->second.count == 0;
    const size_t list_parts = is_argument ? 1 : 2;
    if (parts.size() != list_parts && parts.size() != list_parts + 1) return unknown();
    if (!is_argument && !function_.body[node].problem.ok()) {
      tensors.push_back({node, 0});  // Its outputs are unknown, but a step that needs one fails anyway.
      return OkStatus();
    }
    Range range = is_argument ? named->second : PortsOf(function_.body[node], parts[1]);
    if (parts.size() > list_parts) {
      int index = 0;
      if (!absl::SimpleAtoi(parts.back(), &index) || index < 0 || index >= range.count) return unknown();
      range = {range.first + index, 1};
    }
    if (range.count < 0) return unknown();
    for (int i = range.first; i < range.first + range.count; ++i) {
      tensors.push_back(is_argument ? Endpoint{i, 0} : Endpoint{node, i});
    }
    return OkStatus();
  }

  // The count is negative if the node has no such output.
  Range PortsOf(const Node& node, const std::string& output) const {
    int first = 0;
    if (const FunctionDef* called = CalledByName(node)) {
      const Attrs& attrs = *node.op->attr<FunctionName>("f").attrs;
      for (const ArgDef& arg : called->signature().output_arg()) {
        const int count = TypesOf(arg, attrs)->size();
        if (arg.name() == output) return {first, count};
        first += count;
      }
      return {0, -1};
    }
    for (const kernels::ArgSpec& arg : node.op->def->signature.outputs) {
      const int count = node.op->Arity(arg);
      if (arg.name == output) return {first, count};
      first += count;
    }
    return {0, -1};
  }

  // The function whose name stood in place of the node's op, if one did.
  const FunctionDef* CalledByName(const Node& node) const {
    const NodeId id = names_.at(node.name).first;
    const std::string& op = definition_.node_def(id - function_.argument_types.size()).op();
    return op == node.op->name ? nullptr : library_.Find(op);
  }

  Status Name(const std::string& name, Range nodes) {
    return names_.emplace(name, nodes).second ? OkStatus() : InvalidArgument("The name '", name, "' is used twice");
  }

  StatusOr<NodeId> FindNode(const std::string& name) const {
    const auto found = names_.find(name);
    if (found == names_.end() || found->second.count == 0) return InvalidArgument("'", name, "' names no node");
    return found->second.first;
  }

  const FunctionLibrary& library_;
  const FunctionDef& definition_;
  const Attrs attrs_;
  Function function_;
  absl::flat_hash_map<std::string, Range> names_;
  absl::flat_hash_map<std::string_view, NodeId> first_in_group_;
};

}  // namespace

StatusOr<std::vector<std::string>> FunctionLibrary::Add(tensorflow::FunctionDefLibrary library) {
  std::vector<std::string> added;
  for (FunctionDef& function : *library.mutable_function()) {
    Normalize(function);
    const std::string name = function.signature().name();
    const auto [entry, is_new] = functions_.try_emplace(name);
    if (is_new) {
      entry->second.definition = std::move(function);
      added.push_back(name);
    } else if (entry->second.definition.SerializeAsString() != function.SerializeAsString()) {
      for (const std::string& undone : added) Remove(undone);
      return InvalidArgument("Cannot add function '", name, "' because a different function has that name");
    }
  }
  return added;
}

const FunctionDef* FunctionLibrary::Find(const std::string& name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second.definition;
}

StatusOr<std::shared_ptr<const Function>> FunctionLibrary::Instantiate(const FunctionName& name) {
  const auto found = functions_.find(name.name);
  if (found == functions_.end()) return NotFound("Function '", name.name, "' is not in the graph's library");
  Entry& entry = found->second;
  if (entry.instance != nullptr) return entry.instance;

  GM_ASSIGN_OR_RETURN(Attrs attrs, WithDefaults(entry.definition, name.attrs != nullptr ? *name.attrs : Attrs()));
  const bool is_generic = !attrs.empty();
  StatusOr<Function> function = FunctionReader(*this, entry.definition, std::move(attrs)).Read();
  if (!function.ok()) return Prefixed(Cat("In function '", name.name, "'"), function.status());
  auto instance = std::make_shared<const Function>(*std::move(function));
  if (!is_generic && entry.definition.signature().attr().empty()) entry.instance = instance;
  return instance;
}

StatusOr<Attrs> CallAttrs(const FunctionDef& function, Attrs attrs) {
  GM_ASSIGN_OR_RETURN(attrs, WithDefaults(function, std::move(attrs)));
  GM_ASSIGN_OR_RETURN(std::vector<DType> inputs, TypesOf(function.signature().input_arg(), attrs));
  GM_ASSIGN_OR_RETURN(std::vector<DType> outputs, TypesOf(function.signature().output_arg(), attrs));
  return Attrs{{"Tin", std::move(inputs)},
               {"Tout", std::move(outputs)},
               {"f", FunctionName{function.signature().name(), std::make_shared<Attrs>(std::move(attrs))}}};
}

}  // namespace graphmill::compiler
