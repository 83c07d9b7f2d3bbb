#include "client/text_proto.h"

#include <algorithm>
#include <limits>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

namespace graphmill::client {
namespace {

constexpr int kMaxNesting = 100;  // Protobuf's limit for the binary form.

class FirstMistake : public google::protobuf::io::ErrorCollector {
 public:
  FirstMistake(std::string_view source, IgnoredFields is_ignored) : source_(source), is_ignored_(is_ignored) {}

  const Status& status() const { return status_; }

  void AddError(int line, int column, const std::string& message) override {
    const bool at_end = absl::EndsWith(message, "got: ") || absl::StrContains(message, "Unexpected end of string") ||
                        absl::EndsWith(message, "found \"\".");
    status_.Update(InvalidArgument(source_, ":", line + 1, ":", column + 1, ": ", at_end ? "The text is cut off. " : "",
                                   absl::StrReplaceAll(message, {{"\"graphmill.tensorflow.", "\"tensorflow."}})));
  }

  // Protobuf tells of an unknown field only in words: Message type "a.b.NodeDef" has no field named "x".
  void AddWarning(int line, int column, const std::string& message) override {
    const std::vector<absl::string_view> pieces = absl::StrSplit(message, '"');
    if (pieces.size() != 5 ||
        !is_ignored_(ToStd(absl::StripPrefix(pieces[1], "graphmill.tensorflow.")), ToStd(pieces[3]))) {
      AddError(line, column, message);
    }
  }

 private:
  std::string_view source_;
  IgnoredFields is_ignored_;
  Status status_;
};

// The text names what an Any holds by TensorFlow's package, and ours is nested in graphmill's.
class AnyTypeFinder : public google::protobuf::TextFormat::Finder {
  const google::protobuf::Descriptor* FindAnyType(const google::protobuf::Message& /*any*/,
                                                  const std::string& /*prefix*/,
                                                  const std::string& name) const override {
    return google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName("graphmill." + name);
  }
};

bool IsUtf16(std::string_view bytes) { return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"); }

}  // namespace

bool IsText(std::string_view bytes) {
  return IsUtf16(bytes) ||
         std::ranges::none_of(bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

Status ParseTextProto(std::string_view source, std::string_view text, IgnoredFields is_ignored,
                      google::protobuf::Message& message) {
  if (IsUtf16(text)) return InvalidArgument(source, " is in UTF-16. Save it as UTF-8");
  if (text.size() > std::numeric_limits<int>::max()) return InvalidArgument(source, " exceeds protobuf's 2 GiB");
  text = ToStd(absl::StripPrefix(ToAbsl(text), "\xEF\xBB\xBF"));
  google::protobuf::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  FirstMistake mistake(source, is_ignored);
  const AnyTypeFinder finder;
  google::protobuf::TextFormat::Parser parser;
  parser.SetFinder(&finder);
  parser.RecordErrorsTo(&mistake);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.Parse(&input, &message) && mistake.status().ok()) {
    return InvalidArgument(source, " is not a text ", message.GetDescriptor()->name());
  }
  return mistake.status();
}

}  // namespace graphmill::client
