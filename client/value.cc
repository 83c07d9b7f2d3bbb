#include "client/value.h"

#include <ostream>

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "common/tensor_text.h"

namespace graphmill {
namespace {

using internal::Editing;
using internal::NodeData;
using internal::ValueData;

NodeData& NodeOf(const Value& value) {
  if (value.is_eager()) throw Error(FailedPrecondition("An eager value belongs to no graph"));
  return *value.data().node;
}

std::vector<Node> Handles(const std::vector<NodeData*>& nodes) {
  std::vector<Node> handles;
  handles.reserve(nodes.size());
  for (NodeData* node : nodes) handles.push_back(Handle(*node));
  return handles;
}

void Unlink(ValueData& source, const NodeData& consumer) {
  source.consumers.erase(std::ranges::find(source.consumers, &consumer));
}

void CheckSameBlock(const NodeData& node, const Value& value) {
  if (NodeOf(value).block != node.block)
    throw Error(InvalidArgument(value, " must be from the same graph as ", node.name));
}

// Throws unless what the graph has concluded from the outputs of `node` would hold of `changed` too.
void CheckChange(const NodeData& node, NodeData& changed) {
  const auto dtype = &kernels::ArgType::dtype;
  if (!std::ranges::equal(node.op->inputs, changed.op->inputs, {}, dtype, dtype) ||
      !std::ranges::equal(node.op->outputs, changed.op->outputs, {}, dtype, dtype)) {
    throw Error(InvalidArgument("Cannot change the number or types of the inputs or outputs of ", node.name));
  }
  ThrowIfError(Prefixed(Cat("Cannot change ", node.name), InferOutputs(changed)));
  for (const auto& output : node.outputs) {
    if (output->relied_on)
      throw Error(FailedPrecondition("Cannot change ", node.name, ": shapes in the graph rest on its value"));
    const Shape& shape = changed.outputs[output->port]->shape;
    if (!shape.CompatibleWith(output->shape))
      throw Error(InvalidArgument("Cannot change the shape of ", Handle(*output), " to ", shape));
  }
}

// What was worked out from the node's old inputs or attributes no longer holds.
void ForgetKnownValues(NodeData& changed) {
  for (std::vector<NodeData*> stale = {&changed}; !stale.empty();) {
    const NodeData& node = *stale.back();
    stale.pop_back();
    for (const auto& output : node.outputs) {
      if (std::exchange(output->tensor, {}).defined())
        stale.insert(stale.end(), output->consumers.begin(), output->consumers.end());
    }
  }
}

}  // namespace

ValueData& Value::data() const {
  if (data_ == nullptr)
    throw Error(InvalidArgument("The value is undefined. If it is a gradient, nothing depends on its source"));
  return *data_;
}

bool Value::is_eager() const { return data().node == nullptr; }
DType Value::dtype() const { return data().dtype; }
const Shape& Value::shape() const { return is_eager() ? data_->tensor.shape() : data_->shape; }
int64_t Value::dim(int axis) const {
  return shape().has_rank() ? shape()[ValueOrThrow(ResolveAxis(axis, rank()))] : Shape::kUnknown;
}

const Value& Value::SetShape(const Shape& shape) const {
  Shape merged = ValueOrThrow(Merge(this->shape(), shape));
  if (!is_eager()) data_->shape = std::move(merged);
  return *this;
}

const Tensor& Value::tensor() const {
  if (is_eager()) return data_->tensor;
  throw Error(FailedPrecondition(*this,
                                 " is a value of a graph, and has no elements until a Session runs it. To branch or "
                                 "loop on it, use Cond or While"));
}

const Tensor& Value::OnlyElement(DType dtype) const {
  if (tensor().dtype() == dtype && tensor().size() == 1) return tensor();
  throw Error(InvalidArgument("Expected one ", dtype, ", but the value is ", this->dtype(), shape()));
}

Node Value::node() const { return Handle(NodeOf(*this)); }
int Value::port() const { return data().port; }
std::string Value::name() const { return port() == internal::kDonePort ? node_name() : Cat(node_name(), ":", port()); }
const std::string& Value::node_name() const { return NodeOf(*this).name; }

std::vector<Node> Value::consumers() const {
  const std::lock_guard lock(NodeOf(*this).block->graph->mutex);
  return Handles(data_->consumers);
}

const Value& Value::Named(std::string_view name) const {
  if (!defined() || is_eager()) return *this;
  NodeData& node = *data_->node;
  const Editing editing(*node.block->graph);
  if (node.name == Cat(internal::CurrentContext().prefix, name)) return *this;
  std::string chosen = NewNodeName(*node.block, name);
  node.block->by_name.erase(node.name);
  node.name = std::move(chosen);
  node.block->by_name[node.name] = &node;
  Touch(node);
  return *this;
}

std::string ToString(const Value& value) {
  if (!value.defined()) return "<undefined>";
  if (value.is_eager()) return TensorText(value.tensor());
  if (value.port() == internal::kDonePort) return Cat("<", value.name(), ">");
  return Cat("<", value.name(), " ", value.dtype(), value.shape(), ">");
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << ToString(value); }
std::ostream& operator<<(std::ostream& out, const Node& node) { return out << ToString(node); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << ToString(shape); }
std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << (tensor.defined() ? TensorText(tensor) : "<undefined>");
}

const std::string& Node::name() const { return data_->name; }
const std::string& Node::op() const { return data_->op->name; }
const std::string& Node::device() const { return data_->device; }
const Attrs& Node::attrs() const { return data_->op->attrs; }
const std::string& Node::gradient_rule() const { return data_->gradient_rule.empty() ? op() : data_->gradient_rule; }
Location Node::location() const { return data_->where; }
std::vector<Node> Node::control_inputs() const { return Handles(data_->controls); }
std::vector<Node> Node::control_outputs() const { return Value(*this).consumers(); }
Node::operator Value() const { return Handle(data_->done); }

Values Node::inputs() const {
  Values values;
  for (ValueData* input : data_->inputs) values.push_back(Handle(*input));
  return values;
}

Values Node::outputs() const {
  Values values;
  for (const auto& output : data_->outputs) values.push_back(Handle(*output));
  return values;
}

Value Node::output(int port) const {
  if (port < 0 || port >= data_->outputs.size())
    throw Error(OutOfRange(name(), " has ", data_->outputs.size(), " outputs, and no output ", port));
  return Handle(*data_->outputs[port]);
}

std::vector<std::string> Node::colocation_groups() const {
  std::vector<std::string> names;
  for (const NodeData* leader : data_->colocation) names.push_back(leader->name);
  return names.empty() ? std::vector{name()} : names;
}

void Node::ThrowNoAttr(std::string_view attr_name) const {
  throw Error(NotFound("Operation '", name(), "' has no attr named '", attr_name, "'",
                       attrs().Find(attr_name) != nullptr ? " of that kind" : ""));
}

void Node::SetDevice(std::string_view device) const {
  const Editing editing(*data_->block->graph);
  data_->device = ToString(ValueOrThrow(DeviceName::Parse(device)));
  Touch(*data_);
}

void Node::SetAttr(std::string_view attr_name, AttrValue value) const {
  const Editing editing(*data_->block->graph);
  NodeData changed{.op = data_->op, .inputs = data_->inputs, .where = data_->where};
  SetAttrs(changed, {{std::string(attr_name), std::move(value)}});
  if (!attr_name.starts_with('_')) {
    CheckChange(*data_, changed);
    ForgetKnownValues(*data_);
  }
  data_->op = changed.op;
  Touch(*data_);
}

void Node::UpdateInput(int index, const Value& input) const {
  const Editing editing(*data_->block->graph);
  if (index < 0 || index >= data_->inputs.size()) {
    throw Error(
        OutOfRange("Cannot update edge: ", name(), " has ", data_->inputs.size(), " inputs, and no input ", index));
  }
  CheckSameBlock(*data_, input);
  ValueData*& slot = data_->inputs[index];
  const bool needs_ref = data_->op->inputs[index].is_ref;
  if (input.dtype() != slot->dtype || (needs_ref && !input.data().is_ref)) {
    throw Error(InvalidArgument("Input ", index, " of node ", name(), " was passed ", input.dtype(), " from ",
                                input.name(), " incompatible with expected ", slot->dtype, needs_ref ? "_ref" : ""));
  }
  if (!input.shape().CompatibleWith(slot->shape)) {
    throw Error(InvalidArgument("Cannot update edge, incompatible shapes: ", input.shape(), " and ", slot->shape));
  }
  NodeData changed{.op = data_->op, .inputs = data_->inputs, .where = data_->where};
  changed.inputs[index] = &input.data();
  CheckChange(*data_, changed);
  Unlink(*slot, *data_);
  slot = &input.data();
  slot->consumers.push_back(data_.get());
  ForgetKnownValues(*data_);
  Touch(*data_);
}

void Node::AddControlInput(const Value& before) const {
  const Editing editing(*data_->block->graph);
  CheckSameBlock(*data_, before);
  AddControl(*data_, NodeOf(before));
  Touch(*data_);
}

void Node::ClearControlInputs() const {
  const Editing editing(*data_->block->graph);
  for (NodeData* before : std::exchange(data_->controls, {})) Unlink(before->done, *data_);
  Touch(*data_);
}

std::string ToString(const Node& node) {
  std::vector<std::string> sources;
  for (const Value& input : node.inputs()) sources.push_back(input.port() == 0 ? input.node_name() : input.name());
  for (const Node& control : node.control_inputs()) sources.push_back("^" + control.name());
  return Cat(node.name(), " = ", node.op(), "(", Join(sources, ", "), ")");
}

}  // namespace graphmill
