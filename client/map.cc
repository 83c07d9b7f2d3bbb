#include "client/map.h"

#include "client/internal/bodies.h"
#include "client/internal/context.h"
#include "client/internal/functions.h"
#include "client/op.h"
#include "client/tensor_list.h"

namespace graphmill::internal {
namespace {

// What a sweep is given, once that has been checked.
struct Plan {
  Values xs;
  Values initial;
  int64_t length;  // May be unknown in a graph.
  const Body& step;
  const CalledAt& caller;
};

int64_t CommonLength(const Values& xs, const CalledAt& caller) {
  if (xs.empty()) caller.Fail(InvalidArgument("There must be at least one value to take rows from"));
  int64_t length = Shape::kUnknown;
  for (const Value& x : xs) {
    if (x.shape() == Shape()) caller.Fail(InvalidArgument("Cannot take rows from a scalar"));
    if (length != Shape::kUnknown && x.dim(0) != Shape::kUnknown && x.dim(0) != length)
      caller.Fail(InvalidArgument("The values must be equally long, but have ", length, " and ", x.dim(0), " rows"));
    length = std::max(length, x.dim(0));
  }
  return length;
}

// `arguments` are the state and then the row.
Values TakeStep(const Plan& plan, const Values& arguments) {
  const Operands results = CallBack(plan.step, arguments);
  if (plan.initial.empty()) return AsValues(results);
  Values state = AsValuesLike(results, plan.initial, "the state has", plan.caller);
  for (size_t i = 0; i < state.size(); ++i) state[i] = KeepingShape(state[i], plan.initial[i].shape(), i, plan.caller);
  return state;
}

Values SweepNothingEagerly(const Plan& plan) {
  Values results = plan.initial;
  if (results.empty()) {
    for (const Value& x : plan.xs) results.push_back(Constant(Tensor::Zeros(x.dtype(), x.shape().From(1))));
    results = TakeStep(plan, results);
  }
  for (Value& result : results) result = Constant(Tensor(result.dtype(), result.shape().Inserting(0, 0)));
  return results;
}

// Eager mode copies a list to change it, so this does without lists.
Values SweepEagerly(const Plan& plan) {
  std::vector<Values> rows;
  for (const Value& x : plan.xs) rows.push_back(Ops("Unpack", {x}, {{"num", plan.length}}));
  std::vector<Operands> columns;
  Values last = plan.initial;
  for (int64_t i = 0; i < plan.length; ++i) {
    Values arguments = plan.initial.empty() ? Values() : last;
    for (const Values& of_one_x : rows) arguments.push_back(of_one_x[i]);
    last = TakeStep(plan, arguments);
    if (i == 0) columns.resize(last.size());
    if (last.size() != columns.size())
      plan.caller.Fail(InvalidArgument("Row ", i, " gives ", last.size(), " values, but row 0 ", columns.size()));
    for (size_t k = 0; k < last.size(); ++k) columns[k].emplace_back(last[k]);
  }
  Values stacked;
  for (const Operands& column : columns) stacked.push_back(Op("Pack", column));
  return stacked;
}

// Stacks a list of values like `element`. If it is empty, no element tells the sizes that the graph leaves open.
Value StackResults(const Value& list, const Value& element, const Value& count, int64_t length) {
  const Shape& shape = element.shape();
  const Shape whole = shape.Inserting(0, length);
  if (shape.fully_known() || length > 0) return TensorList(list, element.dtype(), shape).Stack().SetShape(whole);
  Ints least;
  for (const int64_t size : shape.dims()) least.push_back(std::max<int64_t>(size, 0));
  const Value sizes = Cond(
      Op("Equal", {count, 0}), [&] { return Constant(Shape(least)); }, [] { return Constant(-1); });
  return Op("TensorListStack", {list, sizes}, {{"element_dtype", element.dtype()}}).SetShape(whole);
}

// A loop that pops each row from a list and pushes each result onto one. It is not a While(), because what the results
// are, and so which variables the loop has, is known only once the body has been recorded.
Values SweepInGraph(const Plan& plan) {
  std::vector<TensorList> inputs;
  Value count;
  for (const Value& x : plan.xs) {
    const Value size = inputs.emplace_back(TensorList::FromRows(Op("ReverseV2", {x, {0}}))).Size();
    count = count.defined() ? Op("Maximum", {count, size}) : size;  // So that a shorter input fails.
  }

  GraphData& graph = *CurrentContext().block->graph;
  FunctionData& condition = NewFunction(graph, "map_cond");
  FunctionData& body = NewFunction(graph, "map_body");
  {
    const BuildingIn inside(condition);
    AddResult(condition, Op("Greater", {AddArgument(condition, count.data(), {}), 0}));
  }
  Values variables;
  const auto carry = [&](const Value& initial) {
    return AddArgument(body, variables.emplace_back(initial).data(), initial.shape());
  };
  Values results;
  {
    const BuildingIn inside(body);
    AddResult(body, Op("Sub", {carry(count), 1}));
    Values row;
    for (const TensorList& input : inputs) {
      const auto [rest, last] = TensorList(carry(input.handle()), input.dtype(), input.element_shape()).PopBack();
      AddResult(body, rest.handle());
      row.push_back(last);
    }
    Values arguments;
    std::ranges::transform(plan.initial, std::back_inserter(arguments), carry);
    arguments.insert(arguments.end(), row.begin(), row.end());
    results = TakeStep(plan, arguments);
    for (size_t i = 0; i < plan.initial.size(); ++i) AddResult(body, results[i]);
  }
  const size_t first_list = variables.size();
  for (const Value& result : results) {
    const TensorList empty(result.dtype(), result.shape());
    const BuildingIn inside(body);
    AddResult(body, Op("TensorListPushBack", {carry(empty.handle()), result}));
  }

  const NodeData& loop = AddLoop(condition, body, variables, LoopOptions().parallel_iterations);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = StackResults(Handle(*loop.outputs[first_list + i]), results[i], count, plan.length);
  return results;
}

}  // namespace

Values Sweep(const Operands& xs, const Operands& initial, const Body& step, Location where) {
  const CalledAt caller(where);
  const Values inputs = AsValues(xs);
  const Plan plan{inputs, AsValues(initial), CommonLength(inputs, caller), step, caller};
  if (!IsEager()) return SweepInGraph(plan);
  return plan.length == 0 ? SweepNothingEagerly(plan) : SweepEagerly(plan);
}

}  // namespace graphmill::internal
