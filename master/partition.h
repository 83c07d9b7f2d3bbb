#pragma once

#include <map>
#include <span>

#include "common/cluster_spec.h"
#include "compiler/graph.h"

namespace graphmill::master {

// Cuts a placed graph into one for each task that has nodes, by index into `tasks`.
//
// An edge between tasks becomes a _Send and a _Recv, which the consumers on one task share. Every task with nodes in
// a loop that spans tasks follows that loop's condition, so that all go through the same iterations.
std::map<int, compiler::Graph> Partition(compiler::Graph graph, std::span<const TaskId> tasks);

}  // namespace graphmill::master
