#include "client/variable.h"

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "client/op.h"
#include "kernels/variable.h"

namespace graphmill {
namespace {

using internal::NodeData;
using internal::ValueData;

// The handle of a nameless variable that has `value` already.
Value NewAnonymous(const Value& value, const Shape& shape) {
  const Attrs attrs = {{"dtype", value.dtype()}, {"shape", shape}, {"shared_name", kernels::Variable::kAnonymous}};
  const Value handle = Op("VarHandleOp", {}, attrs);
  const ControlDependencies after({Op("AssignVariableOp", {handle, value})});
  return IsEager() ? handle : Op("Identity", {handle});
}

// `value` as it would be if each variable that it reads had its initial value, so that initialisers need no order.
Value FromInitialValues(const Value& value) {
  ValueData& wanted = value.data();
  const internal::GraphData& graph = *wanted.node->block->graph;
  absl::flat_hash_map<const ValueData*, Value> stand_ins;
  for (NodeData* node : DataAncestors(std::vector{wanted.node})) {
    if (node->op->name == "VarHandleOp") {
      const auto read = std::ranges::find(graph.variables, node->outputs[0].get(), &internal::VariableData::handle);
      if (read != graph.variables.end())
        stand_ins[read->handle] = NewAnonymous(Handle(*read->initial), node->op->attr<Shape>("shape"));
    }
    if (std::ranges::none_of(node->inputs, [&](const ValueData* input) { return stand_ins.contains(input); })) continue;
    internal::BoundOp copy{*node->op, {}, node->where};
    for (ValueData* input : node->inputs)
      copy.inputs.push_back(stand_ins.contains(input) ? stand_ins[input] : Handle(*input));
    const NodeData& added = AddNode(std::move(copy), "", node->functions);
    for (const auto& output : added.outputs) {
      stand_ins[node->outputs[output->port].get()] = Handle(*output).SetShape(node->outputs[output->port]->shape);
    }
  }
  return stand_ins.contains(&wanted) ? stand_ins[&wanted] : value;
}

}  // namespace

Variable::Variable(const Operand& initial, const VariableOptions& options)
    : name_(options.name), trainable_(options.trainable) {
  const CalledAt caller(initial);
  const InitScope outside_functions;
  dtype_ = initial.dtype();
  if (IsEager()) {
    const Value value = initial.As();
    shape_ = options.validate_shape ? value.shape() : Shape::UnknownRank();
    handle_ = NewAnonymous(value, shape_);
    return;
  }

  internal::GraphData& graph = *internal::CurrentContext().block->graph;
  const internal::Editing editing(graph);
  const NameScope scope(options.name);
  name_ = CurrentNameScope();
  // A literal is best made where the variable lives.
  Value value = initial.is_literal() ? Value() : initial.As();
  shape_ = !options.validate_shape ? Shape::UnknownRank()
           : value.defined()       ? value.shape()
                                   : initial.AsTensor().shape();
  const Attrs attrs = {{"dtype", dtype_}, {"shape", shape_}, {"shared_name", name_}};
  handle_ = Handle(*AddNode(internal::Bind("VarHandleOp", {}, attrs, initial.where()), scope.prefix()).outputs[0]);
  const ColocateWith together(handle_);
  if (!value.defined()) value = initial.As();
  if (value.is_eager() || value.data().node->block != &graph.top) {
    const std::optional<Tensor> known = KnownValue(value);
    if (!known)
      caller.Fail(InvalidArgument("The initial value of ", name_,
                                  " is computed inside a function. Compute it in an InitScope"));
    value = Constant(*known);
  }
  value = FromInitialValues(value);
  initializer_ = Op("AssignVariableOp", {handle_, value}).Named("Assign");
  graph.variables.push_back({&handle_.data(), &value.data(), initializer_.data().node, trainable_});
  graph.initializer = nullptr;
}

Variable::Variable(const internal::VariableData& data)
    : name_(data.handle->node->op->attr<std::string>("shared_name")),
      dtype_(data.handle->contents),
      shape_(data.handle->node->op->attr<Shape>("shape")),
      trainable_(data.trainable),
      handle_(Handle(*data.handle)),
      initializer_(Handle(data.initializer->done)) {}

Value Variable::Read(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(handle_, /*alone=*/true);
  return Op("ReadVariableOp", {handle_}, {{"dtype", dtype_}}).SetShape(shape_);
}

Value Variable::IsInitialized(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(handle_, /*alone=*/true);
  return Op("VarIsInitializedOp", {handle_});
}

Value Variable::Gather(const Operand& indices) const {
  const CalledAt caller(indices);
  if (shape_ == Shape()) caller.Fail(InvalidArgument("Cannot gather rows of the scalar variable ", name_));
  const Value rows = indices.As();
  const ColocateWith together(handle_, /*alone=*/true);
  return Op("ResourceGather", {handle_, rows}, {{"dtype", dtype_}}).SetShape(rows.shape().Appending(shape_.From(1)));
}

Value Variable::Update(std::string_view op, const Operand& operand) const {
  const CalledAt caller(operand);
  const Value value = Constant(operand, dtype_);
  if (!value.shape().CompatibleWith(shape_)) {
    caller.Fail(
        InvalidArgument("Variable ", name_, " has shape ", shape_, ", but the value has shape ", value.shape()));
  }
  const ColocateWith together(handle_, /*alone=*/true);
  const bool is_sure_to_fit = *Merge(value.shape(), shape_) == value.shape();
  const ControlDependencies after(
      {Op(op, {handle_, is_sure_to_fit ? value : Op("EnsureShape", {value}, {{"shape", shape_}})})});
  return Read();
}

}  // namespace graphmill
