#include "client/trace.h"

#include <algorithm>

#include "client/error.h"
#include "client/files.h"
#include "client/text_proto.h"
#include "client/trace/contents.h"
#include "client/trace/labels.h"
#include "protos/master.pb.h"

namespace graphmill {
namespace {

using SharedContents = std::shared_ptr<const Trace::Contents>;

// TensorFlow writes many fields that protos/ leaves out. Only one at the top can tell of a wrong file.
bool IsIgnoredField(std::string_view message, std::string_view field) {
  return message != "RunMetadata" || field == "cost_graph" || field == "function_graphs" || field == "session_metadata";
}

StatusOr<std::string> TextToBinary(std::string_view source, std::string_view text) {
  const google::protobuf::LogSilencer names_need_not_be_utf8;
  google::protobuf::Arena arena;
  auto& metadata = *google::protobuf::Arena::CreateMessage<tensorflow::RunMetadata>(&arena);
  const Status parsed = client::ParseTextProto(source, text, IsIgnoredField, metadata);
  if (!parsed.ok()) return Prefixed("Cannot read a RunMetadata in text form", parsed);
  return metadata.SerializeAsString();
}

StatusOr<SharedContents> ReadEitherForm(std::string_view source, std::string bytes) {
  if (bytes.empty()) return InvalidArgument(source, " is empty");
  if (client::IsText(bytes)) {
    GM_ASSIGN_OR_RETURN(bytes, TextToBinary(source, bytes));
  }
  StatusOr<SharedContents> contents = Trace::Contents::Read(std::move(bytes));
  if (!contents.ok()) return InvalidArgument(source, " ", contents.status().message());
  if ((*contents)->devices.empty()) {
    return InvalidArgument(source, " holds no step stats. Save the RunMetadata of a step that ran with FULL_TRACE");
  }
  return contents;
}

const Trace::Device& FindDevice(const Trace& trace, std::string_view node) {
  for (int device = 0; device < trace.devices().size(); ++device) {
    if (trace.FindNode(device, client::NodeOfTensor(node))) return trace.devices()[device];
  }
  const bool bounded = std::ranges::any_of(trace.devices(), &Trace::Device::runs_left_out);
  throw Error(NotFound("The trace has no run of node '", node, "'. A node does not run if the step does not need it, ",
                       "if it is fed, or if it is in a branch not taken",
                       bounded ? ". Also, this trace reached its bound and left later runs out" : ""));
}

}  // namespace

Trace::Trace(SharedContents contents) : contents_(std::move(contents)) {}

Trace::Trace(const tensorflow::RunMetadata& metadata)
    : Trace(ValueOrThrow(Contents::Read(metadata.SerializeAsString()))) {}

Trace Trace::Parse(std::string_view run_metadata) {
  return Trace(ValueOrThrow(ReadEitherForm("The trace", std::string(run_metadata))));
}

Trace Trace::Load(const std::string& path) {
  return Trace(ValueOrThrow(ReadEitherForm(path, ValueOrThrow(client::ReadFile(path)))));
}

std::string Trace::Serialize() const { return contents_->bytes; }

std::span<const Trace::Device> Trace::devices() const { return contents_->devices; }
std::span<const Trace::Node> Trace::nodes() const { return contents_->nodes; }
std::span<const Trace::Edge> Trace::edges() const { return contents_->edges; }
std::span<const Trace::Run> Trace::runs() const { return contents_->runs; }
std::span<const Trace::Transfer> Trace::transfers() const { return contents_->transfers; }
int64_t Trace::duration() const { return contents_->duration; }

std::optional<int> Trace::FindNode(int device, std::string_view name) const {
  const auto found = contents_->node_indices.find(std::pair(device, name));
  return found == contents_->node_indices.end() ? std::nullopt : std::optional(found->second);
}

std::string Trace::DeviceOf(std::string_view node) const { return std::string(FindDevice(*this, node).name); }
std::string Trace::TaskOf(std::string_view node) const { return FindDevice(*this, node).task; }

}  // namespace graphmill
