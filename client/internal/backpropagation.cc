#include "client/internal/backpropagation.h"

#include <atomic>

#include "client/internal/context.h"
#include "client/op.h"

namespace graphmill {
namespace {

using internal::NodeData;

Gradient Sum(const std::vector<Gradient>& parts) {
  if (parts.size() == 1) return parts[0];
  Operands values;
  if (!std::ranges::all_of(parts, &Gradient::slices)) {
    for (const Gradient& part : parts) values.emplace_back(part.ToValue());
    return Op("AddN", values);
  }
  Operands indices;
  for (const Gradient& part : parts) {
    values.emplace_back(part.slices()->values);
    const Value& own = part.slices()->indices;
    indices.emplace_back(own.dtype() == int64 ? own : Op("Cast", {own}, {{"DstT", int64}}));
  }
  values.emplace_back(0);
  indices.emplace_back(0);
  return IndexedSlices{Op("ConcatV2", values), Op("ConcatV2", indices), parts[0].slices()->dense_shape};
}

Value WeightFor(const Value& y, const Operand* given, const CalledAt& caller) {
  if (given == nullptr) {
    if (y.dtype() == DType::kVariant || ComplexTypes::kSet.contains(y.dtype())) {
      caller.Fail(InvalidArgument("The gradient of ", y.dtype(), " values needs explicit weights"));
    }
    // Where the shape is known, the gradient need not wait for y itself.
    if (!y.shape().fully_known()) return Op("OnesLike", {y});
    return Op("Fill", {y.shape(), Constant(1, y.dtype())});
  }
  Value weight = Constant(*given, y.dtype());
  if (weight.shape().CompatibleWith(y.shape())) return weight;
  caller.Fail(InvalidArgument("A weight of shape ", weight.shape(), " does not fit a value of shape ", y.shape()));
}

}  // namespace

void Backpropagation::Seed(const Value& y, const Value& dy) {
  if (!y.is_eager()) seeded_nodes_.push_back(y.data().node);
  Add(y, dy);
}

std::vector<Gradient> Backpropagation::ThroughGraph() {
  std::vector<Call> calls;
  for (NodeData* data : DataAncestors(seeded_nodes_)) {
    if (data->inputs.empty()) continue;
    const Node node = Handle(*data);
    calls.emplace_back(data->op, node.gradient_rule(), node.inputs(), node.outputs(), data);
  }
  return Through(std::move(calls));
}

std::vector<Gradient> Backpropagation::Through(std::vector<Call> calls) {
  // Integers have no gradients, unless they are asked for.
  DTypeSet asked_for;
  for (const Value& x : xs_) {
    ids_of_xs_.insert(x.id());
    depends_on_xs_.insert(x.id());
    if (IsPlain(x.dtype())) asked_for.bits |= uint32_t{1} << static_cast<int>(x.dtype());
  }
  for (Call& call : calls) {
    for (const Value& input : call.inputs()) call.wanted_.push_back(depends_on_xs_.contains(input.id()));
    if (std::find(call.wanted_.begin(), call.wanted_.end(), true) == call.wanted_.end()) continue;
    for (const Value& output : call.outputs()) {
      if (CanHaveGradient(output.data()) || asked_for.contains(output.dtype())) depends_on_xs_.insert(output.id());
    }
  }
  for (; !calls.empty(); calls.pop_back()) Differentiate(calls.back());

  std::vector<Gradient> gradients;
  gradients.reserve(xs_.size());
  for (const Value& x : xs_) gradients.push_back(Total(x));
  return gradients;
}

void Backpropagation::Differentiate(Call& call) {
  const auto has_parts = [&](const Value& output) { return parts_.contains(output.id()); };
  if (std::find(call.wanted_.begin(), call.wanted_.end(), true) == call.wanted_.end() ||
      std::ranges::none_of(call.outputs(), has_parts))
    return;
  const GradientRules::Rule* rule = GradientRules::Global().Find(call.rule_);
  if (rule == nullptr) {
    const std::string node =
        call.node_ != nullptr ? Cat(", for node ", call.node_->name, " made at ", call.node_->where) : "";
    internal::Fail(NotFound("No gradient rule is named '", call.rule_, "'", node,
                            ". Add one to GradientRules, or use StopGradient"),
                   Location());
  }

  // The backward half of a node runs where its forward half did, beside the values that it needs.
  std::optional<NameScope> scope;
  if (call.node_ != nullptr) scope.emplace(call.node_->name + "_grad");
  const internal::ExactDevice same_device(call.node_ != nullptr ? call.node_->device : "");
  for (const Value& output : call.outputs()) {
    call.gradients_.push_back(Total(output).ToValue());
    if (!ids_of_xs_.contains(output.id())) parts_.erase(output.id());
  }
  call.source_ = source_;
  std::vector<Gradient> gradients = (*rule)(call);
  if (gradients.size() > call.inputs().size()) {
    internal::Fail(Internal("The rule '", call.rule_, "' gave ", gradients.size(), " gradients for ",
                            call.inputs().size(), " inputs"),
                   Location());
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!call.wants(static_cast<int>(i)) || !gradients[i].defined()) continue;
    const Value& input = call.inputs()[i];
    if (gradients[i].slices() == nullptr && input.dtype() != DType::kResource) {
      const Value dense = gradients[i].ToValue();
      if (dense.dtype() != input.dtype() || !dense.shape().CompatibleWith(input.shape())) {
        internal::Fail(Internal("The rule '", call.rule_, "' gave a ", dense.dtype(), dense.shape(),
                                " gradient for input ", i, ", which is ", input.dtype(), input.shape()),
                       Location());
      }
      dense.SetShape(input.shape());
    }
    Add(input, std::move(gradients[i]));
  }
}

void Backpropagation::Add(const Value& value, Gradient part) { parts_[value.id()].push_back(std::move(part)); }

Gradient Backpropagation::Total(const Value& value) {
  const auto found = parts_.find(value.id());
  if (found == parts_.end()) return {};
  found->second = {Sum(found->second)};
  return found->second[0];
}

namespace internal {

bool CanHaveGradient(const ValueData& value) {
  const auto is_inexact = [](DType dtype) { return Union<FloatingTypes, ComplexTypes>::kSet.contains(dtype); };
  if (value.dtype == DType::kResource) return is_inexact(value.contents);
  if (value.dtype != DType::kVariant) return is_inexact(value.dtype);
  return value.contents == DType::kInvalid || value.contents == DType::kVariant || is_inexact(value.contents);
}

std::vector<Gradient> Differentiate(const Values& ys, const std::vector<Source>& xs, const Operands& weights,
                                    const std::vector<Call>* tape, Location where) {
  const CalledAt caller(where);
  if (!weights.empty() && weights.size() != ys.size()) {
    caller.Fail(InvalidArgument("There are ", weights.size(), " weights for ", ys.size(), " values"));
  }
  static std::atomic<int64_t> eager_serial = 0;
  const NameScope scope("gradients");
  const Block* block = CurrentContext().block.get();
  std::string source = block == nullptr ? Cat("tape_", eager_serial++)
                                        : Cat(block->function != nullptr ? block->function->name : "", scope.prefix());

  // Inside a function, an outer value is known by what the function captured for it.
  const auto local = [&](const Value& value) {
    if (value.is_eager() != IsEager())
      caller.Fail(InvalidArgument("Cannot differentiate ", value,
                                  IsEager() ? " outside its graph" : ", an eager value, in a graph"));
    if (block == nullptr || block->function == nullptr || !block->function->reached.contains(&value.data()))
      return value;
    return Handle(*block->function->reached.at(&value.data()));
  };
  Values sources;
  for (const Source& x : xs) sources.push_back(local(x.value));
  Backpropagation pass(std::move(sources), std::move(source));
  for (size_t i = 0; i < ys.size(); ++i) {
    const Value y = local(ys[i]);
    const ExactDevice same_device(y.is_eager() ? "" : y.node().device());
    pass.Seed(y, WeightFor(y, weights.empty() ? nullptr : &weights[i], caller));
  }
  return tape != nullptr ? pass.Through(*tape) : pass.ThroughGraph();
}

Values Densely(const std::vector<Gradient>& gradients, Location where) {
  Values dense;
  dense.reserve(gradients.size());
  for (const Gradient& gradient : gradients) dense.push_back(gradient.ToValue(where));
  return dense;
}

}  // namespace internal
}  // namespace graphmill
