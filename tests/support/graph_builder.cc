#include "tests/support/graph_builder.h"

#include "common/attrs_proto.h"
#include "common/tensor_proto.h"
#include "kernels/infer_attrs.h"
#include "kernels/registry.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

Outs Joined(Outs first, const Outs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Outs GraphBuilder::Ops(const std::string& op, const Outs& inputs, Attrs attrs) {
  tensorflow::NodeDef& node = *nodes_->Add();
  node.set_name(next_name_.empty() ? Cat(op, "_", serial_++) : std::exchange(next_name_, ""));
  node.set_op(op);
  node.set_device(device());
  std::vector<kernels::InputType> dtypes;
  for (const Out& input : inputs) {
    node.add_input(input.tensor);
    if (input.dtype != DType::kInvalid) dtypes.push_back({input.dtype});
  }
  if (inputs.empty() && !pivot_.node.empty()) node.add_input(After(pivot_).tensor);
  if (!next_colocation_.empty()) attrs.Set("_class", std::vector{"loc:@" + std::exchange(next_colocation_, "")});

  const kernels::OpDef& def = *kernels::OpRegistry::Global().Find(op);
  Must(InferAttrs(def.signature, dtypes, attrs));
  ToProto(attrs, *node.mutable_attr());
  const kernels::Operation operation = kernels::Operation::Bind(def, attrs).value();
  const bool in_function = nodes_ != graph_.mutable_node();
  Outs outputs;
  for (const kernels::ArgSpec& arg : def.signature.outputs) {
    for (int i = 0; i < operation.Arity(arg); ++i) {
      const std::string port = in_function ? Cat(arg.name, ":", i) : Cat(outputs.size());
      outputs.push_back({node.name(), Cat(node.name(), ":", port), operation.outputs[outputs.size()].dtype});
    }
  }
  return outputs.empty() ? Outs{{node.name()}} : outputs;
}

Out GraphBuilder::Variable(const std::string& name, DType dtype, const std::string& container) {
  return Named(name).Op("VarHandleOp", {},
                        {{"dtype", dtype}, {"shape", Shape::UnknownRank()}, {"container", container}});
}

FunctionName GraphBuilder::Function(const Outs& arguments, const Body& body, std::vector<DType>* result_types) {
  tensorflow::FunctionDef& function = *graph_.mutable_library()->add_function();
  tensorflow::OpDef& signature = *function.mutable_signature();
  signature.set_name(Cat("function_", serial_++));
  Outs parameters;
  for (const Out& argument : arguments) {
    const std::string name = Cat("argument_", parameters.size());
    parameters.push_back({name, name, argument.dtype});
    auto& declared = *signature.add_input_arg();
    declared.set_name(name);
    declared.set_type(ToProto(argument.dtype));
  }
  const std::string callers_name = std::exchange(next_name_, "");
  auto* const outer = std::exchange(nodes_, function.mutable_node_def());
  const Outs results = WithPivot({}, body, parameters);
  nodes_ = outer;
  next_name_ = callers_name;
  for (const Out& result : results) {
    auto& binding = *function.add_ret();
    binding.set_key(Cat("result_", function.ret_size()));
    binding.set_value(result.tensor);
    auto& declared = *signature.add_output_arg();
    declared.set_name(binding.key());
    declared.set_type(ToProto(result.dtype));
    if (result_types != nullptr) result_types->push_back(result.dtype);
  }
  return {signature.name()};
}

Outs GraphBuilder::Call(const Outs& arguments, const Body& body) {
  std::vector<DType> results;
  const FunctionName function = Function(arguments, body, &results);
  return Ops("StatefulPartitionedCall", arguments, {{"f", function}, {"Tout", results}});
}

Outs GraphBuilder::Cond(Form form, const Out& predicate, const Outs& arguments, const Body& if_true,
                        const Body& if_false) {
  if (form == Form::kFunctional) {
    std::vector<DType> results;
    Attrs attrs = {{"then_branch", Function(arguments, if_true, &results)},
                   {"else_branch", Function(arguments, if_false)}};
    attrs.Set("Tout", results);
    return Ops("If", Joined({predicate}, arguments), attrs);
  }
  const Outs pivots = Ops("Switch", {predicate, predicate});
  std::array<Outs, 2> sides;
  for (const Out& argument : arguments) {
    const Outs forked = Ops("Switch", {argument, predicate});
    for (const int side : {0, 1}) sides[side].push_back(forked[side]);
  }
  for (const int side : {0, 1})
    sides[side] = WithPivot(Op("Identity", {pivots[side]}), side == 0 ? if_false : if_true, sides[side]);
  Outs results;
  for (size_t i = 0; i < sides[0].size(); ++i) results.push_back(Op("Merge", {sides[0][i], sides[1][i]}));
  return results;
}

Outs GraphBuilder::While(Form form, const Outs& variables, const Outs& invariants, const Body& test, const Body& step) {
  if (form == Form::kDataflow) return DataflowWhile(variables, invariants, test, step);
  const Outs all = Joined(variables, invariants);
  const auto step_all = [&](const Outs& in) {
    return Joined(step(in), {in.begin() + std::ssize(variables), in.end()});
  };
  Outs results = Ops("While", all, {{"cond", Function(all, test)}, {"body", Function(all, step_all)}});
  results.resize(variables.size());
  return results;
}

Outs GraphBuilder::DataflowWhile(const Outs& variables, const Outs& invariants, const Body& test, const Body& step) {
  const std::string frame = Cat("loop_", serial_++);
  Outs merged;
  std::vector<tensorflow::NodeDef*> merges;
  for (const Out& variable : variables) {
    const Out entered = Op("Enter", {variable}, {{"frame_name", frame}});
    merged.push_back(Op("Merge", {entered, entered}));
    merges.push_back(&last_node());
  }
  Outs constants;
  for (const Out& invariant : invariants)
    constants.push_back(Op("Enter", {invariant}, {{"frame_name", frame}, {"is_constant", true}}));
  const Out go_on = Op("LoopCond", WithPivot(merged[0], test, Joined(merged, constants)));

  Outs results;
  Outs inside;
  for (const Out& value : merged) {
    const Outs forked = Ops("Switch", {value, go_on});
    results.push_back(Op("Exit", {forked[0]}));
    inside.push_back(Op("Identity", {forked[1]}));
  }
  for (const Out& constant : constants) inside.push_back(Op("Identity", {constant, After(inside[0])}));
  const Outs next = WithPivot(inside[0], step, inside);
  for (size_t i = 0; i < merges.size(); ++i) merges[i]->set_input(1, Op("NextIteration", {next[i]}).tensor);
  return results;
}

Outs GraphBuilder::WithPivot(const Out& pivot, const Body& body, const Outs& arguments) {
  const Out outer = std::exchange(pivot_, pivot);
  Outs results = body(arguments);
  pivot_ = outer;
  return results;
}

}  // namespace graphmill::test
