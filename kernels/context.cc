#include "kernels/context.h"

#include "kernels/scopes.h"

namespace graphmill::kernels {

StatusOr<int64_t> KernelContext::ScalarInt(int index, std::string_view what) const {
  const Tensor& tensor = input(index);
  if (tensor.rank() != 0) return WithRank(tensor.shape(), 0, what).status();
  return tensor.dtype() == DType::kInt32 ? tensor.item<int32_t>() : ToInts(tensor)[0];
}

Status KernelContext::RunWith(std::span<Tensor> inputs, Device* device,
                              absl::FunctionRef<Status(KernelContext&)> kernel) {
  absl::InlinedVector<Input, 8> lent;
  for (Tensor& input : inputs) lent.push_back({&input, /*expendable=*/true});
  KernelContext other(op_, lent, outputs_, step_);
  other.device_ = device;
  other.output_shapes_ = output_shapes_;
  return kernel(other);
}

// A handle that went through a client or another task has kept only its name.
StatusOr<Resource*> KernelContext::FindByName(const Resource* stand_in, const std::type_info& type,
                                              std::string_view kind) const {
  if (stand_in == nullptr) return InvalidArgument("Expected the handle of a ", kind, ", but it is empty");
  const ResourceName& name = stand_in->name();
  const SessionScope& session = step_.session();
  if (name.device != session.device) {
    return InvalidArgument("Trying to access resource ", name.name, " located in device ", name.device, " from device ",
                           session.device);
  }
  const ResourceHandle handle = session.shared->Find(name);
  Resource* found = handle.get();
  if (found == nullptr || typeid(*found) != type)
    return InvalidArgument("The resource '", name.name, "' is not a ", kind);
  step_.Keep(handle);
  return found;
}

}  // namespace graphmill::kernels
