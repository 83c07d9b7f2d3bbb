#pragma once

#include <memory>
#include <optional>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "client/internal/graph_data.h"
#include "protos/graph.pb.h"

namespace graphmill::internal {

// Keeps one master's copy of a graph up to date. Not thread-safe, but safe beside threads that build the graph.
//
// A master's graph only grows. So a node that has changed since it was sent is sent again under a new name, with all
// that depends on it, and later steps use those names.
class Exporter {
 public:
  explicit Exporter(std::shared_ptr<GraphData> graph, bool add_shapes = false)
      : graph_(std::move(graph)), add_shapes_(add_shapes) {}

  const GraphData& graph() const { return *graph_; }

  // Quick, and takes no lock.
  bool is_current() const { return graph_->version == version_; }

  // Calls `send` with all that the master lacks. If that throws, the next call offers it again.
  void Update(absl::FunctionRef<void(tensorflow::GraphDef&)> send);

  // What the master calls a node or value of the graph's top block, as of the last Update(): "node" or "node:0".
  std::string NameOf(const NodeData& node) const;
  std::string NameOf(const ValueData& value) const;

  // Text from the master, such as an error or a trace's label, with the graph's own names in place of those above.
  static std::string WithOwnNames(std::string text);

  // The line that made the node that the master calls `name`, be it inside a function.
  std::optional<Location> Locate(std::string_view name) const;

 private:
  using Renamings = absl::flat_hash_map<const NodeData*, std::string>;
  class Writer;

  std::shared_ptr<GraphData> graph_;
  const bool add_shapes_;
  uint64_t version_ = 0;
  size_t nodes_sent_ = 0;
  size_t changes_seen_ = 0;
  int updates_ = 0;
  Renamings renamings_;
  absl::flat_hash_set<std::string> functions_sent_;
};

}  // namespace graphmill::internal
