#include "compiler/source_graph.h"

#include <absl/strings/numbers.h>

#include "common/spelling.h"
#include "compiler/node_reader.h"

namespace graphmill::compiler {

Status SourceGraph::Extend(tensorflow::GraphDef extension) {
  GM_ASSIGN_OR_RETURN(const std::vector<std::string> functions, library_.Add(std::move(*extension.mutable_library())));
  const int old_size = graph_.size();
  Status status = CatchOutOfMemory([&] { return AddNodes(extension); });
  if (status.ok()) return status;

  for (const std::string& function : functions) library_.Remove(function);
  absl::erase_if(ids_, [&](const auto& entry) { return entry.second >= old_size; });
  absl::erase_if(first_in_group_, [&](const auto& entry) { return entry.second >= old_size; });
  graph_.nodes.resize(old_size);
  return status;
}

Status SourceGraph::AddNodes(const tensorflow::GraphDef& extension) {
  const Attrs no_caller;
  NodeReader reader(library_, no_caller, allow_internal_ops_);
  NodeId id = graph_.size();
  ids_.reserve(ids_.size() + extension.node_size());
  for (const tensorflow::NodeDef& proto : extension.node()) {
    GM_ASSIGN_OR_RETURN(Node node, reader.Read(proto));
    const NodeId added = graph_.Add(std::move(node));
    if (!ids_.emplace(graph_[added].name, added).second) {
      return InvalidArgument("Node '", proto.name(), "' is not unique: the graph has another of that name");
    }
  }
  // Edges come second, since a node may precede its inputs.
  for (const tensorflow::NodeDef& proto : extension.node()) {
    Node& node = graph_[id];
    for (const std::string& input : proto.input()) {
      const StatusOr<Endpoint> source = Find(input, "input");
      if (!source.ok())
        return AtNode(node.name, InvalidArgument("Node '", node.name, "': ", source.status().message()));
      (source->port == kControlPort ? node.controls : node.inputs).push_back(*source);
    }
    for (const std::string_view name : ColocationNames(proto)) {
      const auto named = ids_.find(name);
      node.colocated_with.push_back(named != ids_.end() ? named->second
                                                        : first_in_group_.emplace(std::string(name), id).first->second);
    }
    ++id;
  }
  return OkStatus();
}

StatusOr<Endpoint> SourceGraph::Find(std::string_view name, std::string_view purpose) const {
  std::string_view node = name;
  int port = 0;
  if (name.starts_with('^')) {
    node.remove_prefix(1);
    port = kControlPort;
  } else if (const size_t colon = name.rfind(':'); colon != std::string_view::npos) {
    node = name.substr(0, colon);
    if (!absl::SimpleAtoi(ToAbsl(name.substr(colon + 1)), &port) || port < 0) {
      return InvalidArgument("The ", purpose, " '", name, "' is not of the form 'node' or 'node:0'");
    }
  }
  if (const auto found = ids_.find(node); found != ids_.end()) return Endpoint{found->second, port};
  std::vector<std::string_view> names;
  names.reserve(ids_.size());
  for (const auto& [known, id] : ids_) names.push_back(known);
  return NotFound("The ", purpose, " '", name, "' was not found in the graph", DidYouMean(node, names));
}

}  // namespace graphmill::compiler
