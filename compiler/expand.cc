#include "compiler/expand.h"

#include <absl/container/flat_hash_map.h>

#include "compiler/function_library.h"
#include "compiler/node_reader.h"
#include "compiler/validate.h"

namespace graphmill::compiler {
namespace {

// The calls through which a node came into the graph, innermost first.
struct CallChain {
  std::string function;
  std::shared_ptr<const CallChain> caller;
  int depth = 1;
};

struct PendingCall {
  NodeId node;
  std::shared_ptr<const CallChain> chain;
};

// A value on its way into a body. One that is `gated` is live only when the body is to run.
struct Argument {
  Endpoint value;
  bool gated;
};

std::vector<DType> DTypesOf(std::span<const kernels::ArgType> types) {
  std::vector<DType> dtypes;
  for (const kernels::ArgType type : types) dtypes.push_back(type.dtype);
  return dtypes;
}

// Whether a loop's body gives argument `index` back as it came.
bool PassesThrough(const Function& body, int index) {
  Endpoint result = body.results[index];
  for (const Node* node = &body.body[result.node];
       node->role == Role::kIdentity && node->inputs.size() == 1 && node->controls.empty();
       node = &body.body[result.node]) {
    result = node->inputs[0];
  }
  return result.node == index;
}

// One variable always goes round, to pace the nodes that depend on no other. One that the condition reads costs
// nothing.
int PacerOf(const Function& cond, const Function& body) {
  for (const Node& node : cond.body.nodes) {
    for (const Endpoint input : node.inputs) {
      if (cond.IsArgument(input.node) && !PassesThrough(body, input.node)) return input.node;
    }
  }
  return 0;
}

// Expands one node, and adds the calls that its functions make to `pending`.
class Expansion {
 public:
  Expansion(Graph& graph, FunctionLibrary& library, const PendingCall& call, std::vector<PendingCall>& pending)
      : graph_(graph), library_(library), call_(graph[call.node]), chain_(call.chain), pending_(pending) {
    device_ = call_.device != nullptr ? call_.device : call_.callers_device;
    if (call_.device != nullptr && call_.callers_device != nullptr) {
      device_ = std::make_shared<DeviceName>(call_.device->FilledFrom(*call_.callers_device));
    }
  }

  // Returns what stands for each of the node's outputs.
  StatusOr<Endpoints> Run() {
    GM_RETURN_IF_ERROR(CheckInputCount(call_));
    GM_ASSIGN_OR_RETURN(Endpoints outputs, call_.role == Role::kCall    ? InlineCall()
                                           : call_.role == Role::kWhile ? LowerLoop()
                                                                        : LowerBranches());
    call_.op = MakeNode({}, "NoOp").op;
    call_.role = Role::kKernel;
    call_.inputs.clear();
    call_.controls = outputs;
    call_.controls.insert(call_.controls.end(), finished_.begin(), finished_.end());
    return outputs;
  }

 private:
  struct Body {
    Endpoints results;   // Live only if the body ran, and after its effects.
    Endpoints finished;  // The same for a body without results.
  };

  // The body starts once all the arguments are there, as it would in a real call.
  StatusOr<Endpoints> InlineCall() {
    const auto& name = op().attr<FunctionName>("f");
    GM_ASSIGN_OR_RETURN(const auto function, Load(name, DTypesOf(op().inputs), DTypesOf(op().outputs)));
    std::vector<Argument> arguments;
    Endpoints awaited = call_.controls;
    for (int i = 0; i < call_.inputs.size(); ++i) {
      Endpoint value = call_.inputs[i];
      if (graph_.IsReference(value))
        value = Pass("Identity", Cat("input_", i), op().inputs[i].dtype, value, call_.controls);
      arguments.push_back({value, false});
      awaited.push_back(value);
    }
    const Endpoint start = After(Add("start", "NoOp", {}, {}, awaited));
    Body body = Inline(name, *function, "", arguments, start);
    for (int i = 0; i < body.results.size(); ++i) {
      body.results[i] = Pass("Identity", Cat("output_", i), op().outputs[i].dtype, body.results[i]);
    }
    finished_ = body.finished;
    return body.results;
  }

  // Every input goes through a switch to one of the bodies, and a Merge for each output takes the live result.
  StatusOr<Endpoints> LowerBranches() {
    const bool is_if = call_.role == Role::kIf;
    const std::vector<FunctionName> branches =
        is_if ? std::vector{op().attr<FunctionName>("else_branch"), op().attr<FunctionName>("then_branch")}
              : op().attr<std::vector<FunctionName>>("branches");
    const auto count = static_cast<int64_t>(branches.size());
    if (count > kernels::Operation::kMaxArity)
      return InvalidArgument("A Case may have at most ", kernels::Operation::kMaxArity, " branches, not ", count);
    GM_RETURN_IF_ERROR(CheckRoomFor(count * (op().inputs.size() + op().outputs.size())));
    GM_ASSIGN_OR_RETURN(const Endpoint selector,
                        is_if ? Truth(call_.inputs[0], op().inputs[0].dtype, call_.controls)
                              : Pass("Identity", "index", DType::kInt32, call_.inputs[0], call_.controls));
    const DType selector_type = is_if ? DType::kBool : DType::kInt32;
    const auto add_switch = [&](const std::string& name, Endpoint value, DType dtype) {
      return is_if ? Add(name, "Switch", {{"T", dtype}}, {value, selector})
                   : Add(name, "_SwitchN", {{"T", dtype}, {"num_outs", count}}, {value, selector});
    };
    const NodeId pivots = add_switch("pivot", selector, selector_type);
    const std::vector<DType> types = DTypesOf(std::span(op().inputs).subspan(1));
    std::vector<NodeId> switches;
    switches.reserve(types.size());
    for (int i = 0; i < types.size(); ++i)
      switches.push_back(add_switch(Cat("switch_", i), call_.inputs[i + 1], types[i]));

    std::vector<Endpoints> candidates(op().outputs.size());
    Endpoints taken;
    for (int branch = 0; branch < count; ++branch) {
      GM_ASSIGN_OR_RETURN(const auto function, Load(branches[branch], types, DTypesOf(op().outputs)));
      std::vector<Argument> arguments;
      arguments.reserve(switches.size());
      for (const NodeId node : switches) arguments.push_back({{node, branch}, true});
      const std::string scope = !is_if ? Cat("branch_", branch, "/") : branch == 0 ? "else/" : "then/";
      const Body body = Inline(branches[branch], *function, scope, arguments, {pivots, branch});
      for (int i = 0; i < candidates.size(); ++i) candidates[i].push_back(body.results[i]);
      if (candidates.empty())
        taken.push_back(Pass("Identity", scope + "taken", selector_type, {pivots, branch}, body.finished));
    }
    if (candidates.empty()) finished_ = {Merge("taken", selector_type, taken)};
    Endpoints outputs;
    for (int i = 0; i < candidates.size(); ++i)
      outputs.push_back(Merge(Cat("output_", i), op().outputs[i].dtype, candidates[i]));
    return outputs;
  }

  // Each loop variable goes round Merge, Switch, the body and NextIteration. One that the body never changes only
  // enters, once.
  StatusOr<Endpoints> LowerLoop() {
    const std::vector<DType> types = DTypesOf(op().inputs);
    if (types.empty()) return InvalidArgument("A loop needs at least one loop variable");
    const auto& cond_name = op().attr<FunctionName>("cond");
    const auto& body_name = op().attr<FunctionName>("body");
    GM_ASSIGN_OR_RETURN(const auto cond, Load(cond_name, types, std::nullopt));
    GM_ASSIGN_OR_RETURN(const auto body, Load(body_name, types, types));
    if (cond->results.size() != 1) {
      return InvalidArgument("Expected a single scalar return value from the loop's cond, got ", cond->results.size(),
                             " tensors");
    }

    const int pacer = PacerOf(*cond, *body);
    std::vector<Argument> arguments;
    std::vector<int> varying;
    for (int i = 0; i < types.size(); ++i) {
      const bool varies = i == pacer || !PassesThrough(*body, i);
      const Attrs attrs = {{"T", types[i]},
                           {"frame_name", call_.name},
                           {"is_constant", !varies},
                           {"parallel_iterations", op().attr<int64_t>("parallel_iterations")}};
      const Endpoint entered = {Add(Cat("enter_", i), "Enter", attrs, {call_.inputs[i]}, call_.controls), 0};
      arguments.push_back({varies ? Merge(Cat("merge_", i), types[i], {entered, entered}) : entered, varies});
      if (varies) varying.push_back(i);
    }
    const std::vector<Argument> merged = arguments;
    const Body test = Inline(cond_name, *cond, "cond/", merged, merged[pacer].value);
    GM_ASSIGN_OR_RETURN(const Endpoint truth, Truth(test.results[0], cond->result_types[0], {}));
    const Endpoint go_on = {Add("LoopCond", "LoopCond", {}, {truth}), 0};

    Endpoints outputs(types.size());
    for (const int i : varying) {
      const NodeId fork = Add(Cat("switch_", i), "Switch", {{"T", types[i]}}, {merged[i].value, go_on});
      arguments[i].value = {fork, 1};
      outputs[i] = Pass("Exit", Cat("output_", i), types[i], {fork, 0});
    }
    const Body iteration = Inline(body_name, *body, "body/", arguments, arguments[pacer].value);
    for (const int i : varying) {
      graph_[merged[i].value.node].inputs[1] = Pass("NextIteration", Cat("next_", i), types[i], iteration.results[i]);
    }
    for (int i = 0; i < types.size(); ++i) {
      if (!merged[i].gated)
        outputs[i] = Pass("Identity", Cat("output_", i), types[i], call_.inputs[i], {outputs[pacer]});
    }
    return outputs;
  }

  // Copies a function's body into the graph, such that none of it runs unless `pivot` is live.
  Body Inline(const FunctionName& name, const Function& function, const std::string& scope,
              const std::vector<Argument>& arguments, Endpoint pivot) {
    const auto chain = std::make_shared<CallChain>(CallChain{name.name, chain_, chain_ ? chain_->depth + 1 : 1});
    const NodeId offset = graph_.size() - static_cast<int>(arguments.size());
    const auto outer = [&](Endpoint inner) {
      return function.IsArgument(inner.node) ? arguments[inner.node].value : Endpoint{inner.node + offset, inner.port};
    };
    const auto is_ungated = [&](Endpoint inner) {
      return function.IsArgument(inner.node) && !arguments[inner.node].gated;
    };
    for (NodeId id = arguments.size(); id < function.body.size(); ++id) graph_.Add(function.body[id]);

    for (NodeId id = arguments.size(); id < function.body.size(); ++id) {
      Node& node = graph_[id + offset];
      node.name = Cat(call_.name, "/", scope, node.name);
      node.callers_device = device_;
      for (NodeId& other : node.colocated_with) other = outer({other, 0}).node;
      bool needs_pivot = node.inputs.empty() && node.controls.empty();
      node.ForEachSource([&](Endpoint& source) {
        const Endpoint inner = std::exchange(source, outer(source));
        if (!is_ungated(inner)) return;
        needs_pivot = true;
        // A Merge takes no notice of a dead control edge.
        if (node.role == Role::kMerge)
          source = Pass("Identity", scope + "gate", function.argument_types[inner.node], source, {pivot});
      });
      if (needs_pivot) node.controls.push_back(pivot);
      if (CallsFunctions(node.role)) pending_.push_back({id + offset, chain});
    }

    Endpoints effects;
    for (const NodeId id : function.declared_effects) effects.push_back(After(id + offset));
    if (op().attrs.Find(kLazyEffectsAttr) == nullptr) {
      for (const NodeId id : function.stateful_nodes) effects.push_back(After(id + offset));
    }
    Body body{.finished = {pivot}};
    // An effect may lie in a branch not taken, which must not make the results dead.
    if (!effects.empty()) body.finished.push_back(After(Add(scope + "effects", "ControlTrigger", {}, {}, effects)));
    for (int i = 0; i < function.results.size(); ++i) {
      const Endpoint result = outer(function.results[i]);
      const bool must_wait = !effects.empty() || is_ungated(function.results[i]);
      body.results.push_back(
          must_wait ? Pass("Identity", Cat(scope, "result_", i), function.result_types[i], result, body.finished)
                    : result);
    }
    return body;
  }

  StatusOr<std::shared_ptr<const Function>> Load(const FunctionName& name, const std::vector<DType>& argument_types,
                                                 const std::optional<std::vector<DType>>& result_types) {
    for (const CallChain* call = chain_.get(); call != nullptr; call = call->caller.get()) {
      if (call->function == name.name)
        return InvalidArgument("Function '", name.name, "' calls itself, and recursion is not supported");
    }
    if (chain_ != nullptr && chain_->depth == kMaxCallDepth)
      return InvalidArgument("Calls may nest at most ", kMaxCallDepth, " deep");
    GM_ASSIGN_OR_RETURN(auto function, library_.Instantiate(name));
    if (function->argument_types != argument_types) {
      return InvalidArgument("Function '", name.name, "' takes (", Join(function->argument_types, ", "),
                             "), but is given (", Join(argument_types, ", "), ")");
    }
    if (result_types && function->result_types != *result_types) {
      return InvalidArgument("Function '", name.name, "' returns (", Join(function->result_types, ", "), "), but ",
                             op().name, " expects (", Join(*result_types, ", "), ")");
    }
    GM_RETURN_IF_ERROR(CheckRoomFor(function->body.size()));
    return function;
  }

  Status CheckRoomFor(int64_t more_nodes) const {
    if (graph_.size() + more_nodes <= kMaxExpandedNodes) return OkStatus();
    return ResourceExhausted("With its functions expanded, the step has more than ", kMaxExpandedNodes, " nodes");
  }

  StatusOr<Endpoint> Truth(Endpoint value, DType dtype, const Endpoints& controls) {
    if (dtype == DType::kResource || dtype == DType::kVariant)
      return InvalidArgument("A ", dtype, " cannot be a condition");
    return Pass("ToBool", "condition", dtype, value, controls);
  }

  Endpoint Merge(const std::string& name, DType dtype, const Endpoints& inputs) {
    return {Add(name, "Merge", {{"T", dtype}, {"N", static_cast<int64_t>(inputs.size())}}, inputs), 0};
  }

  // Adds an op with one input and one output.
  Endpoint Pass(std::string_view op, const std::string& name, DType dtype, Endpoint input, Endpoints controls = {}) {
    return {Add(name, op, {{"T", dtype}}, {input}, std::move(controls)), 0};
  }

  NodeId Add(const std::string& name, std::string_view op, Attrs attrs, Endpoints inputs, Endpoints controls = {}) {
    Node node = MakeNode(Cat(call_.name, "/_", name), op, std::move(attrs), std::move(inputs), std::move(controls));
    node.callers_device = device_;
    return graph_.Add(std::move(node));
  }

  const kernels::Operation& op() const { return *call_.op; }

  Graph& graph_;
  FunctionLibrary& library_;
  Node& call_;
  const std::shared_ptr<const CallChain> chain_;
  std::vector<PendingCall>& pending_;
  std::shared_ptr<const DeviceName> device_;
  Endpoints finished_;  // What else than its outputs shows that the node has finished.
};

}  // namespace

StatusOr<Graph> Expand(Graph graph, FunctionLibrary& library) {
  std::vector<PendingCall> pending;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (CallsFunctions(graph[id].role)) pending.push_back({id, nullptr});
  }
  if (pending.empty()) return graph;

  // Stand-ins are always nodes that expansion added, so none needs a stand-in itself.
  absl::flat_hash_map<NodeId, Endpoints> stand_ins;
  while (!pending.empty()) {
    const PendingCall call = std::move(pending.back());
    pending.pop_back();
    StatusOr<Endpoints> outputs = Expansion(graph, library, call, pending).Run();
    if (!outputs.ok()) return AtNode(graph[call.node].name, outputs.status());
    stand_ins[call.node] = *std::move(outputs);
  }
  for (Node& node : graph.nodes) {
    node.ForEachSource([&](Endpoint& source) {
      const auto found = stand_ins.find(source.node);
      if (found != stand_ins.end() && source.port != kControlPort) source = found->second[source.port];
    });
  }
  return graph;
}

}  // namespace graphmill::compiler
