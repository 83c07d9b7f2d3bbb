#include "client/gradients.h"

#include "client/internal/backpropagation.h"
#include "client/op.h"
#include "client/rules/families.h"
#include "client/scopes.h"

namespace graphmill {

Value IndexedSlices::ToValue(Location where) const {
  const CalledAt caller(where);
  if (!dense_shape.defined())
    caller.Fail(InvalidArgument("IndexedSlices cannot become a tensor without a dense_shape"));
  const Value rows = Op("GatherV2", {dense_shape, 0, 0});
  return Op("UnsortedSegmentSum", {values, indices, rows}).SetShape(SpelledShape(dense_shape));
}

IndexedSlices operator-(const IndexedSlices& slices) {
  return {Op("Neg", {slices.values}), slices.indices, slices.dense_shape};
}

IndexedSlices ScalarMul(const Operand& scalar, const IndexedSlices& slices) {
  const CalledAt caller(scalar);
  const Value factor = scalar.As(slices.values.dtype());
  if (const Status scalar_check = WithRank(factor.shape(), 0, "The factor").status(); !scalar_check.ok())
    caller.Fail(scalar_check);
  return {Op("Mul", {factor, slices.values}), slices.indices, slices.dense_shape};
}

std::vector<Gradient> SparseGradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights,
                                      Location where) {
  if (IsEager()) CalledAt(where).Fail(FailedPrecondition("In eager mode, gradients come from a GradientTape"));
  return internal::Differentiate(ys, xs, weights, nullptr, where);
}

Values Gradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights, Location where) {
  return internal::Densely(SparseGradients(ys, xs, weights, where), where);
}

const std::string& Call::op() const { return op_->name; }
const Attrs& Call::attrs() const { return op_->attrs; }
Value Call::gradient(int output) const {
  return has_gradient(output) ? gradients_[output] : ZeroGradient(outputs_[output]);
}

Value ZeroGradient(const Value& value) {
  if (value.dtype() == DType::kVariant) return Op("ZerosLike", {value});
  if (value.dtype() == DType::kResource)
    return Op("Fill", {Op("VariableShape", {value}), Tensor::Zeros(value.data().contents, {})});
  const Operand sizes = value.shape().fully_known() ? Operand(value.shape()) : Operand(Op("Shape", {value}));
  return Op("Fill", {sizes, Tensor::Zeros(value.dtype(), {})}).SetShape(value.shape());
}

GradientRules& GradientRules::Global() {
  static GradientRules* const table = [] {
    auto* rules = new GradientRules;
    AddArrayRules(*rules);
    AddContainerRules(*rules);
    AddControlFlowRules(*rules);
    AddEinsumRule(*rules);
    AddFunctionRules(*rules);
    AddGatherRules(*rules);
    AddMathRules(*rules);
    AddNnRules(*rules);
    AddReductionRules(*rules);
    AddSelectionRules(*rules);
    AddSparseRules(*rules);
    return rules;
  }();
  return *table;
}

const GradientRules::Rule* GradientRules::Find(std::string_view name) const {
  const auto found = rules_.find(name);
  return found == rules_.end() ? nullptr : &found->second;
}

GradientRules::Rule GradientRules::Separately(std::vector<InputRule> rules) {
  return [rules = std::move(rules)](const Call& f) {
    std::vector<Gradient> gradients(std::min(rules.size(), f.inputs().size()));
    for (int i = 0; i < gradients.size(); ++i) {
      if (rules[i] != nullptr && f.wants(i) && f.has_gradient(0)) gradients[i] = rules[i](f, f.gradient());
    }
    return gradients;
  };
}

}  // namespace graphmill
