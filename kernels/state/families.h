#pragma once

#include "kernels/array/arguments.h"
#include "kernels/registry.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {

// The parts of AddStateOps(), each in the file of its name.
void AddAccumulatorOps(OpRegistry& ops);
void AddDebugOps(OpRegistry& ops);
void AddListElementOps(OpRegistry& ops);
void AddListTensorOps(OpRegistry& ops);
void AddOptimizerOps(OpRegistry& ops);
void AddOptionalOps(OpRegistry& ops);
void AddQueueOps(OpRegistry& ops);
void AddScatterOps(OpRegistry& ops);
void AddStackOps(OpRegistry& ops);
void AddTensorArrayOps(OpRegistry& ops);
void AddVariableOps(OpRegistry& ops);

// The name of the resource that a node with a `container` and a `shared_name` stands for.
inline ResourceName LastingName(const KernelSetup& setup) {
  const auto& shared_name = setup.attr<std::string>("shared_name");
  return {setup.session.device, setup.attr<std::string>("container"),
          shared_name.empty() ? setup.node_name : shared_name};
}

// The kernel of a node that stands for one lasting resource.
inline KernelFunction GivingHandle(ResourceHandle resource) {
  return [handle = Tensor::Scalar(std::move(resource))](KernelContext& c) { return SetOutput(c, 0, handle); };
}

}  // namespace graphmill::kernels
