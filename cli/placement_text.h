#pragma once

#include <string>

#include "protos/graph.pb.h"
#include "protos/step_stats.pb.h"

namespace graphmill::cli {

// For each device, a short paragraph of the nodes that ran there, in the order in which they first did. Nodes that
// are not in `graph`, such as transfers and the insides of functions, are only counted.
std::string PlacementText(const tensorflow::StepStats& stats, const tensorflow::GraphDef& graph);

}  // namespace graphmill::cli
