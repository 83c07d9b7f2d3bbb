#pragma once

#include <string>
#include <vector>

#include "compiler/graph.h"

namespace graphmill::compiler {

class SourceGraph;

// Which step a client means, by the names of tensors and nodes.
struct StepSignature {
  // Consumers of `to` get the value of `from` instead.
  struct Connection {
    friend auto operator<=>(const Connection&, const Connection&) = default;
    std::string from;
    std::string to;
  };

  friend auto operator<=>(const StepSignature&, const StepSignature&) = default;

  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<Connection> connections;
};

// The nodes that a step needs, in time proportional to their number. Feeds that are used become _Feed nodes, and
// fetches _Fetch nodes, whose `edge` is their position in the signature.
StatusOr<Graph> Extract(const SourceGraph& source, const StepSignature& step);

}  // namespace graphmill::compiler
