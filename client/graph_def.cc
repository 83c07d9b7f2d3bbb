#include "client/graph_def.h"

#include <algorithm>
#include <limits>

#include <absl/strings/match.h>

#include "client/text_proto.h"

namespace graphmill::client {
namespace {

// What TensorFlow writes but protos/ leaves out, because it has no bearing on a step.
constexpr struct {
  const char* message;
  const char* fields;
} kIgnoredFields[] = {
    {"GraphDef", "debug_info version"},
    {"NodeDef", "experimental_debug_info experimental_type"},
    {"FunctionDefLibrary", "gradient registered_gradients"},
    {"FunctionDef", "arg_attr attr resource_arg_unique_id"},
    {"OpDef",
     "allows_uninitialized_input deprecation description is_aggregate is_commutative is_distributed_communication "
     "summary"},
    {"OpDef.ArgDef", "description experimental_full_type handle_data is_ref"},
    {"OpDef.AttrDef", "allowed_values description has_minimum minimum"},
    {"ResourceHandleProto", "dtypes_and_shapes hash_code maybe_type_name"},
};

bool IsIgnoredField(std::string_view message, std::string_view field) {
  return std::ranges::any_of(kIgnoredFields, [&](const auto& ignored) {
    return message == ignored.message && absl::StrContains(Cat(" ", ignored.fields, " "), Cat(" ", field, " "));
  });
}

}  // namespace

StatusOr<tensorflow::GraphDef> ParseGraphDef(const std::string& path, std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) return InvalidArgument(path, " exceeds a GraphDef's 2 GiB");
  const google::protobuf::LogSilencer only_our_errors;
  tensorflow::GraphDef graph;
  if (path.ends_with(".pbtxt") || IsText(bytes)) {
    GM_RETURN_IF_ERROR(ParseTextProto(path, bytes, IsIgnoredField, graph));
  } else if (!graph.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return InvalidArgument(path, " is cut off, or is not a GraphDef (a SavedModel or MetaGraphDef is not one)");
  }
  return graph;
}

}  // namespace graphmill::client
