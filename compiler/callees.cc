#include "compiler/callees.h"

#include "compiler/expand.h"
#include "compiler/function_library.h"
#include "compiler/prune.h"

namespace graphmill::compiler {
namespace {

// The step that is one call: it takes every argument, gives every result, and has every effect.
Graph AsStep(const Function& function) {
  Graph graph = function.body;
  for (NodeId id = 0; function.IsArgument(id); ++id) {
    const std::string name = graph[id].name;
    graph[id] =
        MakeNode(name, "_Feed",
                 {{"T", function.argument_types[id]}, {"edge", int64_t{id}}, {"node", name}, {"port", int64_t{0}}});
    graph[id].required = true;
  }
  for (int64_t edge = 0; edge < function.results.size(); ++edge) {
    const Attrs attrs = {{"T", function.result_types[edge]}, {"edge", edge}};
    graph[graph.Add(MakeNode(Cat("_result_", edge), "_Fetch", attrs, {function.results[edge]}))].required = true;
  }
  for (const NodeId id : function.declared_effects) graph[id].required = true;
  for (const NodeId id : function.stateful_nodes) graph[id].required = true;
  return Prune(std::move(graph));
}

class CalleeCompiler {
 public:
  CalleeCompiler(FunctionLibrary& library, absl::FunctionRef<Status(Graph&)> prepare)
      : library_(library), prepare_(prepare) {}

  Status CompileFor(Graph& graph) {
    for (Node& node : graph.nodes) {
      std::shared_ptr<kernels::Operation> renamed;
      for (const auto& [attr, value] : node.op->attrs) {
        const auto* function = std::get_if<FunctionName>(&value);
        if (function == nullptr) continue;
        std::string name = function->name;
        if (function->attrs != nullptr) {  // Another node may give the same function other attributes.
          name = Cat(name, " as ", attr, " of ", node.name);
          if (renamed == nullptr) renamed = std::make_shared<kernels::Operation>(*node.op);
          renamed->attrs.Set(attr, FunctionName{name});
        }
        if (graph.callees.contains(name)) continue;
        StatusOr<Graph> body = Compile(*function);
        if (!body.ok()) return AtNode(node.name, body.status());
        graph.callees[name] = std::make_shared<Graph>(*std::move(body));
      }
      if (renamed != nullptr) node.op = renamed;
    }
    return OkStatus();
  }

 private:
  StatusOr<Graph> Compile(const FunctionName& name) {
    if (std::ranges::find(callers_, name.name) != callers_.end())
      return InvalidArgument("Function '", name.name, "' calls itself, and recursion is not supported");
    if (callers_.size() == kMaxCalleeDepth)
      return InvalidArgument("The functions of datasets may nest at most ", kMaxCalleeDepth, " deep");
    GM_ASSIGN_OR_RETURN(const auto function, library_.Instantiate(name));
    Graph body = AsStep(*function);
    GM_RETURN_IF_ERROR(prepare_(body));
    if (!TypesOfCallee(body)) return InvalidArgument("Function '", name.name, "' cannot run by itself");
    if ((nodes_made_ += function->body.size() + body.size()) > kMaxExpandedNodes)
      return ResourceExhausted("The functions of the step's datasets have more than ", kMaxExpandedNodes, " nodes");
    callers_.push_back(name.name);
    GM_RETURN_IF_ERROR(CompileFor(body));
    callers_.pop_back();
    return body;
  }

  FunctionLibrary& library_;
  const absl::FunctionRef<Status(Graph&)> prepare_;
  std::vector<std::string> callers_;
  int64_t nodes_made_ = 0;
};

}  // namespace

Status CompileCallees(Graph& graph, FunctionLibrary& library, absl::FunctionRef<Status(Graph&)> prepare) {
  return CalleeCompiler(library, prepare).CompileFor(graph);
}

void ShareCallees(const Graph& whole, const Node& node, Graph& part) {
  for (const auto& [attr, value] : node.op->attrs) {
    if (const auto* function = std::get_if<FunctionName>(&value))
      part.callees.emplace(function->name, whole.callees.at(function->name));
  }
}

std::optional<CalleeTypes> TypesOfCallee(const Graph& body) {
  CalleeTypes types;
  for (const Node& node : body.nodes) {
    if (node.role == Role::kSend || node.role == Role::kRecv) return std::nullopt;
    if (node.role != Role::kFeed && node.role != Role::kFetch) continue;
    std::vector<DType>& listed = node.role == Role::kFeed ? types.arguments : types.results;
    if (node.op->attr<int64_t>("edge") != listed.size() || !node.required || node.frame != 0) return std::nullopt;
    listed.push_back(node.op->attr<DType>("T"));
  }
  return types;
}

}  // namespace graphmill::compiler
