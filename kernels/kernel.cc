#include "kernels/kernel.h"

#include "kernels/gpu/gpu.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

constexpr DTypeSet kOnGpu = Union<RealTypes, ObjectTypes, Types<bool>>::kSet;

bool OnlySteers(const OpDef& def) { return def.make_kernel == nullptr && def.waiting_kernel == nullptr; }

bool HasArgument(const Operation& op, DTypeSet dtypes) {
  const auto is_in = [&](const ArgType& type) { return dtypes.contains(type.dtype); };
  return std::ranges::any_of(op.inputs, is_in) || std::ranges::any_of(op.outputs, is_in);
}

// Shapes, counters and their like are worked out on the host. Masks stay on the GPU that made them.
bool ComputesOnGpu(const KernelContext& c) {
  if (!c.op().def->on_gpu) return false;
  if (HasArgument(c.op(), FloatingTypes::kSet)) return true;
  bool has_mask = false;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!IsPlain(c.input(i).dtype())) return false;
    has_mask |= c.input(i).device() != nullptr;
  }
  return has_mask;
}

}  // namespace

bool RunsOnGpu(const OpDef& def) {
  const auto allows_some = [](const AttrSpec& attr) { return (attr.dtypes.bits & kOnGpu.bits) != 0; };
  return (def.on_gpu || OnlySteers(def)) && std::ranges::all_of(def.signature.attrs, allows_some);
}

std::string LackOnGpu(const Operation& op) {
  if (op.def == nullptr || OnlySteers(*op.def)) return "";
  const DTypeSet allowed = op.def->on_gpu ? kOnGpu : Union<IntegerTypes, Types<bool>>::kSet;
  for (const ArgTypes* types : {&op.inputs, &op.outputs}) {
    for (const ArgType& type : *types) {
      if (!allowed.contains(type.dtype)) return Cat(op.name, " has no GPU kernel for ", type.dtype);
    }
  }
  return op.def->waiting_kernel != nullptr ? Cat(op.name, " has no GPU kernel") : "";
}

Tensor PlacedOn(Gpu* gpu, Tensor tensor) {
  const bool moves = gpu == nullptr || tensor.device() != nullptr ||
                     (FloatingTypes::kSet.contains(tensor.dtype()) && tensor.rank() > 0);
  return moves ? std::move(tensor).On(gpu) : std::move(tensor);
}

StatusOr<Kernel> Kernel::Make(const KernelSetup& setup) {
  Kernel kernel;
  kernel.def_ = setup.op.def;
  kernel.gpu_ = setup.gpu;
  kernel.direct_ = !kernel.def_->shape_guards_kernel && setup.gpu == nullptr;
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

Status Kernel::RunIndirectly(KernelContext& context) const {
  return gpu_ != nullptr ? RunOnGpu(context) : CheckAndRun(context);
}

Status Kernel::RunOnGpu(KernelContext& context) const {
  Gpu* const device = ComputesOnGpu(context) ? gpu_ : nullptr;
  absl::InlinedVector<Tensor, 8> inputs;
  for (int i = 0; i < context.num_inputs(); ++i) {
    Tensor input = context.TakeInput(i);
    inputs.push_back(IsPlain(input.dtype()) ? PlacedOn(device, std::move(input)) : std::move(input));
  }
  GM_RETURN_IF_ERROR(context.RunWith(inputs, device, [this](KernelContext& c) { return CheckAndRun(c); }));
  for (Tensor& output : std::span(context.outputs_, context.num_outputs())) {
    if (IntegerTypes::kSet.contains(output.dtype())) output = std::move(output).On(nullptr);
  }
  return OkStatus();
}

Status Kernel::CheckAndRun(KernelContext& context) const {
  if (!def_->shape_guards_kernel) return function_(context);
  const StatusOr<Shapes> shapes = def_->shape(context);
  if (!shapes.ok()) return shapes.status();
  for (const Shape& shape : *shapes) GM_RETURN_IF_ERROR(shape.Check());
  context.output_shapes_ = shapes->data();
  return function_(context);
}

Status RunAlone(const Operation& op, std::span<const Input> inputs, Tensor* outputs) {
  static auto* const session = new SessionScope;
  StepScope step(*session);
  KernelContext context(op, inputs, outputs, step);
  GM_ASSIGN_OR_RETURN(const Kernel kernel, Kernel::Make({op, op.name, *session}));
  return kernel.Run(context);
}

}  // namespace graphmill::kernels
