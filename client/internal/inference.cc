// What can be known of a node's outputs before it runs.

#include "client/internal/dispatch.h"
#include "kernels/kernel.h"

namespace graphmill::internal {
namespace {

// Only what could be a shape or a list of axes is worth computing ahead.
constexpr int64_t kMostElementsToFold = 64;

bool IsSmallInteger(DType dtype, const Shape& shape) {
  return (dtype == int32 || dtype == int64) && shape.fully_known() && shape.num_elements() <= kMostElementsToFold;
}

StatusOr<kernels::Shapes> InferShapes(NodeData& node, std::span<const kernels::Input> inputs) {
  const kernels::Operation& op = *node.op;
  if (op.def->shape == nullptr) return kernels::Shapes(op.outputs.size(), Shape::UnknownRank());
  absl::InlinedVector<Shape, 4> shapes;
  for (const ValueData* input : node.inputs) shapes.push_back(input->shape);
  GM_ASSIGN_OR_RETURN(kernels::Shapes outputs, op.def->shape(kernels::ShapeContext(op, inputs, shapes)));
  for (const Shape& shape : outputs) GM_RETURN_IF_ERROR(shape.Check());

  const auto might_matter = [](const ValueData* input) { return input->tensor.defined() && !input->relied_on; };
  if (std::ranges::none_of(node.inputs, might_matter)) return outputs;
  // If the known values made a difference, feeding others would make the shapes wrong.
  const absl::InlinedVector<kernels::Input, 4> unknown(inputs.size(), {nullptr, false});
  const StatusOr<kernels::Shapes> without = op.def->shape(kernels::ShapeContext(op, unknown, shapes));
  if (without.ok() && *without == outputs) return outputs;
  for (ValueData* input : node.inputs) {
    if (input->tensor.defined() && input->tensor.rank() <= 2 && input->tensor.size() <= 2 * Shape::kMaxRank)
      RelyOn(*input);
  }
  return outputs;
}

// An op that would fail is left to do so when it runs: it may be in a branch that is never taken.
void Fold(NodeData& node, std::span<const kernels::Input> inputs) {
  const kernels::Operation& op = *node.op;
  const auto is_small = [](const auto& value) { return IsSmallInteger(value->dtype, value->shape); };
  if (op.def->stateful || op.def->make_kernel == nullptr || op.name.starts_with("Placeholder") ||
      node.outputs.empty() || !std::ranges::all_of(node.outputs, is_small) ||
      !std::ranges::all_of(node.inputs, is_small) || !std::ranges::all_of(inputs, &kernels::Input::tensor) ||
      inputs.empty()) {
    return;
  }
  absl::InlinedVector<Tensor, 2> results(node.outputs.size());
  if (!RunAlone(op, inputs, results.data()).ok()) return;
  for (size_t port = 0; port < results.size(); ++port) node.outputs[port]->tensor = std::move(results[port]);
}

}  // namespace

DType ContentsOf(const kernels::Operation& op, DType output) {
  if (output != DType::kVariant && output != DType::kResource) return DType::kInvalid;
  const DType* contents = output == DType::kVariant  ? op.attrs.Find<DType>("element_dtype")
                          : op.name == "VarHandleOp" ? op.attrs.Find<DType>("dtype")
                                                     : nullptr;
  return contents != nullptr ? *contents : DType::kInvalid;
}

Status InferOutputs(NodeData& node) {
  const kernels::Operation& op = *node.op;
  absl::InlinedVector<kernels::Input, 4> inputs;
  for (ValueData* input : node.inputs) inputs.push_back({input->tensor.defined() ? &input->tensor : nullptr, false});
  GM_ASSIGN_OR_RETURN(kernels::Shapes shapes, InferShapes(node, inputs));
  for (size_t port = 0; port < op.outputs.size(); ++port) {
    ValueData& output = port < node.outputs.size() ? *node.outputs[port] : node.AddOutput(op.outputs[port], {});
    output.shape = std::move(shapes[port]);
    output.contents = op.name == "Identity" ? node.inputs[0]->contents : ContentsOf(op, output.dtype);
  }
  if (op.name == "Const") {
    node.outputs[0]->tensor = op.attr<Tensor>("value");
  } else {
    Fold(node, inputs);
  }
  return OkStatus();
}

void RelyOn(ValueData& value) {
  for (std::vector<ValueData*> pending = {&value}; !pending.empty();) {
    ValueData& next = *pending.back();
    pending.pop_back();
    if (std::exchange(next.relied_on, true)) continue;
    next.feedable = false;
    if (!next.tensor.defined()) continue;
    if (next.captured != nullptr) pending.push_back(next.captured);
    pending.insert(pending.end(), next.node->inputs.begin(), next.node->inputs.end());
  }
}

}  // namespace graphmill::internal
