#pragma once

#include "kernels/registry.h"

namespace graphmill::kernels {

// Whether some nodes of the op can be placed on a GPU, other than for having only integers and bools.
bool RunsOnGpu(const OpDef& def);

// Why a node cannot be placed on a GPU, or nothing if it can.
std::string LackOnGpu(const Operation& op);

// A tensor where the nodes of a GPU want it or, for null, all of it on the host. A scalar travels with each command.
Tensor PlacedOn(Gpu* gpu, Tensor tensor);

// The code for one node, ready to run. Thread-safe.
class Kernel {
 public:
  Kernel() = default;

  static StatusOr<Kernel> Make(const KernelSetup& setup);

  // Whether to call Start() rather than Run().
  bool waits() const { return def_->waiting_kernel != nullptr; }

  Status Run(KernelContext& context) const {
    return CatchOutOfMemory([&] { return direct_ ? function_(context) : RunIndirectly(context); });
  }

  void Start(KernelContext& context, Completion done) const { def_->waiting_kernel(context, std::move(done)); }

 private:
  Status RunIndirectly(KernelContext& context) const;
  Status RunOnGpu(KernelContext& context) const;
  Status CheckAndRun(KernelContext& context) const;

  const OpDef* def_ = nullptr;
  KernelFunction function_;
  Gpu* gpu_ = nullptr;
  bool direct_ = false;
};

// Runs an op that has no state, on the CPU and outside any step.
Status RunAlone(const Operation& op, std::span<const Input> inputs, Tensor* outputs);

}  // namespace graphmill::kernels
