#include "kernels/math/expression.h"

#include "kernels/gpu/primitives.h"
#include "kernels/math/tiles.h"

namespace graphmill::kernels {

struct Expression::Node {
  // From now on the node is just its value.
  void Settle(Tensor computed) {
    value = std::move(computed);
    operands.clear();
    steps = 0;
    leaves = 1;
  }

  Tensor value;  // Undefined until it is computed.
  Formula formula{};
  DType dtype;
  Shape shape;
  absl::InlinedVector<std::shared_ptr<Node>, 3> operands;
  // What computing it takes. Whatever it uses twice counts twice.
  int steps = 0;
  int leaves = 1;
};

// An expression laid out as a recipe.
class Expression::Plan {
 public:
  explicit Plan(const Node& root) { Add(root); }

  // The first GPU that holds an operand.
  Device* device() const {
    const auto on_device = std::ranges::find_if(operands_, &Tensor::device);
    return on_device != operands_.end() ? on_device->device() : nullptr;
  }

  // An operand that could hold the result, and that only the plan holds. Undefined if there is none.
  Tensor Reusable(DType dtype, const Shape& shape, Device* device) const {
    for (const Tensor& operand : operands_) {
      if (operand.unique() && operand.dtype() == dtype && operand.shape() == shape && operand.device() == device)
        return operand;
    }
    return {};
  }

  void Run(Tensor& result) {
    if (result.size() == 0) return;
    if (result.device() != nullptr) return on_gpu::Follow(recipe_, operands_, result);
    for (Tensor& operand : operands_) operand = std::move(operand).On(nullptr);
    FollowInTiles(recipe_, operands_, nanos_, result);
  }

 private:
  // Gives the node's number as an input. The depth of the recursion is at most Recipe::kMostSteps.
  uint8_t Add(const Node& node) {
    if (node.value.defined()) return AddOperand(node.value);
    const auto known = std::ranges::find(steps_, &node);
    if (known != steps_.end()) return Recipe::kMostOperands + (known - steps_.begin());
    Recipe::Step step{node.formula.kind, node.formula.index};
    for (int i = 0; i < node.operands.size(); ++i) step.inputs[i] = Add(*node.operands[i]);
    for (int i = 0; i < node.operands.size(); ++i) {
      const int source = step.inputs[i] - Recipe::kMostOperands;
      if (source >= 0 && source != recipe_.size - 1) recipe_.steps[source].kept = true;
    }
    steps_.push_back(&node);
    nanos_ += node.formula.nanos;
    recipe_.steps[recipe_.size] = step;
    return Recipe::kMostOperands + recipe_.size++;
  }

  uint8_t AddOperand(const Tensor& value) {
    const auto same = [&](const Tensor& t) {
      return t.raw() == value.raw() && t.dtype() == value.dtype() && t.shape() == value.shape();
    };
    const auto index = std::ranges::find_if(operands_, same) - operands_.begin();
    if (index == operands_.size()) operands_.push_back(value);
    return index;
  }

  Recipe recipe_;
  absl::InlinedVector<Tensor, Recipe::kMostOperands> operands_;
  absl::InlinedVector<const Node*, Recipe::kMostSteps> steps_;
  double nanos_ = 0;
};

Expression::Expression(Tensor tensor)
    : node_(std::make_shared<Node>(Node{.dtype = tensor.dtype(), .shape = tensor.shape()})) {
  node_->value = std::move(tensor);
}

Expression::Expression(const Formula& formula, DType dtype, std::span<Expression> operands)
    : node_(std::make_shared<Node>(Node{.formula = formula, .dtype = dtype, .shape = operands[0].shape()})) {
  Node& node = *node_;
  int steps = 1;
  int leaves = 0;
  for (const Expression& operand : operands) {
    if (operand.shape() != node.shape) node.shape = *Broadcast(node.shape, operand.shape());
    steps += operand.node_->steps;
    leaves += operand.node_->leaves;
  }
  const bool too_long = steps > Recipe::kMostSteps || leaves > Recipe::kMostOperands;
  node.steps = 1;
  node.leaves = 0;
  for (Expression& operand : operands) {
    Node& part = *node.operands.emplace_back(std::move(operand.node_));
    // What is smaller than the result is computed once, rather than for each element that it is broadcast to.
    if (!part.value.defined() && (too_long || part.shape.num_elements() < node.shape.num_elements())) {
      operand.node_ = std::make_shared<Node>(std::exchange(part, {.dtype = part.dtype, .shape = part.shape}));
      part.Settle(std::move(operand).Compute());
    }
    node.steps += part.steps;
    node.leaves += part.leaves;
  }
}

DType Expression::dtype() const { return node_->dtype; }
const Shape& Expression::shape() const { return node_->shape; }

Tensor Expression::Compute(Device* device) && {
  if (node_->value.defined()) return std::exchange(node_, nullptr)->value;
  Plan plan(*node_);
  if (device == nullptr) device = plan.device();
  const DType dtype = node_->dtype;
  const Shape shape = node_->shape;
  node_ = nullptr;
  Tensor result = plan.Reusable(dtype, shape, device);
  if (!result.defined()) result = Tensor(dtype, shape, device);
  plan.Run(result);
  return result;
}

void Expression::ComputeInto(Tensor& result) const {
  assert(!node_->value.defined() && result.size() == shape().num_elements());
  Plan(*node_).Run(result);
}

}  // namespace graphmill::kernels
