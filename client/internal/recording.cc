// Adds nodes to graphs and functions.

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "client/internal/functions.h"
#include "kernels/registry.h"

namespace graphmill::internal {
namespace {

enum class Access { kNone, kRead, kEffect };

// TensorArrays are ordered by their flows, and making a handle or a random number needs no order.
Access AccessOf(const NodeData& node) {
  const std::string& op = node.op->name;
  if (!node.functions.empty()) {
    const bool has_effects =
        std::ranges::any_of(node.functions, [](const FunctionData* f) { return !f->effects.empty(); });
    return has_effects ? Access::kEffect : Access::kRead;
  }
  if (!node.op->def->stateful || op.starts_with("TensorArray")) return Access::kNone;
  if (op == "ReadVariableOp" || op == "VariableShape" || op == "VarIsInitializedOp" || op.starts_with("ResourceGather"))
    return Access::kRead;
  const bool only_makes = node.op->attrs.Find("seed") != nullptr || node.op->attrs.Find("shared_name") != nullptr;
  return only_makes ? Access::kNone : Access::kEffect;
}

// Makes a new node of a function wait for the earlier ones on the same resources, unless both only read. Effects on no
// resource, such as printing, keep their order among themselves.
void KeepProgramOrder(FunctionData& function, NodeData& node) {
  const Access access = AccessOf(node);
  if (access == Access::kNone) return;
  std::vector<const ValueData*> resources;
  std::ranges::copy_if(node.inputs, std::back_inserter(resources),
                       [](const ValueData* input) { return input->dtype == DType::kResource; });
  if (access == Access::kEffect) {
    function.effects.push_back(&node);
    if (resources.empty() || !node.functions.empty()) resources.push_back(nullptr);
  }
  for (const ValueData* resource : resources) {
    FunctionData::Uses& uses = function.uses[resource];
    if (uses.last_effect == &node) continue;
    if (uses.last_effect != nullptr) AddControl(node, *uses.last_effect);
    if (access == Access::kRead) {
      uses.reads_since.push_back(&node);
      continue;
    }
    for (NodeData* read : std::exchange(uses.reads_since, {})) AddControl(node, *read);
    uses.last_effect = &node;
  }
}

// A gradient that only measures a value of its forward function has that done there, so that the value need not be
// kept. For a list, keeping it would mean copying it in every iteration.
bool OnlyMeasuresForwardValue(const Block& block, const BoundOp& bound) {
  if (block.function == nullptr || bound.inputs.size() != 1 ||
      bound.inputs[0].data().node->block != block.function->forward)
    return false;
  if (bound.inputs[0].data().captured != nullptr) return false;  // It is at hand anyway.
  const std::string& op = bound.op.name;
  return op == "Shape" || op == "Size" || op == "Rank" || op == "TensorListLength" || op == "TensorListElementShape";
}

void CheckBelongs(const Value& input, const Block& block, Location where) {
  if (input.is_eager()) {
    Fail(InvalidArgument("Attempting to capture an eager value in a graph. Pass its tensor() to make a constant of it"),
         where);
  }
  if (input.data().node->block->graph != block.graph)
    Fail(InvalidArgument(input, " must be from the same graph as the op that takes it"), where);
  if (block.function == nullptr && input.data().node->block != &block) {
    Fail(InvalidArgument(input, " was made inside a loop, branch or function, and can leave it only as a result"),
         where);
  }
}

}  // namespace

NodeData& AddNode(BoundOp bound, std::string_view name, std::vector<FunctionData*> functions) {
  const Context& context = CurrentContext();
  Block& block = *context.block;
  const Editing editing(*block.graph, bound.where);
  for (const Value& input : bound.inputs) CheckBelongs(input, block, bound.where);
  if (OnlyMeasuresForwardValue(block, bound)) {
    const NodeData& measured = *bound.inputs[0].data().node;
    const BuildingIn forward(*measured.block, measured.device);
    return AddNode(std::move(bound));
  }

  // NOLINTBEGIN(modernize-make-unique): a node points to itself, so it cannot be moved into place.
  auto node =
      std::unique_ptr<NodeData>(new NodeData{.block = &block, .functions = std::move(functions), .where = bound.where});
  // NOLINTEND(modernize-make-unique)
  node->inputs.reserve(bound.inputs.size());
  for (const Value& input : bound.inputs) node->inputs.push_back(&Reach(block, input.data()));
  node->op = std::make_shared<kernels::Operation>(std::move(bound.op));
  if (const Status inferred = InferOutputs(*node); !inferred.ok())
    FailIn({*node->op, bound.inputs, bound.where}, inferred);
  if (const auto rule = context.gradient_rules.find(node->op->name); rule != context.gradient_rules.end())
    node->gradient_rule = rule->second;
  node->name = NewNodeName(block, name.empty() ? node->op->name : name);
  ApplyScopes(*node);

  NodeData& added = Insert(block, std::move(node));
  if (block.function != nullptr) KeepProgramOrder(*block.function, added);
  return added;
}

ValueData& Reach(Block& block, ValueData& value) {
  if (value.node->block == &block) return value;
  CheckBelongs(Handle(value), block, value.node->where);
  FunctionData& function = *block.function;
  if (const auto found = function.reached.find(&value); found != function.reached.end()) return *found->second;
  ValueData& inside = value.node->block == function.forward ? Reach(block, function.recall(Handle(value)).data())
                                                            : Capture(function, value);
  function.reached[&value] = &inside;
  return inside;
}

}  // namespace graphmill::internal
