#pragma once

#include <compare>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/device_name.h"
#include "kernels/operation.h"

namespace graphmill::compiler {

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

inline constexpr int kNoGpu = -1;

// The port that says only that a node has run.
inline constexpr int kControlPort = -1;

// One output of a node.
struct Endpoint {
  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Endpoint endpoint) {
    return Hash::combine(std::move(hash), endpoint.node, endpoint.port);
  }

  NodeId node = kNoNode;
  int port = 0;
};

using Endpoints = absl::InlinedVector<Endpoint, 2>;

inline Endpoint After(NodeId node) { return {node, kControlPort}; }

// What the passes and the executor need to know of an op, if it is more than a kernel.
enum class Role : uint8_t {
  kKernel,
  kConstant,
  kIdentity,
  // Dataflow control.
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger,
  // The edges of a partition.
  kFeed,
  kFetch,
  kSend,
  kRecv,
  kJoinLoop,
  kFollowLoop,
  // Calls, until they are expanded.
  kCall,
  kIf,
  kCase,
  kWhile,
};

Role RoleOf(std::string_view op);
inline bool CallsFunctions(Role role) { return role >= Role::kCall; }

struct Node {
  // Null unless the node can run and has that output.
  const kernels::ArgType* output_type(int port) const {
    return port >= 0 && port < op->outputs.size() ? &op->outputs[port] : nullptr;
  }

  bool stateful() const;
  bool makes_dataset() const;

  // Calls `visit` with each of `inputs` and `controls`.
  template <class Visitor>
  void ForEachSource(Visitor visit) {
    for (Endpoint& source : inputs) visit(source);
    for (Endpoint& source : controls) visit(source);
  }
  template <class Visitor>
  void ForEachSource(Visitor visit) const {
    for (const Endpoint source : inputs) visit(source);
    for (const Endpoint source : controls) visit(source);
  }

  std::string name;
  std::shared_ptr<const kernels::Operation> op;
  Role role = Role::kKernel;
  // Why the node cannot run, in which case `op` has only a name. A graph may hold such nodes if no step needs them.
  Status problem;

  Endpoints inputs;
  // The node waits for these too, and is dead if one is, but does not see their values.
  Endpoints controls;
  // The step runs it for its own sake: a fetch or a target.
  bool required = false;

  // What placement reads. A null device is no request.
  std::shared_ptr<const DeviceName> device;
  std::shared_ptr<const DeviceName> callers_device;  // Of the call that the node was expanded from.
  absl::InlinedVector<NodeId, 1> colocated_with;
  NodeId origin = kNoNode;  // The same node in the session's graph.

  // What the passes work out.
  int task = 0;
  int gpu = kNoGpu;
  bool insists_on_gpu = false;  // Otherwise another device of its task will do.
  int frame = 0;
  int output_frame = 0;  // Differs from `frame` for Enter and Exit.
};

// A loop, or the step itself, which is frame 0.
struct Frame {
  std::string name;
  int parent = -1;
  int parallel_iterations = 1;
};

struct Graph {
  int size() const { return static_cast<int>(nodes.size()); }
  Node& operator[](NodeId id) { return nodes[id]; }
  const Node& operator[](NodeId id) const { return nodes[id]; }

  // References to nodes stay valid.
  NodeId Add(Node node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }

  bool IsReference(Endpoint source) const {
    const kernels::ArgType* type = nodes[source.node].output_type(source.port);
    return type != nullptr && type->is_ref;
  }

  std::deque<Node> nodes;
  std::vector<Frame> frames = std::vector<Frame>(1);
  // What the kernels of these nodes call, as those of datasets do, by name: see CompileCallees().
  std::map<std::string, std::shared_ptr<const Graph>> callees;
};

// A node that a pass adds. The op must exist, and the attributes must fit it.
Node MakeNode(std::string name, std::string_view op, Attrs attrs = {}, Endpoints inputs = {}, Endpoints controls = {});

}  // namespace graphmill::compiler
