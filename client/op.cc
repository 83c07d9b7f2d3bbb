#include "client/op.h"

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "kernels/infer_attrs.h"
#include "kernels/registry.h"

namespace graphmill {
namespace internal {

BoundOp Bind(std::string_view op, std::span<const Operand> inputs, Attrs attrs, Location where) {
  // Even an op that is called from a wrapper has its caller's line in its operands.
  where = CallersLine(inputs.empty() ? where : inputs[0].where());
  const kernels::OpDef* def = op.starts_with('_') ? nullptr : kernels::OpRegistry::Global().Find(op);
  if (def == nullptr) Fail(NotFound("Op type not registered '", op, "'"), where);

  const Context& context = CurrentContext();
  for (const auto& [name, value] : context.notes) attrs.Set(name, value);
  if (const auto label = context.kernel_labels.find(op);
      label != context.kernel_labels.end() && !label->second.empty()) {
    attrs.Set(kernels::kKernelLabelAttr, label->second);
  }
  absl::InlinedVector<kernels::InputType, 4> types;
  for (const Operand& input : inputs) {
    if (input.dtype() == DType::kInvalid)
      Fail(InvalidArgument(op, " was given ", input.As(), ", a node without outputs, as a tensor"), where);
    types.push_back({input.dtype(), input.is_literal()});
  }
  if (const Status inferred = InferAttrs(def->signature, {types.data(), types.size()}, attrs); !inferred.ok())
    Fail(Prefixed(op, inferred), where);
  StatusOr<kernels::Operation> operation = kernels::Operation::Bind(*def, std::move(attrs));
  if (!operation.ok()) Fail(operation.status(), where);

  BoundOp bound{*std::move(operation), {}, where};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const kernels::ArgType wanted = bound.op.inputs[i];
    const ValueData& input = bound.inputs.emplace_back(inputs[i].As(wanted.dtype)).data();
    if (input.dtype == wanted.dtype && (input.is_ref || !wanted.is_ref)) continue;
    Fail(InvalidArgument("Input ", i, " of ", op, " is ", input.dtype, ", but must be ",
                         wanted.is_ref ? "a reference to " : "", wanted.dtype),
         where);
  }
  return bound;
}

void FailIn(const BoundOp& bound, const Status& error) {
  std::vector<Shape> shapes;
  for (const Value& input : bound.inputs) shapes.push_back(input.shape());
  const std::string inputs = shapes.empty() ? "" : Cat(" with input shapes: ", Join(shapes, ", "));
  Fail({error.code(), Cat(error.message(), ", for ", bound.op.name, inputs)}, bound.where);
}

}  // namespace internal

Values Ops(std::string_view op, std::span<const Operand> inputs, Attrs attrs, Location where) {
  internal::BoundOp bound = internal::Bind(op, inputs, std::move(attrs), where);
  if (!IsEager()) return Handle(AddNode(std::move(bound))).outputs();
  const internal::Outputs outputs = RunEagerly(std::move(bound));
  return {outputs.begin(), outputs.end()};
}

Value Op(std::string_view op, std::span<const Operand> inputs, Attrs attrs, Location where) {
  internal::BoundOp bound = internal::Bind(op, inputs, std::move(attrs), where);
  if (IsEager()) {
    internal::Outputs outputs = RunEagerly(std::move(bound));
    return outputs.empty() ? Value() : std::move(outputs[0]);
  }
  internal::NodeData& node = AddNode(std::move(bound));
  return Handle(node.outputs.empty() ? node.done : *node.outputs[0]);
}

Value Constant(const Operand& value, DType dtype) {
  Value result = value.As(dtype);
  if (dtype == DType::kInvalid || result.dtype() == dtype) return result;
  internal::Fail(
      InvalidArgument("Expected a ", dtype, " value, but it is ", result.dtype(), ". Use Cast to convert it"),
      value.where());
}

Value Placeholder(DType dtype, const Shape& shape, Location where) {
  if (IsEager()) internal::Fail(FailedPrecondition("A Placeholder needs a Graph to be fed in"), where);
  const InitScope outside_functions;
  return Op("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}}, where);
}

Value Group(const Values& values, Location where) {
  const ControlDependencies after(values);
  return Op("NoOp", {}, {}, where);
}

std::optional<Tensor> KnownValue(const Value& value) {
  internal::ValueData& data = value.data();
  if (!data.tensor.defined()) return std::nullopt;
  if (data.node != nullptr) {
    const std::lock_guard lock(data.node->block->graph->mutex);
    RelyOn(data);
  }
  return data.tensor;
}

Shape SpelledShape(const Value& sizes) {
  if (!IntegerTypes::kSet.contains(sizes.dtype()) || sizes.rank() != 1 || sizes.dim(0) > Shape::kMaxRank)
    return Shape::UnknownRank();
  const auto size_or_unknown = [](int64_t size) { return std::max(size, Shape::kUnknown); };
  if (const std::optional<Tensor> known = KnownValue(sizes)) {
    Ints dims = ToInts(*known);
    std::ranges::transform(dims, dims.begin(), size_or_unknown);
    return Shape(std::move(dims));
  }
  const Node node = sizes.node();
  const std::lock_guard lock(node.data().block->graph->mutex);
  if (node.op() == "Shape") {
    RelyOn(sizes.data());
    return node.inputs()[0].shape();
  }
  if (sizes.dim(0) == Shape::kUnknown) return Shape::UnknownRank();
  Shape shape = Shape::UnknownDims(static_cast<int>(sizes.dim(0)));
  if (node.op() != "Pack") return shape;
  RelyOn(sizes.data());
  int axis = 0;
  for (const Value& size : node.inputs()) {
    const std::optional<Tensor> known = KnownValue(size);
    shape[axis++] = known ? size_or_unknown(ToInts(*known)[0]) : Shape::kUnknown;
  }
  return shape;
}

}  // namespace graphmill
