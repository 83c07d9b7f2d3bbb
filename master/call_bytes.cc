#include "master/call_bytes.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "common/allocator.h"
#include "common/tensor_proto.h"
#include "worker/wire.h"

namespace graphmill::master {
namespace {

namespace tf = tensorflow;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// The numbers of the nested fields that lead from a message to a tensor's content. The first is repeated.
using Path = std::span<const int>;

constexpr int kContent = tf::TensorProto::kTensorContentFieldNumber;
constexpr int kInNamed = tf::NamedTensorProto::kTensorFieldNumber;

template <class Message>
constexpr std::array kPath = {0};
template <>
constexpr std::array<int, 3> kPath<tf::RunStepRequest> = {tf::RunStepRequest::kFeedFieldNumber, kInNamed, kContent};
template <>
constexpr std::array<int, 3> kPath<tf::RunStepResponse> = {tf::RunStepResponse::kTensorFieldNumber, kInNamed, kContent};
template <>
constexpr std::array<int, 2> kPath<tf::RunCallableRequest> = {tf::RunCallableRequest::kFeedFieldNumber, kContent};
template <>
constexpr std::array<int, 2> kPath<tf::RunCallableResponse> = {tf::RunCallableResponse::kFetchFieldNumber, kContent};

auto& Entries(tf::RunStepRequest& request) { return *request.mutable_feed(); }
auto& Entries(tf::RunStepResponse& response) { return *response.mutable_tensor(); }
auto& Entries(tf::RunCallableRequest& request) { return *request.mutable_feed(); }
auto& Entries(tf::RunCallableResponse& response) { return *response.mutable_fetch(); }

tf::TensorProto& TensorIn(tf::TensorProto& entry) { return entry; }
tf::TensorProto& TensorIn(tf::NamedTensorProto& entry) { return *entry.mutable_tensor(); }

Status CheckFitsInACall(size_t bytes) {
  if (bytes <= INT32_MAX) return OkStatus();
  return ResourceExhausted("A message of ", bytes,
                           " bytes is larger than the 2 GiB that one call can carry. Feed or fetch less at a time");
}

Status Malformed(const google::protobuf::Message& message) {
  return InvalidArgument("The message is not a well-formed ", message.GetDescriptor()->name());
}

uint32_t TagOf(int field) { return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED); }

// What comes before the `size` bytes of a field.
std::string Header(int field, uint64_t size) {
  uint8_t bytes[16];
  return {bytes,
          CodedOutputStream::WriteVarint64ToArray(size, CodedOutputStream::WriteTagToArray(TagOf(field), bytes))};
}

// Copies a message to `rest`, but for the large contents at the end of `path`.
bool Sift(CodedInputStream& in, Path path, bool is_outermost, std::string& rest, std::vector<Tensor>& contents) {
  google::protobuf::io::StringOutputStream sink(&rest);
  CodedOutputStream out(&sink);
  while (const uint32_t tag = in.ReadTag()) {
    if (tag != TagOf(path.front())) {
      if (!WireFormatLite::SkipField(&in, tag, &out)) return false;
      continue;
    }
    int size = 0;
    if (!in.ReadVarintSizeAsInt(&size) || size > in.BytesUntilLimit()) return false;
    if (is_outermost) contents.emplace_back();
    std::string kept;
    if (path.size() > 1) {
      const CodedInputStream::Limit outer = in.PushLimit(size);
      if (!Sift(in, path.subspan(1), /*is_outermost=*/false, kept, contents)) return false;
      in.PopLimit(outer);
    } else {
      Tensor& content = contents.back() = size >= kLargeBufferBytes ? Tensor(DType::kUInt8, {size}) : Tensor();
      if (!(content.defined() ? in.ReadRaw(content.raw(), size) : in.ReadString(&kept, size))) return false;
    }
    out.WriteString(Header(path.front(), kept.size()));
    out.WriteString(kept);
  }
  return in.ConsumedEntireMessage();
}

}  // namespace

template <class Message>
StatusOr<Tensor> Laden<Message>::TakeTensor(int index) {
  tf::TensorProto& proto = TensorIn(Entries(message)[index]);
  const Tensor content = index < contents.size() ? std::move(contents[index]) : Tensor();
  return content.defined() ? FromProto(proto, content) : FromProto(proto);
}

template <class Message>
void Laden<Message>::SetTensor(int index, const Tensor& tensor) {
  tf::TensorProto& proto = TensorIn(Entries(message)[index]);
  if (tensor.dtype() == DType::kString) return PackStrings(tensor, proto);
  if (!IsPlain(tensor.dtype()) || tensor.bytes() < kLargeBufferBytes) return ToProto(tensor, proto);
  DescribeInProto(tensor, proto);
  contents.resize(Entries(message).size());
  contents[index] = tensor;
}

StatusOr<grpc::ByteBuffer> ToBytes(const google::protobuf::Message& message) {
  const size_t size = message.ByteSizeLong();
  GM_RETURN_IF_ERROR(CheckFitsInACall(size));
  if (size >= kLargeBufferBytes && !HasRoomFor(size))
    return ResourceExhausted("Out of memory: cannot hold a message of ", size, " bytes");
  grpc::Slice slice(size);
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return grpc::ByteBuffer(&slice, 1);
}

// A content follows its entry as a further field, since a parser merges the parts of a message.
template <class Message>
StatusOr<grpc::ByteBuffer> ToBytes(Laden<Message> laden) {
  if (laden.contents.empty()) return ToBytes(laden.message);
  GM_RETURN_IF_ERROR(CheckFitsInACall(laden.message.ByteSizeLong()));
  const Path path = kPath<Message>;
  const auto entries = std::move(Entries(laden.message));
  laden.contents.resize(entries.size());
  std::vector<grpc::Slice> slices;
  std::string gathered;
  for (int i = 0; i < entries.size(); ++i) {
    const Tensor& content = laden.contents[i];
    const int64_t content_bytes = content.defined() ? content.bytes() : 0;
    std::string headers;
    for (size_t depth = path.size() - 1; depth > 0 && content.defined(); --depth) {
      headers.insert(0, Header(path[depth], headers.size() + content_bytes));
    }
    gathered += Header(path.front(), entries[i].ByteSizeLong() + headers.size() + content_bytes);
    entries[i].AppendToString(&gathered);
    gathered += headers;
    if (!content.defined()) continue;
    slices.push_back(worker::SliceOf(std::exchange(gathered, {})));
    slices.push_back(worker::SliceOf(content, 0, content_bytes));
  }
  laden.message.AppendToString(&gathered);
  slices.push_back(worker::SliceOf(std::move(gathered)));
  grpc::ByteBuffer bytes(slices.data(), slices.size());
  GM_RETURN_IF_ERROR(CheckFitsInACall(bytes.Length()));
  return bytes;
}

Status FromBytes(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  grpc::ProtoBufferReader reader(&bytes);
  return reader.status().ok() && message.ParseFromZeroCopyStream(&reader) ? OkStatus() : Malformed(message);
}

template <class Message>
Status FromBytes(grpc::ByteBuffer& bytes, Laden<Message>& laden) {
  if (bytes.Length() < kLargeBufferBytes) return FromBytes(bytes, laden.message);
  grpc::ProtoBufferReader reader(&bytes);
  CodedInputStream in(&reader);
  in.PushLimit(static_cast<int>(bytes.Length()));
  std::string rest;
  const bool ok =
      Sift(in, kPath<Message>, /*is_outermost=*/true, rest, laden.contents) && laden.message.ParseFromString(rest);
  return ok ? OkStatus() : Malformed(laden.message);
}

#define GM_INSTANTIATE(Message)                                    \
  template struct Laden<tf::Message>;                              \
  template StatusOr<grpc::ByteBuffer> ToBytes(Laden<tf::Message>); \
  template Status FromBytes(grpc::ByteBuffer&, Laden<tf::Message>&);
GM_INSTANTIATE(RunStepRequest)
GM_INSTANTIATE(RunStepResponse)
GM_INSTANTIATE(RunCallableRequest)
GM_INSTANTIATE(RunCallableResponse)
#undef GM_INSTANTIATE

}  // namespace graphmill::master
