// The ops that make, read and assign variables. One kernel serves both the reference and the resource form of each.

#include "kernels/array/indexed_copy.h"
#include "kernels/math/arithmetic.h"
#include "kernels/scopes.h"
#include "kernels/state/storage.h"
#include "kernels/state/variable_access.h"

namespace graphmill::kernels {
namespace {

StatusOr<KernelFunction> MakeVariable(const KernelSetup& setup) {
  ResourceName name = LastingName(setup);
  name.is_reference = setup.op.outputs[0].is_ref;
  if (!name.is_reference && !setup.attr<std::vector<std::string>>("allowed_devices").empty()) {
    return Unimplemented("The attribute 'allowed_devices' is not supported: a variable lives on one device");
  }
  if (name.name == Variable::kAnonymous) {
    return [name](KernelContext& c) {
      return SetOutput(c, 0, Tensor::Scalar<ResourceHandle>(std::make_shared<Variable>(name)));
    };
  }
  GM_ASSIGN_OR_RETURN(const std::shared_ptr<Variable> variable, setup.session.shared->FindOrMake<Variable>(name));
  if (!name.is_reference) return GivingHandle(variable);
  // Each run declares the shape anew, since other graphs may have a variable of this name.
  return [variable, shape = setup.attr<Shape>("shape"), give = GivingHandle(variable)](KernelContext& c) {
    variable->Declare(shape);
    return give(c);
  };
}

Status IsInitialized(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variable* variable, c.resource<Variable>(0));
  return SetOutput(c, 0, Tensor::Scalar(variable->initialized()));
}

Status Read(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variable* variable, c.resource<Variable>(0));
  GM_ASSIGN_OR_RETURN(Tensor value, variable->Read(c.op().outputs[0].dtype));
  return SetOutput(c, 0, ForUseBy(c, std::move(value)));
}

KernelFunction MakeAssign(const KernelSetup& setup) {
  return [keep_shape = setup.attr<bool>("validate_shape")](KernelContext& c) -> Status {
    GM_ASSIGN_OR_RETURN(Variable * variable, c.resource<Variable>(0));
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(1)));
    GM_RETURN_IF_ERROR(variable->Assign(c.TakeInput(1).On(c.device()), keep_shape));
    return PassReferenceOn(c);
  };
}

template <void (*kUpdate)(Tensor&, const Tensor&)>
Status Update(KernelContext& c) {
  const Tensor& change = c.input(1);
  return ChangeVariable(c, change.dtype(), [&](Tensor& value) {
    if (value.shape() != change.shape()) {
      return InvalidArgument("Cannot update variable with shape ", value.shape(), " using a Tensor with shape ",
                             change.shape(), ", shapes must be equal.");
    }
    kUpdate(value, change);
    return OkStatus();
  });
}

Status CountUpTo(KernelContext& c) {
  const DType dtype = c.op().outputs[0].dtype;
  return ChangeVariable(c, dtype, [&](Tensor& value) -> Status {
    GM_RETURN_IF_ERROR(WithRank(value.shape(), 0, "The variable").status());
    const int64_t count = ToInts(value)[0];
    const int64_t limit = c.attr<int64_t>("limit");
    if (count >= limit) return OutOfRange("Reached limit of ", limit);
    GM_ASSIGN_OR_RETURN(const Tensor next, FromInts(dtype, {}, Ints{count + 1}));
    c.set_output(0, value.Clone());
    CopyElements(next, 0, value, 0, 1);
    return OkStatus();
  });
}

Status ShapeOfValue(KernelContext& c) {
  return InspectVariable(c, DType::kInvalid, [&](const Tensor& value) {
    return FromInts(c.op().outputs[0].dtype, {value.rank()}, value.shape().dims());
  });
}

KernelFunction MakeGather(const KernelSetup& setup) {
  return [batch_dims = setup.attr<int64_t>("batch_dims")](KernelContext& c) {
    return InspectVariable(c, c.op().outputs[0].dtype,
                           [&](const Tensor& value) { return Gather(value, c.input(1), batch_dims, batch_dims); });
  };
}

Status GatherByPositions(KernelContext& c) {
  return InspectVariable(c, c.op().outputs[0].dtype, [&](const Tensor& value) { return GatherNd(value, c.input(1)); });
}

// Any kind of resource will do, so one that came by name is looked up here.
Status Destroy(KernelContext& c) {
  ResourceHandle handle = c.input(0).size() > 0 ? c.input(0).item<ResourceHandle>() : nullptr;
  const SessionScope& session = c.step().session();
  if (const Resource* given = handle.get(); given != nullptr && typeid(*given) == typeid(Resource)) {
    handle = given->name().device == session.device ? session.shared->Find(given->name()) : nullptr;
  }
  const auto* variable = dynamic_cast<const Variable*>(handle.get());
  if (handle == nullptr || (variable != nullptr && !variable->initialized())) {
    return c.attr<bool>("ignore_lookup_error") ? OkStatus() : NotFound("The resource to destroy does not exist");
  }
  handle->Clear();
  return OkStatus();
}

void AddReferenceOps(OpRegistry& ops) {
  ops.Add("VariableV2<shape: shape, dtype, container: string = '', shared_name: string = ''>() -> (ref: ref dtype)")
      .OnGpu()
      .Stateful()
      .StaticShape([](const ShapeContext& c) { return c.attr<Shape>("shape"); })
      .PreparedKernel(MakeVariable);
  ops.Add("IsVariableInitialized<dtype>(ref: ref dtype) -> (is_initialized: bool)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(IsInitialized);
  ops.Add(
         "Assign<T, validate_shape: bool = true, use_locking: bool = true>(ref: ref T, value: T)"
         " -> (output_ref: ref T)")
      .OnGpu()
      .StaticShape(SameAsInput<1>)
      .PreparedKernel(MakeAssign);
  ops.Add("AssignAdd<T: numeric, use_locking: bool = false>(ref: ref T, value: T) -> (output_ref: ref T)")
      .OnGpu()
      .StaticShape(SameAsInput<1>)
      .Kernel(Update<AddInto>);
  ops.Add("AssignSub<T: numeric, use_locking: bool = false>(ref: ref T, value: T) -> (output_ref: ref T)")
      .OnGpu()
      .StaticShape(SameAsInput<1>)
      .Kernel(Update<SubtractFrom>);
}

void AddResourceOps(OpRegistry& ops) {
  const auto add = [&](std::string_view signature) { return ops.Add(signature).OnGpu().Stateful(); };
  add("VarHandleOp<container: string = '', shared_name: string = '', debug_name: string = '', dtype, shape: shape,"
      " allowed_devices: list(string) = []>() -> (resource: resource)")
      .StaticShape(ScalarOutputs)
      .PreparedKernel(MakeVariable);
  add("VarIsInitializedOp(resource: resource) -> (is_initialized: bool)")
      .StaticShape(ScalarOutputs)
      .Kernel(IsInitialized);
  add("DestroyResourceOp<ignore_lookup_error: bool = true>(resource: resource) -> ()")
      .StaticShape(ScalarOutputs)
      .Kernel(Destroy);

  add("ReadVariableOp<dtype>(resource: resource) -> (value: dtype)").StaticShape(UnknownOutputs).Kernel(Read);
  add("VariableShape<out_type: int32|int64 = int32>(input: resource) -> (output: out_type)")
      .StaticShape([](const ShapeContext&) { return Shape::UnknownDims(1); })
      .Kernel(ShapeOfValue);
  add("ResourceGather<batch_dims: int >= 0 = 0, validate_indices: bool = true, dtype, Tindices: int32|int64>"
      "(resource: resource, indices: Tindices) -> (output: dtype)")
      .StaticShape(UnknownOutputs)
      .PreparedKernel(MakeGather);
  add("ResourceGatherNd<dtype, Tindices: int32|int64>(resource: resource, indices: Tindices) -> (output: dtype)")
      .StaticShape(UnknownOutputs)
      .Kernel(GatherByPositions);

  add("AssignVariableOp<dtype, validate_shape: bool = false>(resource: resource, value: dtype) -> ()")
      .StaticShape(ScalarOutputs)
      .PreparedKernel(MakeAssign);
  add("AssignAddVariableOp<dtype: numeric>(resource: resource, value: dtype) -> ()")
      .StaticShape(ScalarOutputs)
      .Kernel(Update<AddInto>);
  add("AssignSubVariableOp<dtype: numeric>(resource: resource, value: dtype) -> ()")
      .StaticShape(ScalarOutputs)
      .Kernel(Update<SubtractFrom>);
  add("ResourceCountUpTo<limit: int, T: int32|int64>(resource: resource) -> (output: T)")
      .StaticShape(ScalarOutputs)
      .Kernel(CountUpTo);
}

}  // namespace

void AddVariableOps(OpRegistry& ops) {
  AddReferenceOps(ops);
  AddResourceOps(ops);
}

}  // namespace graphmill::kernels
