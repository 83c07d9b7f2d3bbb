#pragma once

#include <array>
#include <memory>

#include "common/tensor.h"
#include "kernels/math/binary_formulas.h"
#include "kernels/math/recipe.h"

namespace graphmill::kernels {

// A tensor, or elementwise formulas of tensors that have yet to be computed. Computing takes one pass over memory: tile
// by tile on the host, and one launch on a GPU. It happens on a GPU if any operand lies on one. Not thread-safe.
//
//   const Tensor y = Map<formula::Relu>((Expression(x) - mean) * scale).Compute();
//
// Operands must broadcast, and have one dtype that the formula takes. A formula that refuses some values is not for
// here.
class Expression {
 public:
  // A formula without its type.
  struct Formula {
    template <class F>
    static constexpr Formula Of() {
      if constexpr (requires { formula::Unary::kIndexOf<F>; }) {
        return {Recipe::kUnary, formula::Unary::kIndexOf<F>, F::kNanos};
      } else {
        return {Recipe::kBinary, formula::Binary::kIndexOf<F>, F::kNanos};
      }
    }

    Recipe::Kind kind;
    uint8_t index = 0;
    double nanos = 0;
  };

  Expression(Tensor tensor);  // NOLINT(google-explicit-constructor): a tensor is an expression.
  // `dtype` is that of the result. Recipe::kSelect and Recipe::kCast are only for a GPU.
  Expression(const Formula& formula, DType dtype, std::span<Expression> operands);

  DType dtype() const;
  const Shape& shape() const;

  // Reuses the buffer of an operand that nothing else holds. A `device` overrides the operands'.
  Tensor Compute(Device* device = nullptr) &&;
  // `result` has the shape and dtype of the expression. It may be an operand, but must not overlap one otherwise.
  void ComputeInto(Tensor& result) const;

 private:
  struct Node;
  class Plan;

  std::shared_ptr<Node> node_;
};

// F of one or two operands, for a formula whose result has their dtype.
template <class F, class... Operands>
Expression Map(Operands... operands) {
  std::array all{Expression(std::move(operands))...};
  return {Expression::Formula::Of<F>(), all[0].dtype(), all};
}

// The same for a formula that gives a bool. Only for a GPU.
template <class F, class... Operands>
Expression Test(Operands... operands) {
  std::array all{Expression(std::move(operands))...};
  return {Expression::Formula::Of<F>(), DType::kBool, all};
}

inline Expression operator+(Expression x, Expression y) { return Map<formula::Add>(std::move(x), std::move(y)); }
inline Expression operator-(Expression x, Expression y) { return Map<formula::Sub>(std::move(x), std::move(y)); }
inline Expression operator*(Expression x, Expression y) { return Map<formula::Mul>(std::move(x), std::move(y)); }
inline Expression operator/(Expression x, Expression y) { return Map<formula::Div>(std::move(x), std::move(y)); }

}  // namespace graphmill::kernels
