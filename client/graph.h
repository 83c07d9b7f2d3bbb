#pragma once

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/scopes.h"

namespace graphmill {

namespace internal {
struct GraphData;
}  // namespace internal

class Graph;
class Variable;

// Makes a thread's ops go to `graph`, with no other scope in force.
class GraphScope : Scope {
 public:
  explicit GraphScope(const Graph& graph);
};

struct ExportOptions {
  bool add_shapes = false;  // As each node's `_output_shapes`, and each loop's `output_shapes`.
  bool text = false;
};

struct ImportOptions {
  std::string prefix;  // A name scope for the new nodes. Without one, a name that is taken is an error.
  std::map<std::string, Value> inputs;  // Values of this graph to use in place of the file's tensors of those names.
};

// While a Graph lives, the ops of the thread that made it are recorded in it rather than run. Other threads can join
// in through a GraphScope. It must be destroyed by the thread that made it; its values and sessions may outlive it.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Whether this thread's ops go to this graph, and not to a function of it.
  bool is_current() const;

  // In the order of their making. Those inside functions are not listed.
  std::vector<Node> nodes() const;
  // These throw NOT_FOUND if there is none. A value's name is "node:1", or "node" for the first output.
  Node node(std::string_view name) const;
  Value value(std::string_view name) const;

  // `name` within the current name scope, with a suffix if that is taken. Case is ignored.
  std::string UniqueName(std::string_view name, bool mark_as_used = true) const;

  std::vector<Variable> variables() const;
  // Gives every variable so far its initial value.
  Value initializer(Location where = Location()) const;

  // Any further change throws, which catches a training loop that adds nodes in each step.
  void Finalize(bool finalized = true) const;
  bool finalized() const;

  // Sessions refuse these from then on.
  void PreventFeeding(const Value& value) const;
  void PreventFetching(const Value& value) const;  // Any output of its node.
  bool IsFeedable(const Value& value) const;
  bool IsFetchable(const Value& value) const;

  // Lists of anything, by key, for parts of a program to find each other's work. They are not exported.
  void AddToCollection(const std::string& key, std::any item) const;
  std::vector<std::any> Collection(const std::string& key) const;
  // Only the values, nodes and variables whose names start with a match of the regular expression.
  std::vector<std::any> Collection(const std::string& key, const std::string& scope) const;
  // The list itself, which stays valid, and is not guarded against other threads.
  std::vector<std::any>& MutableCollection(const std::string& key) const;
  std::vector<std::string> CollectionKeys() const;

  // As a GraphDef, which TensorFlow reads too.
  std::string Export(const ExportOptions& options = {}) const;
  // Adds the nodes of a GraphDef, binary or text, with any `_output_shapes`, under the current name and device scopes.
  // Its variables keep their shared names. Throws, and adds none, if it is malformed or needs an op that graphmill
  // lacks.
  std::vector<Node> Import(std::string_view graph_def, const ImportOptions& options = {},
                           Location where = Location()) const;

  // The GraphDef version that is exported.
  int producer_version() const;

  // For the library itself.
  const std::shared_ptr<internal::GraphData>& data() const { return data_; }

 private:
  std::shared_ptr<internal::GraphData> data_;
  GraphScope scope_{*this};
};

// A measure of a node, such as "flops", if its op has one and the shapes that it needs are known. "flops" is built
// in for matrix products, elementwise arithmetic and reductions.
using Statistic = std::function<std::optional<int64_t>(const Node&)>;
void RegisterStatistic(const std::string& op, const std::string& name, Statistic statistic);
std::optional<int64_t> StatisticOf(const Node& node, const std::string& name);
// The sum over the nodes that have it.
int64_t StatisticOf(const Graph& graph, const std::string& name);

}  // namespace graphmill
