#pragma once

#include "kernels/registry.h"

namespace graphmill::kernels {

// The code for one node, ready to run. Thread-safe.
class Kernel {
 public:
  Kernel() = default;

  static StatusOr<Kernel> Make(const KernelSetup& setup);

  // Whether to call Start() rather than Run().
  bool waits() const { return def_->waiting_kernel != nullptr; }

  Status Run(KernelContext& context) const {
    return CatchOutOfMemory([&] { return def_->shape_guards_kernel ? CheckAndRun(context) : function_(context); });
  }

  void Start(KernelContext& context, Completion done) const { def_->waiting_kernel(context, std::move(done)); }

 private:
  Status CheckAndRun(KernelContext& context) const;

  const OpDef* def_ = nullptr;
  KernelFunction function_;
};

}  // namespace graphmill::kernels
