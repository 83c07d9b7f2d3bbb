#include "cli/graph_file.h"

#include <algorithm>
#include <limits>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include "cli/files.h"

namespace graphmill::cli {
namespace {

constexpr int kMaxNesting = 100;  // Protobuf's limit for the binary form.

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

// Protobuf tells of an unknown field only in words: Message type "tensorflow.NodeDef" has no field named "x".
bool IsAboutIgnoredField(const std::string& warning) {
  const std::vector<std::string> pieces = absl::StrSplit(warning, '"');
  return pieces.size() == 5 && std::ranges::any_of(kIgnoredFields, [&](const auto& ignored) {
           return pieces[1] == Cat("tensorflow.", ignored.message) &&
                  absl::StrContains(Cat(" ", ignored.fields, " "), Cat(" ", pieces[3], " "));
         });
}

class FirstMistake : public google::protobuf::io::ErrorCollector {
 public:
  explicit FirstMistake(std::string_view path) : path_(path) {}

  const Status& status() const { return status_; }

  void AddError(int line, int column, const std::string& message) override {
    status_.Update(InvalidArgument(path_, ":", line + 1, ":", column + 1, ": ", message));
  }
  void AddWarning(int line, int column, const std::string& message) override {
    if (!IsAboutIgnoredField(message)) AddError(line, column, message);
  }

 private:
  std::string_view path_;
  Status status_;
};

Status ParseText(const std::string& path, const std::string& bytes, tensorflow::GraphDef& graph) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return InvalidArgument(path, " is in UTF-16. Save it as UTF-8");
  }
  const absl::string_view text = absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  google::protobuf::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  FirstMistake mistake(path);
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&mistake);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.Parse(&input, &graph) && mistake.status().ok()) return InvalidArgument(path, " is not a text GraphDef");
  return mistake.status();
}

// The name is not enough: tf.io.write_graph writes text by default, whatever the file is called.
bool IsText(const std::string& path, const std::string& bytes) {
  return path.ends_with(".pbtxt") ||
         std::ranges::none_of(bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

}  // namespace

StatusOr<tensorflow::GraphDef> ReadGraph(const std::string& path) {
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (bytes.size() > std::numeric_limits<int>::max()) return InvalidArgument(path, " exceeds a GraphDef's 2 GiB");
  const google::protobuf::LogSilencer only_our_errors;
  tensorflow::GraphDef graph;
  if (IsText(path, bytes)) {
    GM_RETURN_IF_ERROR(ParseText(path, bytes, graph));
  } else if (!graph.ParseFromString(bytes)) {
    return InvalidArgument(path, " is cut off, or is not a GraphDef (a SavedModel or MetaGraphDef is not one)");
  }
  if (graph.node().empty()) return InvalidArgument(path, " holds no nodes");
  return graph;
}

}  // namespace graphmill::cli
