// The stacks on which a TensorFlow 1 loop saves values for its gradient.

#include <vector>

#include "kernels/registry.h"
#include "kernels/scopes.h"
#include "kernels/state/families.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

// It belongs to one step, whose kernels use it one at a time, so it has no lock. See CheckMayOutliveStep().
class TensorStack final : public Resource {
 public:
  static constexpr char kKind[] = "stack";

  // A negative `max_size` sets no bound.
  TensorStack(ResourceName name, DType dtype, int64_t max_size)
      : Resource(std::move(name)), dtype_(dtype), max_size_(max_size) {}

  Status Push(Tensor value) {
    GM_RETURN_IF_ERROR(CheckUsableFor(value.dtype()));
    if (std::ssize(values_) == max_size_) {
      return InvalidArgument("Stack[", name().name, "] overflowed its max_size (", max_size_, ")");
    }
    values_.push_back(std::move(value).Frozen());
    return OkStatus();
  }

  StatusOr<Tensor> Pop(DType dtype) {
    GM_RETURN_IF_ERROR(CheckUsableFor(dtype));
    if (values_.empty()) return InvalidArgument("Stack[", name().name, "] is empty when calling Pop().");
    Tensor top = std::move(values_.back());
    values_.pop_back();
    return top;
  }

  // Closes the stack for good.
  void Clear() override {
    closed_ = true;
    values_.clear();
  }

 private:
  Status CheckUsableFor(DType dtype) const {
    if (closed_) return InvalidArgument("Stack[", name().name, "] has already been closed.");
    if (dtype != dtype_) return InvalidArgument("Stack[", name().name, "] holds ", dtype_, ", not ", dtype);
    return OkStatus();
  }

  const DType dtype_;
  const int64_t max_size_;
  std::vector<Tensor> values_;
  bool closed_ = false;
};

KernelFunction MakeStack(const KernelSetup& setup) {
  const auto& given = setup.attr<std::string>("stack_name");
  return [name = ResourceName{setup.session.device, "", given.empty() ? setup.node_name : given},
          dtype = setup.attr<DType>("elem_type")](KernelContext& c) -> Status {
    GM_ASSIGN_OR_RETURN(const int64_t max_size, c.ScalarInt(0, "The size of a stack"));
    c.set_output(0, HandleForStep(c.step(), std::make_shared<TensorStack>(name, dtype, max_size), dtype));
    return OkStatus();
  };
}

Status Push(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorStack * stack, c.resource<TensorStack>(0));
  return stack->Push(c.set_output(0, c.TakeInput(1)));
}

Status Pop(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorStack * stack, c.resource<TensorStack>(0));
  return SetOutput(c, 0, stack->Pop(c.op().outputs[0].dtype));
}

Status Close(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorStack * stack, c.resource<TensorStack>(0));
  stack->Clear();
  return OkStatus();
}

}  // namespace

void AddStackOps(OpRegistry& ops) {
  ops.Add("StackV2<elem_type, stack_name: string = ''>(max_size: int32) -> (handle: resource)")
      .OnGpu()
      .Stateful()
      .StaticShape([](const ShapeContext&) { return Shape{2}; })
      .PreparedKernel(MakeStack);
  ops.Add("StackPushV2<T, swap_memory: bool = false>(handle: resource, elem: T) -> (output: T)")
      .OnGpu()
      .Stateful()
      .StaticShape(SameAsInput<1>)
      .Kernel(Push);
  ops.Add("StackPopV2<elem_type>(handle: resource) -> (elem: elem_type)")
      .OnGpu()
      .Stateful()
      .StaticShape(UnknownOutputs)
      .Kernel(Pop);
  ops.Add("StackCloseV2(handle: resource) -> ()").OnGpu().Stateful().StaticShape(ScalarOutputs).Kernel(Close);
}

}  // namespace graphmill::kernels
