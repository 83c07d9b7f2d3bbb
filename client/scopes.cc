#include "client/scopes.h"

#include "client/graph.h"
#include "client/internal/context.h"
#include "client/op.h"

namespace graphmill {
namespace {

using internal::Block;
using internal::Context;
using internal::ControlGroup;
using internal::DeviceRule;
using internal::NodeData;

thread_local Context* innermost = nullptr;
thread_local const Location* callers_line = nullptr;

void Reset(Context& context, std::shared_ptr<Block> block) {
  context = {.block = std::move(block), .outer = context.outer};
}

std::shared_ptr<const DeviceRule> RuleFor(std::string_view device, std::shared_ptr<const DeviceRule> outer) {
  if (device.empty()) return outer;
  DeviceName name = ValueOrThrow(DeviceName::Parse(device));
  if (outer != nullptr && outer->function == nullptr) {
    name = name.FilledFrom(outer->name);
    outer = outer->outer;
  }
  return std::make_shared<DeviceRule>(DeviceRule{name, ToString(name), nullptr, std::move(outer)});
}

// The node of a value that a scope is about, which must be of the current graph.
NodeData& NodeFor(const Value& value, const Context& context) {
  if (value.is_eager()) throw Error(InvalidArgument("A scope of a graph cannot refer to an eager value"));
  NodeData& node = *value.data().node;
  if (node.block->graph != context.block->graph)
    throw Error(InvalidArgument(value, " must be from the same graph as the scope"));
  return node;
}

// `followed` has the nodes that `node` has an edge from.
void ApplyControls(ControlGroup& group, NodeData& node, absl::flat_hash_set<const NodeData*>& followed) {
  if (group.outer != nullptr) ApplyControls(*group.outer, node, followed);
  const bool waits_already = std::ranges::any_of(
      node.inputs, [&](const internal::ValueData* input) { return group.members.contains(input->node); });
  for (NodeData* awaited : group.awaited) {
    if (waits_already || !followed.insert(awaited).second) continue;
    if (awaited->block == node.block) {
      node.controls.push_back(awaited);
    } else if (node.block->function == nullptr) {
      throw Error(InvalidArgument("Cannot wait for ", awaited->name, " from outside the function that it is in"));
    } else if (auto& outer = node.block->function->awaited; std::ranges::find(outer, awaited) == outer.end()) {
      outer.push_back(awaited);
    }
  }
  group.members.insert(&node);
}

}  // namespace

Scope::Scope() : context_(std::make_unique<Context>(internal::CurrentContext())) {
  context_->outer = std::exchange(innermost, context_.get());
}

// Scopes that are not local variables may end in any order.
Scope::~Scope() {
  Context** link = &innermost;
  while (*link != nullptr && *link != context_.get()) link = &(*link)->outer;
  if (*link != nullptr) *link = context_->outer;
}

NameScope::NameScope(std::string_view name) {
  std::string& prefix = context().prefix;
  if (name.empty() || name.ends_with('/')) {
    prefix = name;
  } else if (context().block == nullptr) {
    prefix += Cat(name, "/");
  } else {
    const std::lock_guard lock(context().block->graph->mutex);
    prefix = NewNodeName(*context().block, name) + "/";
  }
}

const std::string& NameScope::prefix() const { return context().prefix; }

std::string CurrentNameScope() {
  const std::string& prefix = internal::CurrentContext().prefix;
  return prefix.substr(0, prefix.size() - 1);
}

DeviceScope::DeviceScope(std::string_view device) { context().device = RuleFor(device, context().device); }
DeviceScope::DeviceScope(std::nullptr_t) { context().device = nullptr; }
DeviceScope::DeviceScope(DeviceFunction function) {
  context().device =
      std::make_shared<DeviceRule>(DeviceRule{.function = std::move(function), .outer = context().device});
}

DeviceFunction SpreadOverPs(int ps_tasks, std::string_view worker) {
  if (ps_tasks < 1) throw Error(InvalidArgument("Variables need at least one ps task, not ", ps_tasks));
  return [ps_tasks, worker = ValueOrThrow(DeviceName::Parse(worker)),
          dealt = std::make_shared<std::atomic<int>>()](const Node& node) {
    const DeviceName own = *DeviceName::Parse(node.device());
    const bool holds_state = node.attrs().Find("shared_name") != nullptr;
    const bool is_dealt = holds_state && !own.task && own.job.value_or("ps") == "ps";
    if (is_dealt) return ToString(own.FilledFrom({.job = "ps", .task = (*dealt)++ % ps_tasks}));
    return ToString(own.FilledFrom(holds_state ? DeviceName{.job = "ps"} : worker));
  };
}

ColocateWith::ColocateWith(std::nullptr_t) { context().colocation.clear(); }
ColocateWith::ColocateWith(const Value& value, bool alone) {
  if (context().block == nullptr) return;
  if (alone) context().colocation.clear();
  context().colocation.push_back(&NodeFor(value, context()));
  context().device = nullptr;
}

ControlDependencies::ControlDependencies(std::nullptr_t) { context().controls = nullptr; }
ControlDependencies::ControlDependencies(const Values& values) {
  if (context().block == nullptr) return;
  auto group = std::make_shared<ControlGroup>(ControlGroup{.outer = context().controls});
  for (const Value& value : values) group->awaited.push_back(&NodeFor(value, context()));
  context().controls = std::move(group);
}

AttrScope::AttrScope(const Map& attrs) {
  for (const auto& [name, value] : attrs) {
    if (!name.starts_with('_'))
      throw Error(InvalidArgument("An attribute for every op must start with '_', but '", name, "' does not"));
    value ? context().notes.Set(name, *value) : context().notes.Remove(name);
  }
}

KernelLabels::KernelLabels(const Map& labels) {
  for (const auto& [op, label] : labels) context().kernel_labels[op] = label;
}

GradientOverride::GradientOverride(const Map& rules) {
  for (const auto& [op, rule] : rules) context().gradient_rules[op] = rule;
}

InitScope::InitScope() {
  Context& own = context();
  own.controls = nullptr;
  if (own.block == nullptr || own.block->function == nullptr) return;
  Block& top = own.block->graph->top;
  own.block = {own.block, &top};
  own.colocation.clear();
  for (const Context* around = own.outer; around != nullptr && own.device == nullptr; around = around->outer) {
    own.device = around->device;
    if (around->block.get() == &top) break;
  }
}

EagerScope::EagerScope() { Reset(context(), nullptr); }

GraphScope::GraphScope(const Graph& graph) { Reset(context(), {graph.data(), &graph.data()->top}); }

bool IsEager() { return internal::CurrentContext().block == nullptr; }

CalledAt::CalledAt(Location where)
    : where_(internal::CallersLine(where)), outer_(std::exchange(callers_line, &where_)) {}
CalledAt::~CalledAt() { callers_line = outer_; }
void CalledAt::Fail(const Status& error) const { internal::Fail(error, where_); }

namespace internal {

const Context& CurrentContext() {
  static const auto* const eager = new Context;
  return innermost != nullptr ? *innermost : *eager;
}

BuildingIn::BuildingIn(Block& block, std::string_view device) {
  Reset(context(), {block.graph->shared_from_this(), &block});
  context().device = RuleFor(device, nullptr);
}

ExactDevice::ExactDevice(std::string_view device) {
  if (!device.empty()) context().device = RuleFor(device, nullptr);
}

void ApplyPlacement(NodeData& node) {
  const Context& context = CurrentContext();
  for (const DeviceRule* rule = context.device.get(); rule != nullptr; rule = rule->outer.get()) {
    if (rule->function != nullptr) {
      node.device = ToString(ValueOrThrow(DeviceName::Parse(rule->function(Handle(node)))));
    } else {
      node.device = node.device.empty() ? rule->text : ToString(DeviceName::Parse(node.device)->FilledFrom(rule->name));
    }
  }
  for (NodeData* other : context.colocation) {
    if (!other->device.empty()) node.device = other->device;
    if (other->block != node.block) continue;  // A function can name only its own nodes.
    for (NodeData* leader : other->colocation.empty() ? std::vector{other} : other->colocation) {
      if (std::ranges::find(node.colocation, leader) == node.colocation.end()) node.colocation.push_back(leader);
    }
  }
}

void ApplyScopes(NodeData& node) {
  ApplyPlacement(node);
  if (CurrentContext().controls == nullptr) return;
  absl::flat_hash_set<const NodeData*> followed;
  for (const ValueData* input : node.inputs) followed.insert(input->node);
  ApplyControls(*CurrentContext().controls, node, followed);
}

std::string NewNodeName(Block& block, std::string_view name) {
  if (!name.ends_with('/')) {
    const std::string scoped = Cat(CurrentContext().prefix, name);
    CheckNodeName(scoped);
    return block.UniqueName(scoped);
  }
  std::string whole(name.substr(0, name.size() - 1));
  CheckNodeName(whole);
  if (block.by_name.contains(whole)) throw Error(InvalidArgument("A node is named '", whole, "' already"));
  block.Reserve(whole);
  return whole;
}

Location CallersLine(Location own) { return callers_line != nullptr ? *callers_line : own; }

void Fail(const Status& error, Location own) {
  throw Error(Status(error.code(), Cat(error.message(), " (at ", CallersLine(own), ")")));
}

CallingBack::CallingBack() : suspended_(std::exchange(callers_line, nullptr)) {}
CallingBack::~CallingBack() { callers_line = suspended_; }

}  // namespace internal
}  // namespace graphmill
