#pragma once

#include <string>

#include "common/cluster_spec.h"
#include "compiler/graph.h"
#include "protos/graph.pb.h"

namespace graphmill::compiler {

// A partition for a client to look at, with every node on `device`.
void ToGraphDef(const Graph& partition, const TaskId& task, tensorflow::GraphDef& proto);

// A partition for another task to run. Parsing checks all that the executor relies on.
StatusOr<std::string> SerializePartition(const Graph& partition);
StatusOr<Graph> ParsePartition(const std::string& bytes);

}  // namespace graphmill::compiler
