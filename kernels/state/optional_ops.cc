// Optionals, through which the branches of a conditional hand intermediate values to its gradient.

#include "common/variant.h"
#include "kernels/state/families.h"

namespace graphmill::kernels {
namespace {

StatusOr<const Variant*> OptionalInput(const KernelContext& c) {
  const Tensor& input = c.input(0);
  GM_RETURN_IF_ERROR(WithRank(input.shape(), 0, "An optional").status());
  const auto& optional = input.item<Variant>();
  if (optional.kind == Variant::Kind::kNone || optional.kind == Variant::Kind::kSome) return &optional;
  return InvalidArgument("Input to ", c.op().name, " must be an optional");
}

Status FromInputs(KernelContext& c) {
  auto& optional = c.AllocateOutput(0, {}).item<Variant>();
  optional.kind = c.num_inputs() > 0 ? Variant::Kind::kSome : Variant::Kind::kNone;
  for (int i = 0; i < c.num_inputs(); ++i) {
    GM_RETURN_IF_ERROR(optional.Admit(c.input(i)));
    optional.items.push_back(c.TakeInput(i).Frozen());
  }
  return OkStatus();
}

Status HasValue(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* optional, OptionalInput(c));
  c.set_output(0, Tensor::Scalar(optional->kind == Variant::Kind::kSome));
  return OkStatus();
}

StatusOr<Shapes> DeclaredShapes(const ShapeContext& c) {
  const auto& shapes = c.attr<std::vector<Shape>>("output_shapes");
  if (shapes.size() == c.num_outputs()) return Shapes(shapes.begin(), shapes.end());
  return InvalidArgument("There are ", c.num_outputs(), " output_types but ", shapes.size(), " output_shapes");
}

Status GetValue(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* optional, OptionalInput(c));
  if (optional->kind == Variant::Kind::kNone) return InvalidArgument("The given optional does not have a value.");
  if (optional->items.size() != c.num_outputs()) {
    return InvalidArgument("The given optional has ", optional->items.size(), " components, expected ",
                           c.num_outputs());
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Tensor& item = c.set_output(i, optional->items[i]);
    const DType dtype = c.op().outputs[i].dtype;
    if (item.dtype() != dtype || !c.output_shape(i).CompatibleWith(item.shape())) {
      return InvalidArgument("Component ", i, " of the given optional is ", item.dtype(), item.shape(), ", expected ",
                             dtype, c.output_shape(i));
    }
  }
  return OkStatus();
}

}  // namespace

void AddOptionalOps(OpRegistry& ops) {
  for (const char* signature : {
           "OptionalNone() -> (optional: variant)",
           "OptionalFromValue<Toutput_types: list(type) >= 1>(components: Toutput_types) -> (optional: variant)",
       }) {
    ops.Add(signature).OnGpu().StaticShape(ScalarOutputs).Kernel(FromInputs);
  }
  ops.Add("OptionalHasValue(optional: variant) -> (has_value: bool)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(HasValue);
  ops.Add(
         "OptionalGetValue<output_types: list(type) >= 1, output_shapes: list(shape) >= 1>(optional: variant)"
         " -> (components: output_types)")
      .OnGpu()
      .Shape(DeclaredShapes)
      .Kernel(GetValue);
}

}  // namespace graphmill::kernels
