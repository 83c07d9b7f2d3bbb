#include "client/optimizers.h"

#include "client/ops/array.h"
#include "client/ops/math.h"
#include "client/scopes.h"

namespace graphmill {

Value Optimizer::Minimize(const Value& loss, const std::vector<Variable>& variables, Location where) {
  if (IsEager()) {
    CalledAt(where).Fail(FailedPrecondition("In eager mode, give Minimize a function that computes the loss"));
  }
  return Minimize([&] { return loss; }, variables, where);
}

Value Optimizer::Minimize(const std::function<Value()>& loss, const std::vector<Variable>& variables, Location where) {
  Value value;
  std::vector<Gradient> gradients;
  {
    GradientTape tape;
    value = loss();
    gradients = tape.SparseGradients({value}, {variables.begin(), variables.end()}, {}, where);
  }
  // A gradient need not depend on the loss, which a step that fetches both should see as it was before.
  const ControlDependencies after_loss({value});
  return Apply(gradients, variables, where);
}

Value Optimizer::Apply(const std::vector<Gradient>& gradients, const std::vector<Variable>& variables, Location where) {
  const CalledAt caller(where);
  if (gradients.size() != variables.size()) {
    caller.Fail(InvalidArgument("There are ", gradients.size(), " gradients for ", variables.size(), " variables"));
  }
  Values parts;
  for (const Gradient& gradient : gradients) {
    if (const IndexedSlices* rows = gradient.slices()) {
      parts.insert(parts.end(), {rows->values, rows->indices});
    } else if (gradient.defined()) {
      parts.push_back(gradient.ToValue());
    }
  }
  if (parts.empty()) caller.Fail(InvalidArgument("None of the ", variables.size(), " variables has a gradient"));

  Values updates;
  const ControlDependencies after_gradients({Group(parts)});
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const ColocateWith together(variables[i].handle(), /*alone=*/true);
    const DType dtype = variables[i].dtype();
    updates.push_back(Update(variables[i], gradients[i], Cast(rate_.As(dtype), dtype)));
  }
  return IsEager() ? Value() : Group(updates);
}

Variable Optimizer::Slot(const Variable& variable, const std::string& name, double initial) {
  return FindOrMake(variable, name, [&] {
    const Operand shape = variable.shape().fully_known() ? Operand(variable.shape()) : ShapeOf(variable, int64);
    return Fill(shape, Constant(initial, variable.dtype()));
  });
}

Variable Optimizer::Counter(const Variable& variable, const std::string& name) {
  return FindOrMake(variable, name, [] { return Constant(0, int64); });
}

Variable Optimizer::FindOrMake(const Variable& variable, const std::string& name,
                               const std::function<Value()>& initial) {
  const std::pair key(variable.handle().id(), name);
  if (const auto found = by_owner_.find(key); found != by_owner_.end()) return found->second.second;
  const InitScope outside_functions;
  const ColocateWith together(variable.handle(), /*alone=*/true);
  const NameScope at_top("");
  const VariableOptions options{
      .name = Cat(variable.name(), "/", name), .trainable = false, .validate_shape = variable.shape().has_rank()};
  const Variable& slot = slots_.emplace_back(initial(), options);
  by_owner_.try_emplace(key, variable.handle(), slot);
  return slot;
}

Value SGD::Update(const Variable& variable, const Gradient& gradient, const Value& rate) {
  return ApplyGradientDescent(variable, gradient, rate);
}

Value Momentum::Update(const Variable& variable, const Gradient& gradient, const Value& rate) {
  return ApplyMomentum(variable, Slot(variable, "velocity"), gradient, rate, options_);
}

Adagrad::Adagrad(const Operand& rate, AdagradOptions options) : Optimizer(rate), options_(options) {
  if (!(options.initial_accumulator > 0)) {
    CalledAt(rate).Fail(InvalidArgument("initial_accumulator must be positive, not ", options.initial_accumulator));
  }
}

Value Adagrad::Update(const Variable& variable, const Gradient& gradient, const Value& rate) {
  return ApplyAdagrad(variable, Slot(variable, "squares", options_.initial_accumulator), gradient, rate);
}

Value Adam::Update(const Variable& variable, const Gradient& gradient, const Value& rate) {
  const Variable mean = Slot(variable, "mean");
  const Variable mean_square = Slot(variable, "mean_square");
  return ApplyAdam(variable, mean, mean_square, gradient, rate, Counter(variable, "steps").AssignAdd(1), options_);
}

}  // namespace graphmill
