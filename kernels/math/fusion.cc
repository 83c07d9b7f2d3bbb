#include "kernels/math/fusion.h"

namespace graphmill::kernels::internal {
namespace {

struct Deferred final : Resource {
  explicit Deferred(Expression expression) : Resource({}), expression(std::move(expression)) {}

  Expression expression;
};

}  // namespace

Status RunFused(KernelContext& c, bool defers, const ExpressionOf& expression_of, const KernelFunction& plain) {
  absl::InlinedVector<Expression, 3> operands;
  for (int i = 0; i < c.num_inputs(); ++i) {
    Tensor input = c.TakeInput(i);
    // A reference variable must be read before whatever waits for this node may change it.
    defers &= !input.is_volatile();
    operands.push_back(IsDeferred(input) ? static_cast<Deferred&>(*input.item<ResourceHandle>()).expression
                                         : Expression(std::move(input)));
  }
  if (std::optional<Expression> expression = expression_of(operands)) {
    c.set_output(0, defers ? Tensor::Scalar<ResourceHandle>(std::make_shared<Deferred>(*std::move(expression)))
                           : std::move(*expression).Compute(c.device()));
    return OkStatus();
  }
  std::vector<Tensor> values;
  for (Expression& operand : operands) values.push_back(std::move(operand).Compute().On(nullptr));
  return c.RunWith(values, nullptr, plain);
}

}  // namespace graphmill::kernels::internal
