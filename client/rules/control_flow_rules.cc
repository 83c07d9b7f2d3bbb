// The gradients of calls, branches and loops. Each is a node of the same kind, whose functions are the gradients of the
// forward ones. When those need a value that the forward function computed, the forward node gains an output for it.

#include "client/internal/backpropagation.h"
#include "client/internal/context.h"
#include "client/internal/dispatch.h"
#include "client/internal/functions.h"
#include "client/op.h"
#include "client/rules/families.h"

namespace graphmill {
namespace {

using internal::BuildingIn;
using internal::FunctionData;
using internal::NodeData;
using internal::ValueData;

std::vector<DType> With(std::vector<DType> types, DType last) {
  types.push_back(last);
  return types;
}

// Adds an output like `value` to a node, whose attribute `types` lists its outputs.
ValueData& AddOutputLike(NodeData& node, const char* types, const ValueData& value) {
  SetAttrs(node, {{types, With(node.op->attr<std::vector<DType>>(types), value.dtype)}});
  if (node.op->attrs.Find("output_shapes") != nullptr) SetAttrs(node, {{"output_shapes", std::vector<Shape>()}});
  ValueData& output = node.AddOutput({value.dtype}, value.shape);
  output.contents = value.contents;
  return output;
}

Value EmptyList(DType dtype) { return Op("EmptyTensorList", {-1, -1}, {{"element_dtype", dtype}}); }

// Starts the gradient of `forward`. `recall` gives a value that it computed, unless that is a constant.
FunctionData& NewGradientFunction(FunctionData& forward, std::function<Value(ValueData&)> recall) {
  FunctionData& backward = NewFunction(*forward.graph, forward.name.substr(forward.name.find('_') + 1) + "_grad");
  backward.forward = &forward;
  backward.recall = [&backward, recall = std::move(recall)](const Value& value) {
    if (value.data().captured != nullptr || !value.data().tensor.defined()) return recall(value.data());
    const BuildingIn inside(backward);
    return Constant(*KnownValue(value));
  };
  return backward;
}

// Calls and branches.

// The output of `caller` that is `value` whenever `function` is the one that ran.
Value Expose(NodeData& caller, FunctionData& function, ValueData& value) {
  const size_t port = std::ranges::find(function.results, &value) - function.results.begin();
  if (port == function.results.size()) {
    for (FunctionData* branch : caller.functions) {
      const BuildingIn inside(*branch);
      AddResult(*branch, branch == &function ? Handle(value)
                         : value.dtype == DType::kVariant
                             ? EmptyList(value.contents == DType::kInvalid ? float32 : value.contents)
                             : Op("FakeParam", {}, {{"dtype", value.dtype}, {"shape", Shape{0}}}));
      Touch(*branch);
    }
    // What stands in for the value in other branches has another shape.
    for (NodeData* each : function.callers) {
      ValueData& output = AddOutputLike(*each, "Tout", value);
      if (caller.functions.size() > 1) output.shape = Shape::UnknownRank();
    }
  }
  return Handle(*caller.outputs[port]);
}

std::vector<Gradient> CallOrBranchRule(const Call& f) {
  NodeData& node = *f.node();
  const bool is_call = node.op->name.ends_with("Call");
  const int first = is_call ? 0 : 1;  // The selector is no argument.
  std::vector<int> wanted;
  for (int i = first; i < f.inputs().size(); ++i) {
    if (f.wants(i)) wanted.push_back(i);
  }

  std::vector<FunctionData*> backwards;
  std::vector<std::vector<Gradient>> by_branch;
  for (FunctionData* forward : node.functions) {
    FunctionData& backward = NewGradientFunction(*forward, [&node, &backwards, forward, first](ValueData& value) {
      const size_t argument = std::ranges::find(forward->arguments, &value) - forward->arguments.begin();
      if (argument < forward->arguments.size()) return Handle(*node.inputs[first + argument]);
      const Value exposed = Expose(node, *forward, value);
      return Handle(Reach(*backwards.back(), exposed.data())).SetShape(value.shape);
    });
    backwards.push_back(&backward);
    const BuildingIn inside(backward);
    Values xs;
    for (const int i : wanted) xs.push_back(Handle(*forward->arguments[i - first]));
    Backpropagation pass(xs, f.source());
    for (int port = 0; port < f.outputs().size(); ++port) {
      if (f.has_gradient(port))
        pass.Seed(Handle(*forward->results[port]), Handle(Reach(backward, f.gradient(port).data())));
    }
    by_branch.push_back(pass.ThroughGraph());
  }

  std::vector<int> given;
  for (size_t k = 0; k < wanted.size(); ++k) {
    if (std::ranges::none_of(by_branch, [&](const auto& gradients) { return gradients[k].defined(); })) continue;
    given.push_back(wanted[k]);
    for (size_t b = 0; b < backwards.size(); ++b) {
      const BuildingIn inside(*backwards[b]);
      AddResult(*backwards[b],
                by_branch[b][k].defined() ? by_branch[b][k].ToValue() : ZeroGradient(f.input(wanted[k])));
    }
  }
  for (FunctionData* backward : backwards) backward->recall = nullptr;
  if (given.empty()) return {};
  const NodeData& gradient =
      is_call ? AddCall(*backwards[0], {}) : AddBranching(f.input(0), node.op->name.ends_with("If"), backwards);
  std::vector<Gradient> gradients(f.inputs().size());
  for (size_t k = 0; k < given.size(); ++k) gradients[given[k]] = Handle(*gradient.outputs[k]);
  return gradients;
}

// Loops.

// The last value of a loop variable that is added, unless it was before, to record `subject`. `start` is called around
// the loop, and `advance` in its body.
Value Recorder(NodeData& loop, const ValueData* subject, const std::function<Value()>& start,
               const std::function<Value(const Value&)>& advance) {
  FunctionData& body = *loop.functions[1];
  const auto [recorder, is_new] = body.recorders.try_emplace(subject, loop.outputs.size());
  const int port = recorder->second;
  if (is_new) {
    const std::string device = subject != nullptr ? subject->node->device : "";
    const BuildingIn around(*loop.block, device.empty() ? loop.device : device);
    ValueData& initial = start().data();
    AddInput(loop, initial);
    AddOutputLike(loop, "T", initial);
    AddArgument(*loop.functions[0], initial, initial.shape);
    const Value argument = AddArgument(body, initial, initial.shape);
    const BuildingIn inside(body, device);
    AddResult(body, advance(argument));
    for (FunctionData* function : loop.functions) Touch(*function);
  }
  return Handle(*loop.outputs[port]);
}

Value TripCount(NodeData& loop) {
  return Recorder(
      loop, nullptr, [] { return Constant(0); },
      [](const Value& count) {
        return Op("AddV2", {count, 1});
      });
}

// A list of what `value` was in each iteration.
Value History(NodeData& loop, ValueData& value) {
  return Recorder(
      loop, &value, [&] { return EmptyList(value.dtype); },
      [&](const Value& list) {
        return Op("TensorListPushBack", {list, Handle(value)});
      });
}

// The variables of a loop that lie on a way, through any number of iterations, from an input whose gradient is wanted
// to an output that has one.
std::vector<int> ActiveVariables(const Call& f, const FunctionData& body) {
  const int count = static_cast<int>(f.inputs().size());
  absl::flat_hash_map<const ValueData*, std::vector<ValueData*>> next_iteration;
  absl::flat_hash_map<const ValueData*, ValueData*> last_iteration;
  std::vector<ValueData*> from_inputs;
  std::vector<ValueData*> from_outputs;
  for (int i = 0; i < count; ++i) {
    next_iteration[body.results[i]].push_back(body.arguments[i]);
    last_iteration[body.arguments[i]] = body.results[i];
    if (f.wants(i)) from_inputs.push_back(body.arguments[i]);
    if (f.has_gradient(i)) from_outputs.push_back(body.arguments[i]);
  }
  const auto flood = [](std::vector<ValueData*> pending, auto spread) {
    absl::flat_hash_set<const ValueData*> reached;
    while (!pending.empty()) {
      ValueData* value = pending.back();
      pending.pop_back();
      if (CanHaveGradient(*value) && reached.insert(value).second) spread(*value, pending);
    }
    return reached;
  };
  const auto forwards = flood(from_inputs, [&](const ValueData& value, std::vector<ValueData*>& pending) {
    for (const NodeData* consumer : value.consumers) {
      for (const auto& output : consumer->outputs) pending.push_back(output.get());
    }
    pending.insert(pending.end(), next_iteration[&value].begin(), next_iteration[&value].end());
  });
  const auto backwards = flood(from_outputs, [&](const ValueData& value, std::vector<ValueData*>& pending) {
    pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
    if (last_iteration.contains(&value)) pending.push_back(last_iteration[&value]);
  });
  std::vector<int> active;
  for (int i = 0; i < count; ++i) {
    if (forwards.contains(body.arguments[i]) && backwards.contains(body.arguments[i])) active.push_back(i);
  }
  return active;
}

// A loop that goes back through the iterations. It carries a count, the gradient of each active variable, and the
// histories that it takes forward values from. An invariant's gradient adds up on the way.
std::vector<Gradient> LoopRule(const Call& f) {
  NodeData& loop = *f.node();
  FunctionData& forward = *loop.functions[1];
  const std::vector<int> active = ActiveVariables(f, forward);
  if (active.empty()) return {};

  Values initial = {TripCount(loop)};
  for (const int i : active)
    initial.push_back(f.has_gradient(i) ? f.gradient(i)
                                        : ZeroGradient(IsInvariant(forward, i) ? f.input(i) : f.output(i)));
  Values shortened_histories;
  FunctionData* backward = nullptr;
  backward = &NewGradientFunction(forward, [&](ValueData& value) {
    const size_t variable = std::ranges::find(forward.arguments, &value) - forward.arguments.begin();
    if (variable < forward.arguments.size() && IsInvariant(forward, variable)) return Handle(*loop.inputs[variable]);
    const Value& history = initial.emplace_back(History(loop, value));
    const BuildingIn inside(*backward, value.node->device);
    const Values popped =
        Ops("TensorListPopBack", {AddArgument(*backward, history.data(), {}), -1}, {{"element_dtype", value.dtype}});
    shortened_histories.push_back(popped[0]);
    popped[1].data().contents = value.contents;
    return popped[1].SetShape(value.shape);
  });

  FunctionData& condition = NewFunction(*forward.graph, "while_grad_cond");
  {
    const BuildingIn inside(condition);
    AddResult(condition, Op("Greater", {AddArgument(condition, initial[0].data(), {}), 0}));
  }
  {
    const BuildingIn inside(*backward);
    Values next = {Op("Sub", {AddArgument(*backward, initial[0].data(), {}), 1})};
    Values xs;
    for (const int i : active) xs.push_back(Handle(*forward.arguments[i]));
    Backpropagation pass(xs, f.source());
    for (size_t k = 0; k < active.size(); ++k) {
      const Shape shape = xs[k].dtype() == DType::kResource ? initial[k + 1].shape() : xs[k].shape();
      pass.Seed(Handle(*forward.results[active[k]]), AddArgument(*backward, initial[k + 1].data(), shape));
    }
    const std::vector<Gradient> gradients = pass.ThroughGraph();
    for (size_t k = 0; k < active.size(); ++k)
      next.push_back(gradients[k].defined() ? gradients[k].ToValue() : ZeroGradient(xs[k]));
    // Reaching for a result may recall one more value.
    for (const Value& value : next) AddResult(*backward, value);
    for (const Value& history : shortened_histories) AddResult(*backward, history);
  }
  backward->recall = nullptr;

  const NodeData& gradient =
      AddLoop(condition, *backward, initial, static_cast<int>(f.attr<int64_t>("parallel_iterations")));
  std::vector<Gradient> gradients(f.inputs().size());
  for (size_t k = 0; k < active.size(); ++k) gradients[active[k]] = Handle(*gradient.outputs[k + 1]);
  return gradients;
}

// A rule changes the forward node, so no other thread may be at it meanwhile.
GradientRules::Rule WhileEditing(std::vector<Gradient> (*rule)(const Call&)) {
  return [rule](const Call& f) {
    if (f.node()->functions.empty())
      throw Error(Unimplemented("Cannot differentiate ", f.node()->name, ", whose functions are not of this graph"));
    const internal::Editing editing(*f.node()->block->graph);
    return rule(f);
  };
}

}  // namespace

void AddControlFlowRules(GradientRules& rules) {
  for (const char* op : {"If", "StatelessIf", "Case", "StatelessCase", "PartitionedCall", "StatefulPartitionedCall"}) {
    rules.AddJoint(op, WhileEditing(CallOrBranchRule));
  }
  for (const char* op : {"While", "StatelessWhile"}) rules.AddJoint(op, WhileEditing(LoopRule));
}

}  // namespace graphmill
