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
    {"SavedModel", "saved_model_schema_version"},
    {"MetaGraphDef", "object_graph_def"},
    {"MetaGraphDef.MetaInfoDef",
     "any_info function_aliases meta_graph_version stripped_default_attrs stripped_op_list tensorflow_git_version "
     "tensorflow_version"},
    {"SaverDef", "keep_checkpoint_every_n_hours max_to_keep save_tensor_name sharded version"},
    {"CollectionDef", "bytes_list float_list int64_list"},
    {"SignatureDef", "method_name"},
    {"TensorInfo.CompositeTensor", "type_spec"},
};

bool IsIgnoredField(std::string_view message, std::string_view field) {
  return std::ranges::any_of(kIgnoredFields, [&](const auto& ignored) {
    return message == ignored.message && absl::StrContains(Cat(" ", ignored.fields, " "), Cat(" ", field, " "));
  });
}

}  // namespace

Status ParseBinaryOrText(const std::string& path, std::string_view bytes, google::protobuf::Message& message) {
  const std::string& kind = message.GetDescriptor()->name();
  if (bytes.size() > std::numeric_limits<int>::max()) return InvalidArgument(path, " exceeds a ", kind, "'s 2 GiB");
  const google::protobuf::LogSilencer only_our_errors;
  if (path.ends_with(".pbtxt") || IsText(bytes)) return ParseTextProto(path, bytes, IsIgnoredField, message);
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return OkStatus();
  return InvalidArgument(path, " is cut off, or is not a ", kind);
}

StatusOr<tensorflow::GraphDef> ParseGraphDef(const std::string& path, std::string_view bytes) {
  tensorflow::GraphDef graph;
  GM_RETURN_IF_ERROR(ParseBinaryOrText(path, bytes, graph));
  return graph;
}

}  // namespace graphmill::client
