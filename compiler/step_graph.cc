#include "compiler/step_graph.h"

#include "compiler/callees.h"
#include "compiler/expand.h"
#include "compiler/frames.h"
#include "compiler/prune.h"
#include "compiler/source_graph.h"
#include "compiler/validate.h"

namespace graphmill::compiler {

StatusOr<Graph> BuildStepGraph(SourceGraph& source, const StepSignature& step,
                               const std::function<void(Graph&)>& mend) {
  const auto validate = [&](Graph& graph) {
    if (mend != nullptr) mend(graph);
    return Validate(graph);
  };
  const auto prepare = [&](Graph& graph) {
    GM_RETURN_IF_ERROR(validate(graph));
    if (std::ranges::any_of(graph.nodes, CallsFunctions, &Node::role)) {
      GM_ASSIGN_OR_RETURN(graph, Expand(std::move(graph), source.library()));
      graph = Prune(std::move(graph));
      GM_RETURN_IF_ERROR(validate(graph));
    }
    return AssignFrames(graph);
  };
  GM_ASSIGN_OR_RETURN(Graph graph, Extract(source, step));
  GM_RETURN_IF_ERROR(prepare(graph));
  GM_RETURN_IF_ERROR(CompileCallees(graph, source.library(), prepare));
  return graph;
}

}  // namespace graphmill::compiler
