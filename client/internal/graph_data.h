#pragma once

#include <any>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "client/value.h"
#include "kernels/operation.h"

// What Value, Node and Graph point to. A graph owns its nodes and functions, and they refer to each other by plain
// pointers; the public handles share ownership of the whole graph.

namespace graphmill::internal {

struct FunctionData;
struct GraphData;

// The port of the value that says only that a node has run.
inline constexpr int kDonePort = -1;

struct ValueData {
  DType dtype = DType::kInvalid;
  DType contents = DType::kInvalid;  // What a list or a variable holds, if that is known.
  Tensor tensor;                     // An eager value's elements, or those of a graph's value if they are known.

  // The rest is for a value of a graph.
  NodeData* node = nullptr;
  int port = 0;
  bool is_ref = false;
  bool feedable = true;
  bool relied_on = false;  // Shapes in the graph rest on its elements.
  Shape shape;
  std::vector<NodeData*> consumers;  // For the done port, the nodes that wait for it.
  ValueData* captured = nullptr;     // The outer value that a function's argument stands for.
};

// The nodes of a graph, or of one of its functions.
struct Block {
  // `name`, or `name_1` and so on if that is taken. Case is ignored, as in TensorFlow.
  std::string UniqueName(const std::string& name, bool mark_as_used = true);
  void Reserve(const std::string& name);

  GraphData* graph = nullptr;
  FunctionData* function = nullptr;  // Null for the graph's own block.
  std::vector<std::unique_ptr<NodeData>> nodes;
  absl::flat_hash_map<std::string_view, NodeData*> by_name;
  absl::flat_hash_map<std::string, int> name_counts;
};

struct NodeData {
  ValueData& AddOutput(kernels::ArgType type, Shape shape);

  Block* block = nullptr;
  size_t position = 0;  // In the block.
  std::string name;
  std::shared_ptr<const kernels::Operation> op;
  std::vector<ValueData*> inputs;
  std::vector<NodeData*> controls;
  std::vector<std::unique_ptr<ValueData>> outputs;
  ValueData done{.node = this, .port = kDonePort};
  std::string device;
  std::vector<NodeData*> colocation;
  std::vector<FunctionData*> functions;  // Cond and body; then and else; a Case's branches; or a call's one.
  std::string gradient_rule;             // Empty for the op's own.
  Location where;
  bool fetchable = true;
};

// The body of a loop, a branch or a function.
struct FunctionData : Block {
  std::string name;
  int revision = 0;  // Counts the changes since a node first called it.
  std::vector<NodeData*> callers;

  // The values that it captures become arguments, after the others, when its first caller is made.
  std::vector<ValueData*> arguments;
  std::vector<ValueData*> captures;
  std::vector<NodeData*> awaited;  // Outer nodes that its callers must wait for.
  std::vector<ValueData*> results;

  // What stands here for values of other blocks.
  absl::flat_hash_map<ValueData*, ValueData*> reached;
  // For the gradient of `forward`, while it is being built: gives a value of that function as one of this or of a
  // block around it.
  const Block* forward = nullptr;
  std::function<Value(const Value&)> recall;

  // Every call runs the effects, in the order of the program for each resource.
  struct Uses {
    NodeData* last_effect = nullptr;
    std::vector<NodeData*> reads_since;
  };
  std::vector<NodeData*> effects;
  absl::flat_hash_map<const ValueData*, Uses> uses;

  // For a loop's body: the loop variables that gradients have added, by what each one records. Null is the trip count.
  absl::flat_hash_map<const ValueData*, int> recorders;
};

// All that a Variable is, without the handles that would keep its own graph alive.
struct VariableData {
  ValueData* handle;
  ValueData* initial;
  NodeData* initializer;
  bool trainable;
};

// What a Function came to for one signature.
struct Recording {
  FunctionData* function = nullptr;
  std::any like;  // The structure of its results.
  size_t results = 0;
};

struct GraphData : std::enable_shared_from_this<GraphData> {
  static constexpr int kProducerVersion = 1994;  // TensorFlow 2.18's.

  // Held while anything below, or any node, is changed or exported.
  std::recursive_mutex mutex;
  Block top{this};
  std::deque<FunctionData> functions;
  std::vector<VariableData> variables;
  NodeData* initializer = nullptr;  // Of all variables, unless there are new ones.
  bool finalized = false;

  // Nodes of the top block that have changed since they were added, in order.
  std::vector<NodeData*> changes;
  std::atomic<uint64_t> version = 0;  // Grows with each node of the top block, and each change.

  // These two are emptied when the Graph goes, since their items may hold the graph.
  std::map<std::string, std::vector<std::any>> collections;
  std::map<std::pair<std::shared_ptr<const void>, std::string>, Recording> recordings;  // By Function and signature.
};

inline Value Handle(ValueData& value) { return Value({value.node->block->graph->shared_from_this(), &value}); }
inline Node Handle(NodeData& node) { return Node({node.block->graph->shared_from_this(), &node}); }

// Holds a graph's mutex in order to change it. Throws if the graph is finalised, quoting `where`.
class Editing {
 public:
  explicit Editing(GraphData& graph, std::optional<Location> where = std::nullopt);

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

// These need an Editing.

// Adds a node that has its name, op and outputs, and links it to its inputs and controls.
NodeData& Insert(Block& block, std::unique_ptr<NodeData> node);
void AddInput(NodeData& node, ValueData& input);
void AddControl(NodeData& node, NodeData& before);
// Binds the node's op anew, with these attributes changed.
void SetAttrs(NodeData& node, const Attrs& changes);
// Notes that the node or function has changed, and so have all that call it.
void Touch(NodeData& node);
void Touch(FunctionData& function);

// The nodes that `roots` depend on for their values, each after its inputs as far as cycles allow.
std::vector<NodeData*> DataAncestors(const std::vector<NodeData*>& roots);

// Throws unless TensorFlow would take `name` as that of a node.
void CheckNodeName(std::string_view name);

}  // namespace graphmill::internal
