#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/variable.h"

namespace graphmill {

namespace kernels {
struct Operation;
}  // namespace kernels

// A tensor that is zero but for some rows: row indices[i] has values[i] added to it.
struct IndexedSlices {
  // The whole tensor. Throws without a `dense_shape`.
  Value ToValue(Location where = Location()) const;

  Value values;
  Value indices;
  Value dense_shape;  // May be undefined.
};

IndexedSlices operator-(const IndexedSlices& slices);
IndexedSlices ScalarMul(const Operand& scalar, const IndexedSlices& slices);

// The gradient with respect to one value: dense, sparse, or none at all.
class Gradient {
 public:
  Gradient() = default;
  Gradient(Value dense) : dense_(std::move(dense)) {}             // NOLINT(*-explicit-constructor)
  Gradient(IndexedSlices slices) : slices_(std::move(slices)) {}  // NOLINT(*-explicit-constructor)

  bool defined() const { return dense_.defined() || slices_.has_value(); }
  // Null unless it is sparse.
  const IndexedSlices* slices() const { return slices_ ? &*slices_ : nullptr; }
  // Undefined if there is none.
  Value ToValue(Location where = Location()) const { return slices_ ? slices_->ToValue(where) : dense_; }

 private:
  Value dense_;
  std::optional<IndexedSlices> slices_;
};

// What a gradient is taken with respect to: a value or a variable.
struct Source {
  Source(Value value) : value(std::move(value)) {}                // NOLINT(*-explicit-constructor)
  Source(const Variable& variable) : value(variable.handle()) {}  // NOLINT(*-explicit-constructor)

  Value value;
};

// Adds the nodes for d(sum of ys)/dx, for each x, on the devices of the nodes that they differentiate. `weights` are
// what each y is multiplied by, and default to ones. The gradient of an x on which the ys do not depend is undefined.
// Gradients are made of ordinary ops, and so can be differentiated again. Throws NOT_FOUND, naming the op, if the way
// leads through one that has no rule.
Values Gradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights = {},
                 Location where = Location());
inline Values Gradients(const Value& y, const std::vector<Source>& xs, const Operands& weights = {},
                        Location where = Location()) {
  return Gradients(Values{y}, xs, weights, where);
}

// The same, but leaving sparse what is sparse.
std::vector<Gradient> SparseGradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights = {},
                                      Location where = Location());

// Records its thread's eager ops, for as long as it lives, so as to differentiate them. It follows every variable and
// whatever it is told to watch. An outer tape records an inner one's gradients. While a graph is being built it needs
// to record nothing and gives Gradients(), so the same code serves both modes.
class GradientTape {
 public:
  GradientTape();
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;
  ~GradientTape();

  void Watch(const Value& value);

  // These may be called any number of times.
  Values Gradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights = {},
                   Location where = Location());
  Values Gradients(const Value& y, const std::vector<Source>& xs, const Operands& weights = {},
                   Location where = Location()) {
    return Gradients(Values{y}, xs, weights, where);
  }
  std::vector<Gradient> SparseGradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights = {},
                                        Location where = Location());

  struct Record;

 private:
  std::unique_ptr<Record> record_;
};

// One run of an op, or one node, as its gradient rule sees it.
class Call {
 public:
  const std::string& op() const;
  const Attrs& attrs() const;
  template <class T>
  const T& attr(std::string_view name) const {
    return attrs().Get<T>(name);
  }

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  const Value& input(int index) const { return inputs_.at(index); }
  const Value& output(int index = 0) const { return outputs_.at(index); }

  // Whether anybody needs the gradient of that input.
  bool wants(int input) const { return wanted_.at(input); }

  // The gradient of an output, which is zeros if none has come.
  bool has_gradient(int output) const { return gradients_.at(output).defined(); }
  Value gradient(int output = 0) const;

  // Differs for each differentiation, so that each has gradient TensorArrays of its own.
  const std::string& source() const { return source_; }

  // For the library itself. The node is null for an eager op.
  Call(std::shared_ptr<const kernels::Operation> op, std::string rule, Values inputs, Values outputs,
       internal::NodeData* node)
      : op_(std::move(op)),
        rule_(std::move(rule)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        node_(node) {}
  internal::NodeData* node() const { return node_; }

 private:
  friend class Backpropagation;

  std::shared_ptr<const kernels::Operation> op_;
  std::string rule_;
  Values inputs_;
  Values outputs_;
  internal::NodeData* node_;
  std::vector<bool> wanted_;
  Values gradients_;
  std::string source_;
};

// The one table of gradient rules, for graphs and tapes. A rule is made of ordinary ops. For complex numbers it gives
// the conjugate gradient, as TensorFlow's do.
class GradientRules {
 public:
  // The gradient of one input, given `dy` for the first output.
  using InputRule = std::function<Gradient(const Call& f, const Value& dy)>;
  // The gradients of all inputs. Those at the end that have none may be left out.
  using Rule = std::function<std::vector<Gradient>(const Call& f)>;

  // A program may add its own rules, before any other thread takes a gradient. `name` is an op's, or one for a
  // GradientOverride to use. A later rule replaces an earlier one.
  static GradientRules& Global();

  // One function for each input in turn, called only if that input's gradient is wanted. Null, or leaving the last
  // ones out, says that an input has none; so with no function at all, the op stops gradients.
  template <class... InputRules>
  void Add(const std::string& name, InputRules... rules) {
    AddJoint(name, Separately({InputRule(std::move(rules))...}));
  }
  void AddJoint(const std::string& name, Rule rule) { rules_[name] = std::move(rule); }

  // Null if there is none.
  const Rule* Find(std::string_view name) const;
  const auto& by_name() const { return rules_; }

 private:
  static Rule Separately(std::vector<InputRule> rules);

  std::map<std::string, Rule, std::less<>> rules_;
};

// Zeros of the shape that a gradient of `value` has, be it a tensor, a list or a variable's handle.
Value ZeroGradient(const Value& value);

}  // namespace graphmill
