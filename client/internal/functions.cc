#include "client/internal/functions.h"

#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "client/op.h"
#include "compiler/node_reader.h"
#include "kernels/registry.h"

namespace graphmill::internal {
namespace {

ValueData& NewPlaceholder(FunctionData& function, const ValueData& like, const Shape& shape) {
  const BuildingIn inside(function);
  ValueData& value =
      *AddNode(Bind("Placeholder", {}, {{"dtype", like.dtype}, {"shape", shape}}, Location()), "argument").outputs[0];
  value.contents = like.contents;
  return value;
}

// Gives all the functions of one node the same further arguments, and returns the outer values to pass for them.
Values ShareCaptures(const std::vector<FunctionData*>& functions) {
  Values outer;
  absl::flat_hash_set<const ValueData*> seen;
  for (const FunctionData* function : functions) {
    for (const ValueData* capture : function->captures) {
      if (seen.insert(capture->captured).second) outer.push_back(Handle(*capture->captured));
    }
  }
  for (FunctionData* function : functions) {
    if (!function->callers.empty()) continue;
    for (const Value& value : outer) function->arguments.push_back(&Reach(*function, value.data()));
  }
  return outer;
}

std::vector<DType> ResultTypes(const FunctionData& function) {
  std::vector<DType> types;
  for (const ValueData* result : function.results) types.push_back(result->dtype);
  return types;
}

bool IsStateful(const FunctionData* function) {
  return std::ranges::any_of(function->nodes, [](const auto& node) { return node->op->def->stateful; });
}

NodeData& AddCaller(std::string_view name, std::string_view stateless_op, std::string_view stateful_op, Values inputs,
                    const Values& captured, Attrs attrs, const std::vector<FunctionData*>& functions) {
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  Values awaited;
  for (const FunctionData* function : functions) {
    for (NodeData* node : function->awaited) awaited.push_back(Handle(node->done));
  }
  const ControlDependencies after(awaited);
  // The functions list their effects, so nothing else in them need run for its own sake.
  attrs.Set(compiler::kLazyEffectsAttr, true);
  const std::string_view op = std::ranges::any_of(functions, IsStateful) ? stateful_op : stateless_op;
  NodeData& node =
      AddNode(Bind(op, Operands(inputs.begin(), inputs.end()), std::move(attrs), Location()), name, functions);
  DescribeOutputs(node);
  return node;
}

// The most that is true of both.
Shape CommonShape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  Shape common = a;
  for (int axis = 0; axis < a.rank(); ++axis) common[axis] = a[axis] == b[axis] ? a[axis] : Shape::kUnknown;
  return common;
}

}  // namespace

FunctionData& NewFunction(GraphData& graph, std::string_view name) {
  const Editing editing(graph);
  FunctionData& function = graph.functions.emplace_back();
  function.graph = &graph;
  function.function = &function;
  // TensorFlow takes only letters, digits and underscores here.
  function.name = Cat("f", graph.functions.size(), "_", name);
  std::ranges::replace_if(
      function.name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return function;
}

Value AddArgument(FunctionData& function, const ValueData& like, const Shape& shape) {
  return Handle(*function.arguments.emplace_back(&NewPlaceholder(function, like, shape)));
}

void AddResult(FunctionData& function, const Value& result) {
  if (result.is_eager() || result.dtype() == DType::kInvalid) {
    Fail(InvalidArgument("A result in a graph must be a tensor of that graph, but is ", result), Location());
  }
  const Editing editing(*function.graph);
  function.results.push_back(&Reach(function, result.data()));
}

ValueData& Capture(FunctionData& function, ValueData& outer) {
  ValueData& inner = NewPlaceholder(function, outer, outer.shape);
  inner.captured = &outer;
  inner.tensor = outer.tensor;
  return *function.captures.emplace_back(&inner);
}

NodeData& AddLoop(FunctionData& condition, FunctionData& body, const Values& initial, int parallel_iterations) {
  const Editing editing(*body.graph);
  while (condition.arguments.size() < body.arguments.size()) {
    const ValueData& unused = *body.arguments[condition.arguments.size()];
    AddArgument(condition, unused, unused.shape);
  }
  const Values captured = ShareCaptures({&condition, &body});
  body.results.insert(body.results.end(), body.arguments.end() - std::ssize(captured), body.arguments.end());
  Attrs attrs = {{"cond", FunctionName{condition.name}},
                 {"body", FunctionName{body.name}},
                 {"parallel_iterations", int64_t{parallel_iterations}}};
  return AddCaller("while", "StatelessWhile", "While", initial, captured, std::move(attrs), {&condition, &body});
}

NodeData& AddBranching(const Value& selector, bool is_predicate, const std::vector<FunctionData*>& branches) {
  const Editing editing(*branches[0]->graph);
  std::vector<FunctionName> names;
  names.reserve(branches.size());
  for (const FunctionData* branch : branches) names.push_back({branch->name});
  Attrs attrs = is_predicate ? Attrs{{"then_branch", names[0]}, {"else_branch", names[1]}} : Attrs{{"branches", names}};
  attrs.Set("Tout", ResultTypes(*branches[0]));
  const Values captured = ShareCaptures(branches);
  return is_predicate ? AddCaller("cond", "StatelessIf", "If", {selector}, captured, std::move(attrs), branches)
                      : AddCaller("case", "StatelessCase", "Case", {selector}, captured, std::move(attrs), branches);
}

NodeData& AddCall(FunctionData& function, const Values& arguments) {
  const Editing editing(*function.graph);
  const std::string_view own_name = std::string_view(function.name).substr(function.name.find('_') + 1);
  return AddCaller(own_name, "PartitionedCall", "StatefulPartitionedCall", arguments, ShareCaptures({&function}),
                   {{"f", FunctionName{function.name}}, {"Tout", ResultTypes(function)}}, {&function});
}

void DescribeOutputs(NodeData& caller) {
  const bool is_loop = caller.op->name.ends_with("While");
  for (const auto& output : caller.outputs) {
    const ValueData& first =
        is_loop ? *caller.functions[1]->arguments[output->port] : *caller.functions[0]->results[output->port];
    output->shape = first.shape;
    output->contents = first.contents;
    if (is_loop) continue;
    for (const FunctionData* branch : caller.functions)
      output->shape = CommonShape(output->shape, branch->results[output->port]->shape);
  }
}

}  // namespace graphmill::internal
