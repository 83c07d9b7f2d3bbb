#include "kernels/kernel.h"

namespace graphmill::kernels {

StatusOr<Kernel> Kernel::Make(const KernelSetup& setup) {
  Kernel kernel;
  kernel.def_ = setup.op.def;
  if (const auto* label = setup.op.attrs.Find<std::string>(kKernelLabelAttr); label != nullptr && !label->empty()) {
    const auto labelled = kernel.def_->labelled_kernels.find(*label);
    if (labelled == kernel.def_->labelled_kernels.end())
      return NotFound(setup.op.name, " has no kernel with the label '", *label, "'");
    kernel.function_ = labelled->second;
    return kernel;
  }
  if (kernel.waits()) return kernel;
  if (kernel.def_->make_kernel == nullptr) return InvalidArgument(setup.op.name, " cannot run by itself");
  GM_ASSIGN_OR_RETURN(kernel.function_, CatchOutOfMemory([&] { return kernel.def_->make_kernel(setup); }));
  return kernel;
}

Status Kernel::CheckAndRun(KernelContext& context) const {
  const StatusOr<Shapes> shapes = def_->shape(context);
  if (!shapes.ok()) return shapes.status();
  for (const Shape& shape : *shapes) GM_RETURN_IF_ERROR(shape.Check());
  context.output_shapes_ = shapes->data();
  return function_(context);
}

}  // namespace graphmill::kernels
