#pragma once

#include <string>
#include <string_view>

#include "common/cluster_spec.h"
#include "compiler/graph.h"

namespace graphmill::compiler {

// An output as the client knows it, even if a _Feed or a _Recv stands in for it. It lasts as long as the graph.
struct Origin {
  std::string_view node;
  int port;
};

inline Origin OriginOf(const Node& node, int port) {
  if (node.role != Role::kFeed && node.role != Role::kRecv) return {node.name, port};
  return {node.op->attr<std::string>("node"),
          port == kControlPort ? kControlPort : static_cast<int>(node.op->attr<int64_t>("port"))};
}

// "node", "node:1" or "^node".
inline std::string ToString(const Origin& origin) {
  if (origin.port == kControlPort) return Cat("^", origin.node);
  return origin.port == 0 ? std::string(origin.node) : Cat(origin.node, ":", origin.port);
}

// The task at the other end of a _Send or a _Recv.
inline TaskId PeerOf(const Node& node) {
  return {node.op->attr<std::string>("job"), static_cast<int>(node.op->attr<int64_t>("task"))};
}

}  // namespace graphmill::compiler
