#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "client/ops/state.h"

namespace graphmill {

// Trains variables by their gradients.
//
//   Adam adam(0.001);
//   Value step = adam.Minimize(loss, {w, b});    // In a graph: run `step`, after graph.initializer().
//   adam.Minimize([&] { return Loss(w, b); }, {w, b});  // In either mode.
//
// What an optimizer remembers of a variable it keeps in further variables, its slots, which are made on first use and
// live on the same device. So in a graph, ask for initializer() afterwards. Workers that share variables, and build
// their optimizers alike, share the slots too. Not thread-safe, though the steps that it builds are.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // One step down the gradient of `loss`. Gives that it has run. Only in a graph.
  Value Minimize(const Value& loss, const std::vector<Variable>& variables, Location where = Location());
  // The same in either mode, for a loss that is computed once, here.
  Value Minimize(const std::function<Value()>& loss, const std::vector<Variable>& variables,
                 Location where = Location());

  // One step with a gradient for each variable. No variable changes before all the gradients are known. One whose
  // gradient is undefined is left alone, but it is an error if all are. Rows that a sparse gradient repeats add up.
  Value Apply(const std::vector<Gradient>& gradients, const std::vector<Variable>& variables,
              Location where = Location());
  Value Apply(const Values& gradients, const std::vector<Variable>& variables, Location where = Location()) {
    return Apply(std::vector<Gradient>(gradients.begin(), gradients.end()), variables, where);
  }

  // For steps that are taken or built from now on. In a graph, a rate may be any scalar value, such as a placeholder.
  void set_rate(Operand rate) { rate_ = std::move(rate); }

  // In the order of their making. They are not trainable.
  const std::vector<Variable>& slots() const { return slots_; }

 protected:
  explicit Optimizer(Operand rate) : rate_(std::move(rate)) {}

  // The slot of that name, which is `variable`'s own name and "/name". At first it is filled with `initial`.
  Variable Slot(const Variable& variable, const std::string& name, double initial = 0);
  // Likewise, but an int64 scalar that starts at 0.
  Variable Counter(const Variable& variable, const std::string& name);

 private:
  // Changes one variable. `rate` has its dtype.
  virtual Value Update(const Variable& variable, const Gradient& gradient, const Value& rate) = 0;

  Variable FindOrMake(const Variable& variable, const std::string& name, const std::function<Value()>& initial);

  Operand rate_;
  std::vector<Variable> slots_;
  // A handle is kept so that no later variable gets its id.
  std::map<std::pair<const void*, std::string>, std::pair<Value, Variable>> by_owner_;
};

// Plain gradient descent. Like Momentum and Adagrad, it touches only the rows that a sparse gradient has.
class SGD final : public Optimizer {
 public:
  explicit SGD(Operand rate) : Optimizer(std::move(rate)) {}

 private:
  Value Update(const Variable& variable, const Gradient& gradient, const Value& rate) override;
};

class Momentum final : public Optimizer {
 public:
  explicit Momentum(Operand rate, MomentumOptions options = {})
      : Optimizer(std::move(rate)), options_(std::move(options)) {}

 private:
  Value Update(const Variable& variable, const Gradient& gradient, const Value& rate) override;

  MomentumOptions options_;
};

struct AdagradOptions {
  double initial_accumulator = 0.1;  // Must be positive.
};

class Adagrad final : public Optimizer {
 public:
  explicit Adagrad(const Operand& rate, AdagradOptions options = {});

 private:
  Value Update(const Variable& variable, const Gradient& gradient, const Value& rate) override;

  AdagradOptions options_;
};

// A sparse gradient stays sparse until it reaches the variable's device. There every row moves, as in TensorFlow, since
// the means of the other rows go on decaying.
class Adam final : public Optimizer {
 public:
  explicit Adam(Operand rate = 0.001, AdamOptions options = {})
      : Optimizer(std::move(rate)), options_(std::move(options)) {}

 private:
  Value Update(const Variable& variable, const Gradient& gradient, const Value& rate) override;

  AdamOptions options_;
};

}  // namespace graphmill
