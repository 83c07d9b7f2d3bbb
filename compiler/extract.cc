#include "compiler/extract.h"

#include <absl/container/flat_hash_map.h>

#include "compiler/source_graph.h"

namespace graphmill::compiler {
namespace {

class Extractor {
 public:
  Extractor(const SourceGraph& source, const StepSignature& step) : source_(source), step_(step) {}

  StatusOr<Graph> Run() {
    GM_RETURN_IF_ERROR(ReadReplacements());
    for (int edge = 0; edge < step_.fetches.size(); ++edge) GM_RETURN_IF_ERROR(AddFetch(edge));
    for (const std::string& name : step_.targets) {
      GM_ASSIGN_OR_RETURN(const Endpoint target, source_.Find(name, "target"));
      graph_[Import(After(target.node), nullptr).node].required = true;
    }
    // The list of nodes is its own work list.
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Node& node = graph_[id];
      if (node.origin == kNoNode) continue;
      for (int i = 0; i < node.inputs.size(); ++i) {
        node.inputs[i] = Import(node.inputs[i], i < node.op->inputs.size() ? &node.op->inputs[i] : nullptr);
      }
      for (Endpoint& control : node.controls) control = Import(control, nullptr);
    }
    return std::move(graph_);
  }

 private:
  struct Feed {
    int edge;
    NodeId node = kNoNode;
  };

  Status ReadReplacements() {
    for (int edge = 0; edge < step_.feeds.size(); ++edge) {
      GM_ASSIGN_OR_RETURN(const Endpoint fed, FindTensor(step_.feeds[edge], "feed"));
      if (!feeds_.emplace(fed, Feed{edge}).second) return InvalidArgument("'", step_.feeds[edge], "' is fed twice");
    }
    for (const StepSignature::Connection& connection : step_.connections) {
      GM_ASSIGN_OR_RETURN(const Endpoint from, FindTensor(connection.from, "from_tensor"));
      GM_ASSIGN_OR_RETURN(const Endpoint to, FindTensor(connection.to, "to_tensor"));
      if (feeds_.contains(to) || !connections_.emplace(to, from).second) {
        return InvalidArgument("'", connection.to, "' is fed twice");
      }
    }
    return OkStatus();
  }

  Status AddFetch(int edge) {
    const std::string& name = step_.fetches[edge];
    GM_ASSIGN_OR_RETURN(const Endpoint fetched, FindTensor(name, "fetch"));
    const Endpoint value = Import(fetched, nullptr);
    const kernels::ArgType* type = graph_[value.node].output_type(value.port);
    if (type == nullptr) return OkStatus();  // The node has a problem, which validation reports.
    const Attrs attrs = {{"T", type->dtype}, {"edge", int64_t{edge}}};
    graph_[graph_.Add(MakeNode(Cat("_fetch_", name), "_Fetch", attrs, {value}))].required = true;
    return OkStatus();
  }

  StatusOr<Endpoint> FindTensor(const std::string& name, std::string_view purpose) const {
    GM_ASSIGN_OR_RETURN(const Endpoint tensor, source_.Find(name, purpose));
    const Node& node = source_.graph()[tensor.node];
    if (tensor.port == kControlPort || (node.problem.ok() && node.output_type(tensor.port) == nullptr)) {
      return InvalidArgument("The ", purpose, " '", name, "' names no tensor: ", node.name, " (", node.op->name,
                             ") has ", node.op->outputs.size(), " outputs");
    }
    return tensor;
  }

  // Where the step gets `wanted`. The consumer's type serves for a tensor that is fed because we lack its op.
  Endpoint Import(Endpoint wanted, const kernels::ArgType* consumer_type) {
    if (const auto connection = connections_.find(wanted); connection != connections_.end())
      wanted = connection->second;
    const Node& original = source_.graph()[wanted.node];
    // To wait for a placeholder is to wait for its value.
    const bool awaits_value = wanted.port == kControlPort && original.op->name.starts_with("Placeholder");
    const Endpoint value = awaits_value ? Endpoint{wanted.node, 0} : wanted;
    if (const auto found = feeds_.find(value); found != feeds_.end()) {
      Feed& feed = found->second;
      const kernels::ArgType* type = original.problem.ok() ? original.output_type(value.port) : consumer_type;
      if (feed.node == kNoNode && type != nullptr) {
        const Attrs attrs = {
            {"T", type->dtype}, {"edge", int64_t{feed.edge}}, {"node", original.name}, {"port", int64_t{value.port}}};
        feed.node = graph_.Add(MakeNode(Cat("_feed_", step_.feeds[feed.edge]), "_Feed", attrs));
      }
      if (feed.node != kNoNode) return {feed.node, awaits_value ? kControlPort : 0};
    }
    const auto [entry, is_new] = ids_.try_emplace(wanted.node, graph_.size());
    if (is_new) {
      Node& copy = graph_[graph_.Add(original)];
      copy.origin = wanted.node;
      copy.colocated_with.clear();  // The session's placer has seen these, and knows the node by its origin.
    }
    return {entry->second, wanted.port};
  }

  const SourceGraph& source_;
  const StepSignature& step_;
  Graph graph_;
  absl::flat_hash_map<NodeId, NodeId> ids_;
  absl::flat_hash_map<Endpoint, Feed> feeds_;
  absl::flat_hash_map<Endpoint, Endpoint> connections_;
};

}  // namespace

StatusOr<Graph> Extract(const SourceGraph& source, const StepSignature& step) { return Extractor(source, step).Run(); }

}  // namespace graphmill::compiler
