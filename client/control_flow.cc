#include "client/control_flow.h"

#include <map>
#include <mutex>

#include <absl/cleanup/cleanup.h>

#include "client/internal/bodies.h"
#include "client/internal/context.h"
#include "client/internal/functions.h"
#include "client/op.h"

namespace graphmill::internal {
namespace {

GraphData& CurrentGraph() { return *CurrentContext().block->graph; }

Value Condition(const Operands& results, const CalledAt& caller) {
  if (results.size() != 1) caller.Fail(InvalidArgument("A condition must be one value, not ", results.size()));
  Value truth = results[0].As();
  if (truth.dtype() == bool_ && truth.shape().CompatibleWith({})) return truth;
  caller.Fail(InvalidArgument("A condition must be a scalar bool, but is ", truth.dtype(), truth.shape()));
}

// The outputs of a branching or a call. A handle that is only passed through is better known as itself: a loop around
// it then need not keep it for each iteration of its gradient.
Values ResultsOf(const Node& node) {
  const std::vector<FunctionData*>& functions = node.data().functions;
  const Values inputs = node.inputs();
  const size_t first_argument = inputs.size() - functions[0]->arguments.size();
  Values results = node.outputs();
  for (size_t port = 0; port < results.size(); ++port) {
    if (results[port].dtype() != DType::kResource) continue;
    for (size_t i = first_argument; i < inputs.size(); ++i) {
      const auto passes = [&](const FunctionData* f) { return f->results[port] == f->arguments[i - first_argument]; };
      if (std::ranges::all_of(functions, passes)) results[port] = inputs[i];
    }
  }
  return results;
}

}  // namespace

Operands CallBack(const Body& body, const Values& arguments) {
  const CallingBack user_code;
  return body(arguments);
}

Values AsValues(const Operands& operands) {
  Values values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) values.push_back(operand.As());
  return values;
}

Values AsValuesLike(const Operands& results, const Values& like, std::string_view what, const CalledAt& caller) {
  if (results.size() != like.size())
    caller.Fail(InvalidArgument("A body gives ", results.size(), " values, but ", what, " ", like.size()));
  Values values;
  for (size_t i = 0; i < like.size(); ++i) {
    const DType dtype = values.emplace_back(results[i].As(like[i].dtype())).dtype();
    if (dtype != like[i].dtype())
      caller.Fail(InvalidArgument("A body gives ", dtype, " as value ", i, ", but ", what, " ", like[i].dtype()));
  }
  return values;
}

Value KeepingShape(const Value& next, const Shape& shape, size_t index, const CalledAt& caller) {
  const StatusOr<Shape> merged = Merge(next.shape(), shape);
  if (!merged.ok()) {
    caller.Fail(InvalidArgument("Loop variable ", index, " enters with shape ", shape, ", but has shape ", next.shape(),
                                " after one iteration. To let it vary, give LoopOptions::shapes a less specific one"));
  }
  return *merged == next.shape() ? next : Op("EnsureShape", {next}, {{"shape", shape}});
}

Values While(const Operands& initial, const Body& condition, const Body& body, const LoopOptions& options,
             Location where) {
  const CalledAt caller(where);
  Values state = AsValues(initial);
  if (state.empty()) caller.Fail(InvalidArgument("A loop needs at least one value"));
  if (IsEager()) {
    while (Condition(CallBack(condition, state), caller))
      state = AsValuesLike(CallBack(body, state), state, "the loop has", caller);
    return state;
  }

  FunctionData& test = NewFunction(CurrentGraph(), "while_cond");
  FunctionData& step = NewFunction(CurrentGraph(), "while_body");
  Values tested;
  Values stepped;
  for (size_t i = 0; i < state.size(); ++i) {
    const Shape shape = (i < options.shapes.size() ? options.shapes[i] : std::nullopt).value_or(state[i].shape());
    state[i] = KeepingShape(state[i], shape, i, caller);
    tested.push_back(AddArgument(test, state[i].data(), shape));
    stepped.push_back(AddArgument(step, state[i].data(), shape));
  }
  {
    const BuildingIn inside(test);
    AddResult(test, Condition(CallBack(condition, tested), caller));
  }
  {
    const BuildingIn inside(step);
    const Values next = AsValuesLike(CallBack(body, stepped), state, "the loop has", caller);
    for (size_t i = 0; i < next.size(); ++i) AddResult(step, KeepingShape(next[i], stepped[i].shape(), i, caller));
  }
  const NodeData& loop = AddLoop(test, step, state, options.parallel_iterations);
  for (size_t i = 0; i < state.size(); ++i) {
    // A handle that went round unchanged is better known as itself.
    if (state[i].dtype() != DType::kResource || !IsInvariant(step, i)) state[i] = Handle(*loop.outputs[i]);
  }
  return state;
}

Values Branch(const Operand& selector, bool is_predicate, const std::vector<Body>& branches, Value& done) {
  const CalledAt caller(selector);
  const Value choice = is_predicate ? Condition({selector}, caller) : Constant(selector, int32);
  if (!choice.shape().CompatibleWith({})) caller.Fail(WithRank(choice.shape(), 0, "The index of a branch").status());
  if (IsEager()) {
    const size_t chosen =
        is_predicate ? (choice ? 0 : 1) : std::min<size_t>(choice.item<int32_t>(), branches.size() - 1);
    return AsValues(CallBack(branches[chosen], {}));
  }

  std::vector<FunctionData*> functions;
  Values first;
  for (const Body& branch : branches) {
    FunctionData& function = *functions.emplace_back(&NewFunction(CurrentGraph(), "branch"));
    const BuildingIn inside(function);
    const Operands results = CallBack(branch, {});
    if (functions.size() == 1) first = AsValues(results);
    for (const Value& result :
         functions.size() == 1 ? first : AsValuesLike(results, first, "the first branch gives", caller)) {
      AddResult(function, result);
    }
  }
  const Node node = Handle(AddBranching(choice, is_predicate, functions));
  done = node;
  return ResultsOf(node);
}

struct Recordings::Table {
  std::string name;
  std::recursive_mutex mutex;
  bool is_recording = false;
};

Recordings::Recordings(std::string name) : table_(std::make_shared<Table>()) { table_->name = std::move(name); }

Values Recordings::Call(const Operands& arguments, std::string signature, const Body& body, std::any& like, Value& done,
                        Location where) const {
  const CalledAt caller(where);
  const Values inputs = AsValues(arguments);
  if (IsEager()) return AsValues(CallBack(body, inputs));

  for (const Value& input : inputs) signature += Cat(input.dtype(), input.shape(), input.data().contents, ";");
  const std::lock_guard lock(table_->mutex);
  if (table_->is_recording)
    caller.Fail(InvalidArgument("Function '", table_->name, "' calls itself, which a graph cannot record"));
  std::unique_lock graph_lock(CurrentGraph().mutex);
  Recording& recording = CurrentGraph().recordings[{table_, signature}];
  graph_lock.unlock();
  if (recording.function == nullptr) {
    FunctionData& function = NewFunction(CurrentGraph(), table_->name);
    table_->is_recording = true;
    const absl::Cleanup recorded = [&] { table_->is_recording = false; };
    const BuildingIn inside(function);
    Values parameters;
    for (const Value& input : inputs) parameters.push_back(AddArgument(function, input.data(), input.shape()));
    for (const Value& result : AsValues(CallBack(body, parameters))) AddResult(function, result);
    recording = {&function, like, function.results.size()};
  }
  like = recording.like;
  const Node node = Handle(AddCall(*recording.function, inputs));
  done = node;
  Values results = ResultsOf(node);
  results.resize(recording.results);  // Gradients add further ones.
  return results;
}

}  // namespace graphmill::internal
