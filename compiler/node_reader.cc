#include "compiler/node_reader.h"

#include "common/attrs_proto.h"
#include "compiler/function_library.h"
#include "kernels/registry.h"

namespace graphmill::compiler {
namespace {

using kernels::Operation;

const tensorflow::AttrValue& Note(const tensorflow::NodeDef& proto, std::string_view key) {
  for (const tensorflow::AttrEntry& entry : proto.attr()) {
    if (entry.key() == key) return entry.value();
  }
  return tensorflow::AttrValue::default_instance();
}

}  // namespace

StatusOr<Node> NodeReader::Read(const tensorflow::NodeDef& proto) {
  if (proto.name().empty()) return InvalidArgument("A node with the op '", proto.op(), "' has no name");
  if (proto.name().starts_with('^') || proto.name().find(':') != std::string::npos) {
    return InvalidArgument("The node name '", proto.name(), "' may not start with '^' or contain ':'");
  }
  Node node{.name = proto.name()};
  if (!proto.device().empty()) {
    std::shared_ptr<const DeviceName>& device = devices_[proto.device()];
    if (device == nullptr) {
      StatusOr<DeviceName> parsed = DeviceName::Parse(proto.device());
      if (!parsed.ok()) return AtNode(node.name, parsed.status());
      device = std::make_shared<DeviceName>(*std::move(parsed));
    }
    node.device = device;
  }
  if (auto op = SharedOperation(proto); op.ok()) {
    node.op = *std::move(op);
    node.role = RoleOf(node.op->name);
  } else {
    node.op = std::make_shared<Operation>(Operation{proto.op()});
    node.problem = op.status();
  }
  return node;
}

StatusOr<std::shared_ptr<const Operation>> NodeReader::SharedOperation(const tensorflow::NodeDef& proto) {
  key_ = Cat(proto.op().size(), ":", proto.op());
  bool shareable = true;
  for (const tensorflow::AttrEntry& entry : proto.attr()) {
    shareable = shareable && !entry.value().has_tensor();
    if (shareable && entry.key() != "_class" && entry.key() != "_output_shapes") entry.AppendToString(&key_);
  }
  if (const auto found = operations_.find(key_); shareable && found != operations_.end()) return found->second;
  GM_ASSIGN_OR_RETURN(Operation operation, ReadOperation(proto));
  auto shared = std::make_shared<const Operation>(std::move(operation));
  if (shareable) operations_.emplace(key_, shared);
  return shared;
}

StatusOr<Operation> NodeReader::ReadOperation(const tensorflow::NodeDef& proto) const {
  const kernels::OpRegistry& registry = kernels::OpRegistry::Global();
  const kernels::OpDef* def = proto.op().starts_with('_') && !allow_internal_ops_ ? nullptr : registry.Find(proto.op());
  const tensorflow::FunctionDef* function = library_.Find(proto.op());
  if (def == nullptr && function == nullptr) return NotFound("Op type not registered '", proto.op(), "'");
  GM_ASSIGN_OR_RETURN(Attrs attrs, FromProto(proto.attr(), caller_));
  if (def == nullptr) {
    def = registry.Find(function->signature().is_stateful() ? "StatefulPartitionedCall" : "PartitionedCall");
    GM_ASSIGN_OR_RETURN(attrs, CallAttrs(*function, std::move(attrs)));
  }
  if (Note(proto, kLazyEffectsAttr).b()) attrs.Set(kLazyEffectsAttr, true);
  if (const std::string& label = Note(proto, kernels::kKernelLabelAttr).s(); !label.empty())
    attrs.Set(kernels::kKernelLabelAttr, label);
  return Operation::Bind(*def, std::move(attrs));
}

std::vector<std::string_view> ColocationNames(const tensorflow::NodeDef& proto) {
  constexpr std::string_view kPrefix = "loc:@";
  std::vector<std::string_view> names;
  for (const std::string_view group : Note(proto, "_class").list().s()) {
    if (group.starts_with(kPrefix)) names.push_back(group.substr(kPrefix.size()));
  }
  return names;
}

bool HasUnknownOp(const Node& node) { return absl::IsNotFound(node.problem); }

}  // namespace graphmill::compiler
