#include "kernels/basic.h"

#include "kernels/kernel.h"

namespace graphmill::kernels {
namespace {

Status PassInputsOn(KernelContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, c.TakeInput(i));
  return OkStatus();
}

Shapes SameAsInputs(const ShapeContext& c) {
  Shapes shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.shape(i));
  return shapes;
}

Shape DeclaredShape(const ShapeContext& c) { return c.attr<Shape>("shape"); }

StatusOr<KernelFunction> MakeConstant(const KernelSetup& setup) {
  const Tensor& value = setup.attr<Tensor>("value");
  if (value.dtype() != setup.attr<DType>("dtype")) {
    return InvalidArgument("The value is ", value.dtype(), ", but the attribute 'dtype' is ",
                           setup.attr<DType>("dtype"));
  }
  return [value = PlacedOn(setup.gpu, value)](KernelContext& c) {
    c.set_output(0, value);
    return OkStatus();
  };
}

// Feeding a placeholder removes it from the step, so one that runs was not fed.
KernelFunction MakePlaceholder(const KernelSetup& setup) {
  return [&name = setup.node_name](KernelContext& c) {
    const Shape& shape = c.attr<Shape>("shape");
    return InvalidArgument("You must feed a value for placeholder tensor '", name, "' with dtype ",
                           c.attr<DType>("dtype"), shape.rank() > 0 ? Cat(" and shape ", shape) : "");
  };
}

StatusOr<Shape> EnsuredShape(const ShapeContext& c) {
  const Shape& expected = c.attr<Shape>("shape");
  if (!expected.CompatibleWith(c.shape(0))) {
    return InvalidArgument("Shape of tensor ", c.shape(0), " is not compatible with expected shape ", expected, ".");
  }
  return Merge(c.shape(0), expected);
}

}  // namespace

void AddBasicOps(OpRegistry& ops) {
  ops.Add("Const<value: tensor, dtype>() -> (output: dtype)")
      .OnGpu()
      .StaticShape([](const ShapeContext& c) { return c.attr<Tensor>("value").shape(); })
      .PreparedKernel(MakeConstant);
  ops.Add("Placeholder<dtype, shape: shape = unknown>() -> (output: dtype)")
      .OnGpu()
      .StaticShape(DeclaredShape)
      .PreparedKernel(MakePlaceholder);
  ops.Add("PlaceholderWithDefault<dtype, shape: shape>(input: dtype) -> (output: dtype)")
      .OnGpu()
      .StaticShape(DeclaredShape)
      .Kernel(PassInputsOn);
  for (const char* signature : {
           "Identity<T>(input: T) -> (output: T)",
           "IdentityN<T: list(type) >= 1>(input: T) -> (output: T)",
           "RefIdentity<T>(input: ref T) -> (output: ref T)",
           "StopGradient<T>(input: T) -> (output: T)",
           "PreventGradient<T, message: string = ''>(input: T) -> (output: T)",
           "GuaranteeConst<T: plain|string|variant>(input: T) -> (output: T)",
           "LoopCond(input: bool) -> (output: bool)",
           "NoOp() -> ()",
       }) {
    ops.Add(signature).OnGpu().StaticShape(SameAsInputs).Kernel(PassInputsOn);
  }
  ops.Add("Snapshot<T>(input: T) -> (output: T)").OnGpu().StaticShape(SameAsInputs).Kernel([](KernelContext& c) {
    c.set_output(0, c.TakeInput(0).Frozen());
    return OkStatus();
  });
  // Marks where a tensor goes from one device of a task to another, so that it goes once for all its consumers there.
  ops.Add("_Move<T>(input: T) -> (output: T)")
      .OnGpu()
      .StaticShape(SameAsInputs)
      .PreparedKernel([](const KernelSetup& setup) {
        return [gpu = setup.gpu](KernelContext& c) {
          c.set_output(0, PlacedOn(gpu, c.TakeInput(0)));
          return OkStatus();
        };
      });
  ops.Add("EnsureShape<shape: shape, T>(input: T) -> (output: T)").OnGpu().Shape(EnsuredShape).Kernel(PassInputsOn);
}

}  // namespace graphmill::kernels
