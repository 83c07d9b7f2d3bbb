#pragma once

#include <string>

#include "common/status.h"
#include "protos/graph.pb.h"

namespace graphmill::cli {

// Reads a GraphDef in binary or text form. Errors name the file and, in a text, the line and column.
StatusOr<tensorflow::GraphDef> ReadGraph(const std::string& path);

}  // namespace graphmill::cli
