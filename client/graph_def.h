#pragma once

#include <string>
#include <string_view>

#include "common/status.h"
#include "protos/graph.pb.h"

namespace graphmill::client {

// Reads a GraphDef or a SavedModel in either form. Errors name `path` and, in a text, the line and column.
Status ParseBinaryOrText(const std::string& path, std::string_view bytes, google::protobuf::Message& message);
StatusOr<tensorflow::GraphDef> ParseGraphDef(const std::string& path, std::string_view bytes);

}  // namespace graphmill::client
