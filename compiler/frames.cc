#include "compiler/frames.h"

#include <map>

#include "compiler/order.h"

namespace graphmill::compiler {
namespace {

class FrameFinder {
 public:
  explicit FrameFinder(Graph& graph) : graph_(graph) { graph_.frames.resize(1); }

  // The node's sources, but for those over back edges, have their frames.
  Status Assign(Node& node) {
    node.frame = 0;
    node.ForEachSource([&](Endpoint source) {
      if (!IsBackEdge(graph_[source.node], node)) node.frame = graph_[source.node].output_frame;
    });
    node.output_frame = node.frame;
    const bool needs_loop = node.role == Role::kExit || node.role == Role::kNextIteration;
    if (needs_loop && node.frame == 0) return InvalidArgument(node.op->name, " ", node.name, " is not inside a loop");
    if (node.role == Role::kFetch && node.frame != 0) {
      return InvalidArgument("Cannot fetch ", graph_[node.inputs[0].node].name, ": it is inside the loop '",
                             graph_.frames[node.frame].name, "', and has a value for each iteration");
    }
    if (node.role == Role::kExit) node.output_frame = graph_.frames[node.frame].parent;
    if (node.role == Role::kEnter) {
      GM_ASSIGN_OR_RETURN(node.output_frame, FrameEnteredBy(node));
    }
    return OkStatus();
  }

  Status CheckSources(const Node& node) const {
    const Node* inside = &node;
    const Node* outside = nullptr;
    node.ForEachSource([&](Endpoint source) {
      const Node& producer = graph_[source.node];
      (producer.output_frame == node.frame ? inside : outside) = &producer;
    });
    if (outside == nullptr) return OkStatus();
    return InvalidArgument("{{node ", node.name, "}} has inputs from different frames: {{node ", outside->name,
                           "}} is in frame '", graph_.frames[outside->output_frame].name, "', and {{node ",
                           inside->name, "}} in frame '", graph_.frames[node.frame].name, "'");
  }

 private:
  StatusOr<int> FrameEnteredBy(const Node& enter) {
    const auto& name = enter.op->attr<std::string>("frame_name");
    const auto [entry, is_new] = ids_.try_emplace({enter.frame, name}, graph_.frames.size());
    if (!is_new) return entry->second;
    int depth = 0;
    for (int frame = enter.frame; frame != 0; frame = graph_.frames[frame].parent) ++depth;
    if (depth == kMaxLoopNesting) return InvalidArgument("Loops may nest at most ", kMaxLoopNesting, " deep");
    const int64_t parallel = std::min<int64_t>(enter.op->attr<int64_t>("parallel_iterations"), INT32_MAX);
    graph_.frames.push_back({name, enter.frame, static_cast<int>(parallel)});
    return entry->second;
  }

  Graph& graph_;
  std::map<std::pair<int, std::string>, int> ids_;  // By parent and name.
};

}  // namespace

Status AssignFrames(Graph& graph) {
  GM_ASSIGN_OR_RETURN(const std::vector<NodeId> order, TopologicalOrder(graph));
  FrameFinder finder(graph);
  for (const NodeId id : order) {
    if (const Status status = finder.Assign(graph[id]); !status.ok()) return AtNode(graph[id].name, status);
  }
  for (const NodeId id : order) GM_RETURN_IF_ERROR(finder.CheckSources(graph[id]));
  return OkStatus();
}

}  // namespace graphmill::compiler
