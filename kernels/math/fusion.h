#pragma once

// How the kernels of elementwise ops share one pass over memory. A node whose consumers are all such nodes may hand
// them its Expression instead of its value. Shapes and sizes are known only now, so each run decides afresh whether to.

#include <optional>

#include "kernels/math/expression.h"
#include "kernels/registry.h"

namespace graphmill::kernels {

// Gives the op's expression of its operands. Gives nothing if their shapes are wrong, for the plain kernel to say why.
using ExpressionOf = std::function<std::optional<Expression>(std::span<Expression> operands)>;

namespace internal {

// Smaller tensors stay in the cache from one op to the next.
inline constexpr int64_t kLeastFusedBytes = 128 << 10;

// An expression travels as the handle of a resource, which no elementwise op takes otherwise.
inline bool IsDeferred(const Tensor& input) { return input.dtype() == DType::kResource; }

inline bool IsWorthFusing(const KernelContext& c, bool defers) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (IsDeferred(c.input(i)) || (defers && c.input(i).bytes() >= kLeastFusedBytes)) return true;
  }
  return c.device() != nullptr;
}

Status RunFused(KernelContext& c, bool defers, const ExpressionOf& expression_of, const KernelFunction& plain);

}  // namespace internal

// The kernel of an elementwise op. `plain` runs on the host, when there is nothing to fuse.
template <class PlainKernel>
KernelFunction Fusing(const KernelSetup& setup, ExpressionOf expression_of, PlainKernel plain) {
  if (setup.fusion == Fusion::kNone && setup.gpu == nullptr) return plain;
  return [defers = setup.fusion == Fusion::kDefers, expression_of = std::move(expression_of), plain](KernelContext& c) {
    return internal::IsWorthFusing(c, defers) ? internal::RunFused(c, defers, expression_of, std::cref(plain))
                                              : plain(c);
  };
}

}  // namespace graphmill::kernels
