// The ops on an Accumulator. Most come in two forms. One takes a resource handle, and the older one a reference
// variable that holds the accumulator's container and name.

#include "kernels/state/accumulator.h"
#include "kernels/state/families.h"
#include "kernels/variable.h"

namespace graphmill::kernels {
namespace {

// As in TensorFlow, the name of an accumulator that is private to its node starts with an underscore.
ResourceStore& StoreOf(SessionScope& session, const ResourceName& name) {
  return name.name.starts_with('_') ? session.of_nodes : *session.shared;
}

template <bool kSparse>
StatusOr<KernelFunction> MakeAccumulator(const KernelSetup& setup) {
  ResourceName name = LastingName(setup);
  const auto& shared_name = setup.attr<std::string>("shared_name");
  if (shared_name.starts_with('_')) return InvalidArgument("shared_name cannot start with '_': ", shared_name);
  if (shared_name.empty()) name.name.insert(0, "_");
  const Accumulator::Options options{setup.attr<DType>("dtype"), setup.attr<Shape>("shape"), kSparse,
                                     setup.attr<std::string>("reduction_type") == "MEAN"};
  GM_ASSIGN_OR_RETURN(const auto accumulator, StoreOf(setup.session, name).FindOrMake<Accumulator>(name, options));
  if (!setup.op.outputs[0].is_ref) return GivingHandle(accumulator);

  const auto reference = std::make_shared<Variable>(ResourceName{name.device, name.container, name.name, true});
  GM_RETURN_IF_ERROR(reference->Assign(Tensor::Of<std::string>({2}, {name.container, name.name}), false));
  // Holding the accumulator keeps it in its store when the container is reset.
  return [accumulator, give = GivingHandle(reference)](KernelContext& c) { return give(c); };
}

Shape HandleShape(const ShapeContext& c) { return c.op().outputs[0].is_ref ? Shape{2} : Shape(); }

StatusOr<Accumulator*> AccumulatorInput(const KernelContext& c) {
  if (!c.op().inputs[0].is_ref) return c.resource<Accumulator>(0);
  GM_ASSIGN_OR_RETURN(const Variable* reference, c.resource<Variable>(0));
  GM_ASSIGN_OR_RETURN(const Tensor names, reference->Snapshot(DType::kString));
  if (names.size() != 2) return InvalidArgument("Resource handle must have 2 elements, but had shape: ", names.shape());
  const ResourceName name{c.step().session().device, names.data<std::string>()[0], names.data<std::string>()[1]};
  const auto accumulator = std::dynamic_pointer_cast<Accumulator>(StoreOf(c.step().session(), name).Find(name));
  if (accumulator == nullptr) return NotFound("No ", Accumulator::kKind, " is named '", name.name, "'");
  c.step().Keep(accumulator);
  return accumulator.get();
}

// The same for an op that gives or takes gradients.
StatusOr<Accumulator*> AccumulatorInput(const KernelContext& c, bool sparse) {
  GM_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(c));
  const Accumulator::Options& options = accumulator->options();
  const DType dtype = c.attr<DType>("dtype");
  if (options.sparse == sparse && options.dtype == dtype) return accumulator;
  const auto form = [](bool is_sparse) { return is_sparse ? "sparse " : "dense "; };
  return InvalidArgument("The accumulator '", accumulator->name().name, "' holds ", form(options.sparse), options.dtype,
                         " gradients, not ", form(sparse), dtype);
}

template <bool kSparse>
Status Apply(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(c, kSparse));
  GM_ASSIGN_OR_RETURN(const int64_t step, c.ScalarInt(1, "local_step"));
  if (!kSparse) return accumulator->Apply(step, {c.TakeInput(2)});
  return accumulator->Apply(
      step, {c.TakeInput(3), c.TakeInput(2).Frozen(), c.attr<bool>("has_known_shape") ? c.input(4) : Tensor()});
}

template <bool kSparse>
Status Take(KernelContext& c, Completion& done) {
  GM_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(c, kSparse));
  GM_ASSIGN_OR_RETURN(const int64_t count, c.ScalarInt(1, "num_required"));
  if (count <= 0) return InvalidArgument("Argument num_required must be positive, but was ", count);
  accumulator->Take(count, c.step().cancellation(), done);
  return OkStatus();
}

Status SetStep(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(c));
  GM_ASSIGN_OR_RETURN(const int64_t step, c.ScalarInt(1, "new_global_step"));
  accumulator->SetStep(step);
  return OkStatus();
}

Status Count(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Accumulator* accumulator, AccumulatorInput(c));
  return SetInts(c, 0, {}, Ints{accumulator->count()});
}

}  // namespace

void AddAccumulatorOps(OpRegistry& ops) {
  const auto add = [&](const auto&... signature) {
    return ops.Add(Cat(signature...)).Stateful().StaticShape(ScalarOutputs);
  };
  constexpr char kMaking[] =
      "ConditionalAccumulator<dtype: floating, shape: shape, container: string = '', shared_name: string = '',"
      " reduction_type: 'MEAN'|'SUM' = 'MEAN'>() -> (handle: ";
  for (const auto& [form, handle] : {std::pair("Resource", "resource"), std::pair("", "ref string")}) {
    add(form, kMaking, handle, ")").StaticShape(HandleShape).PreparedKernel(MakeAccumulator<false>);
    add(form, "AccumulatorApplyGradient<dtype: floating>(handle: ", handle,
        ", local_step: int64, gradient: dtype) -> ()")
        .Kernel(Apply<false>);
    add(form, "AccumulatorTakeGradient<dtype: floating>(handle: ", handle, ", num_required: int32) -> (average: dtype)")
        .StaticShape(UnknownOutputs)
        .WaitingKernel(Waiting<Take<false>>);
    add(form, "AccumulatorSetGlobalStep(handle: ", handle, ", new_global_step: int64) -> ()").Kernel(SetStep);
    add(form, "AccumulatorNumAccumulated(handle: ", handle, ") -> (num_accumulated: int32)").Kernel(Count);
  }
  add("Sparse", kMaking, "ref string)").StaticShape(HandleShape).PreparedKernel(MakeAccumulator<true>);
  add("SparseAccumulatorApplyGradient<dtype: floating, has_known_shape: bool>(handle: ref string, local_step: int64,"
      " gradient_indices: int64, gradient_values: dtype, gradient_shape: int64) -> ()")
      .Kernel(Apply<true>);
  add("SparseAccumulatorTakeGradient<dtype: floating>(handle: ref string, num_required: int32) ->"
      " (indices: int64, values: dtype, shape: int64)")
      .StaticShape(UnknownOutputs)
      .WaitingKernel(Waiting<Take<true>>);
}

}  // namespace graphmill::kernels
