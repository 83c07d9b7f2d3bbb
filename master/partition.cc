#include "master/partition.h"

#include <set>

#include <absl/container/flat_hash_map.h>

#include "compiler/callees.h"
#include "compiler/origin.h"
#include "compiler/prune.h"

namespace graphmill::master {
namespace {

using compiler::Endpoint;
using compiler::Graph;
using compiler::MakeNode;
using compiler::Node;
using compiler::NodeId;
using compiler::Role;

NodeId AddAt(Graph& graph, Node node, int task, int frame) {
  node.task = task;
  node.frame = node.output_frame = frame;
  return graph.Add(std::move(node));
}

// Each task that uses an Enter or a NextIteration gets its own. A loop invariant then crosses once, before the loop,
// instead of in every iteration. A reference stays behind, since each use must read the variable afresh.
Graph EnterLoopsLocally(Graph graph) {
  absl::flat_hash_map<std::pair<NodeId, int>, NodeId> copies;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const int task = graph[id].task;
    graph[id].ForEachSource([&](Endpoint& source) {
      const Node& entry = graph[source.node];
      if (entry.task == task || (entry.role != Role::kEnter && entry.role != Role::kNextIteration)) return;
      if (entry.op->outputs[0].is_stateful()) return;
      const auto [copy, is_new] = copies.try_emplace({source.node, task}, graph.size());
      if (is_new) graph[graph.Add(entry)].task = task;
      source.node = copy->second;
    });
  }
  return copies.empty() ? std::move(graph) : Prune(std::move(graph));
}

struct Loop {
  std::set<int> tasks;
  std::vector<NodeId> conditions;
  std::vector<NodeId> next_iterations;
};

// The nodes through which one task learns whether there is another iteration.
std::vector<Node> Followers(const Graph& graph, const Loop& loop, const std::string& name) {
  if (loop.next_iterations.empty()) return {};
  if (loop.conditions.size() == 1)
    return {MakeNode(name, "_FollowLoop", {{"N", int64_t{1}}}, {{loop.conditions[0], 0}})};
  // A loop built by hand, with no one condition, goes on while any of its NextIteration nodes is live.
  std::vector<Node> followers;
  for (const NodeId next : loop.next_iterations) {
    Node& follower = followers.emplace_back(MakeNode(Cat(name, "_", next), "_FollowLoop", {{"N", int64_t{0}}}));
    graph[next].ForEachSource([&](Endpoint source) { follower.controls.push_back(source); });
  }
  return followers;
}

void JoinLoopsThatSpanTasks(Graph& graph) {
  std::vector<Loop> loops(graph.frames.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    int frame = node.role == Role::kEnter ? node.output_frame : node.frame;
    while (frame > 0 && loops[frame].tasks.insert(node.task).second) frame = graph.frames[frame].parent;
    if (node.role == Role::kLoopCond) loops[node.frame].conditions.push_back(id);
    if (node.role == Role::kNextIteration) loops[node.frame].next_iterations.push_back(id);
  }
  for (int frame = 1; frame < loops.size(); ++frame) {
    if (loops[frame].tasks.size() < 2) continue;
    const std::vector<Node> followers = Followers(graph, loops[frame], Cat("_follow_loop_", frame));
    for (const int task : loops[frame].tasks) {
      Node& join =
          graph[AddAt(graph, MakeNode(Cat("_join_loop_", frame), "_JoinLoop"), task, graph.frames[frame].parent)];
      join.output_frame = frame;
      join.required = true;
      for (const Node& follower : followers) graph[AddAt(graph, follower, task, frame)].required = true;
    }
  }
}

class EdgeCutter {
 public:
  EdgeCutter(Graph& graph, std::span<const TaskId> tasks) : graph_(graph), tasks_(tasks) {
    for (const Node& node : graph.nodes) {
      if (node.role == Role::kFeed) next_edge_ = std::max(next_edge_, node.op->attr<int64_t>("edge") + 1);
    }
  }

  // The sends that this adds come later in the graph, and have their own edges cut in turn.
  void CutAll() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Node& node = graph_[id];
      for (Endpoint& input : node.inputs) {
        if (graph_[input.node].task == node.task) continue;
        // A variable is read when its consumer would have read it, so the read waits for what the consumer does.
        const bool is_ordered_read = graph_.IsReference(input) && !node.controls.empty() && node.role != Role::kMerge;
        input = is_ordered_read ? Transfer(input, node, true, node.controls) : SharedTransfer(input, node, true);
      }
      for (Endpoint& control : node.controls) {
        if (graph_[control.node].task != node.task) control = SharedTransfer(control, node, false);
      }
    }
  }

 private:
  Endpoint SharedTransfer(Endpoint source, const Node& consumer, bool with_value) {
    if (!with_value && !graph_.IsReference(source)) {
      if (const auto value = received_.find(std::tuple(source, consumer.task, true)); value != received_.end())
        return value->second;
    }
    const auto [entry, is_new] = received_.try_emplace(std::tuple(source, consumer.task, with_value));
    if (is_new) entry->second = Transfer(source, consumer, with_value, {});
    return entry->second;
  }

  Endpoint Transfer(Endpoint source, const Node& consumer, bool with_value, compiler::Endpoints controls) {
    const Node& producer = graph_[source.node];
    const int64_t edge = next_edge_++;
    const TaskId& to = tasks_[consumer.task];
    std::vector<DType> type;
    compiler::Endpoints inputs;
    if (with_value) type.push_back(producer.output_type(source.port)->dtype);
    (with_value ? inputs : controls).push_back(source);
    const Attrs send_attrs = {{"T", type}, {"edge", edge}, {"job", to.job}, {"task", int64_t{to.index}}};
    Node send = MakeNode(Cat("_send_", edge), "_Send", send_attrs, std::move(inputs), std::move(controls));
    send.required = true;
    AddAt(graph_, std::move(send), producer.task, consumer.frame);
    const TaskId& from = tasks_[producer.task];
    const compiler::Origin origin = OriginOf(producer, with_value ? source.port : compiler::kControlPort);
    Node receive = MakeNode(Cat("_recv_", edge), "_Recv",
                            {{"T", type},
                             {"edge", edge},
                             {"job", from.job},
                             {"task", int64_t{from.index}},
                             {"node", std::string(origin.node)},
                             {"port", int64_t{origin.port}}});
    return {AddAt(graph_, std::move(receive), consumer.task, consumer.frame), with_value ? 0 : compiler::kControlPort};
  }

  Graph& graph_;
  const std::span<const TaskId> tasks_;
  int64_t next_edge_ = 0;  // Feeds have the first numbers.
  absl::flat_hash_map<std::tuple<Endpoint, int, bool>, Endpoint> received_;
};

std::map<int, Graph> SplitByTask(Graph graph) {
  std::map<int, Graph> partitions;
  std::vector<NodeId> new_id;
  new_id.reserve(graph.size());
  for (Node& node : graph.nodes) {
    node.colocated_with.clear();
    Graph& partition = partitions[node.task];
    if (!graph.callees.empty()) ShareCallees(graph, node, partition);
    new_id.push_back(partition.Add(std::move(node)));
  }
  for (auto& [task, partition] : partitions) {
    partition.frames = graph.frames;
    for (Node& node : partition.nodes) node.ForEachSource([&](Endpoint& source) { source.node = new_id[source.node]; });
  }
  return partitions;
}

}  // namespace

std::map<int, Graph> Partition(Graph graph, std::span<const TaskId> tasks) {
  graph = EnterLoopsLocally(std::move(graph));
  JoinLoopsThatSpanTasks(graph);
  EdgeCutter(graph, tasks).CutAll();
  return SplitByTask(std::move(graph));
}

}  // namespace graphmill::master
