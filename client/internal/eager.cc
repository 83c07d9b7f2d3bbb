// Runs ops at once, on the kernels that workers use.

#include <future>

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "kernels/kernel.h"
#include "kernels/scopes.h"

namespace graphmill::internal {
namespace {

kernels::SessionScope& EagerSession() {
  static auto* const session = new kernels::SessionScope{"/job:localhost/replica:0/task:0/device:CPU:0"};
  return *session;
}

// Kernels keep a node's state under its name. Eager ops with the same seeds share a stream, as in TensorFlow.
std::string NodeNameFor(const kernels::Operation& op) {
  const auto* seed = op.attrs.Find<int64_t>("seed");
  const auto* seed2 = op.attrs.Find<int64_t>("seed2");
  return seed != nullptr && seed2 != nullptr ? Cat(op.name, "_", *seed, "_", *seed2) : op.name;
}

Status Run(const kernels::Operation& op, std::span<const kernels::Input> inputs, std::span<Tensor> outputs) {
  if (std::ranges::any_of(op.outputs, &kernels::ArgType::is_ref))
    return Unimplemented("References exist only in graphs");
  const std::string own_name = op.def->stateful ? NodeNameFor(op) : "";
  GM_ASSIGN_OR_RETURN(const kernels::Kernel kernel,
                      kernels::Kernel::Make({op, op.def->stateful ? own_name : op.name, EagerSession()}));
  thread_local kernels::StepScope step(EagerSession());
  kernels::KernelContext context(op, inputs, outputs.data(), step);
  if (!kernel.waits()) return kernel.Run(context);

  std::promise<StatusOr<std::vector<Tensor>>> promise;
  auto future = promise.get_future();
  kernel.Start(context, [promise = std::move(promise)](StatusOr<std::vector<Tensor>> results) mutable {
    promise.set_value(std::move(results));
  });
  GM_ASSIGN_OR_RETURN(std::vector<Tensor> results, future.get());
  std::ranges::move(results, outputs.begin());
  return OkStatus();
}

}  // namespace

Outputs RunEagerly(BoundOp bound) {
  absl::InlinedVector<kernels::Input, 4> inputs;
  for (const Value& input : bound.inputs) {
    if (!input.is_eager()) {
      Fail(FailedPrecondition(input, " belongs to a graph that this thread is not building. Use a GraphScope"),
           bound.where);
    }
    inputs.push_back({&input.data().tensor, /*expendable=*/false});
  }
  absl::InlinedVector<Tensor, 2> tensors(bound.op.outputs.size());
  if (const Status status = Run(bound.op, inputs, {tensors.data(), tensors.size()}); !status.ok())
    FailIn(bound, status);

  Outputs outputs;
  for (Tensor& tensor : tensors) {
    auto value = std::make_shared<ValueData>();
    value->dtype = tensor.dtype();
    value->contents = ContentsOf(bound.op, value->dtype);
    value->tensor = std::move(tensor);
    outputs.emplace_back(std::move(value));
  }
  if (AnyTapeIsRecording()) RecordOnTapes(std::move(bound), outputs);
  return outputs;
}

}  // namespace graphmill::internal
