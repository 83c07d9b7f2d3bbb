#include "worker/wire.h"

#include <cstring>

#include "common/allocator.h"
#include "common/bools.h"
#include "common/tensor_proto.h"
#include "common/turn.h"

namespace graphmill::worker {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr int64_t kSliceBytes = int64_t{1} << 20;
constexpr size_t kLengthBytes = sizeof(uint32_t);

std::string WithLength(const link::Message& message) {
  const size_t size = message.ByteSizeLong();
  if (size > INT32_MAX) throw OutOfMemory("strings, and lists of small tensors, can cross tasks only 2 GiB at a time");
  std::string bytes(kLengthBytes + size, '\0');
  message.SerializeWithCachedSizesToArray(
      CodedOutputStream::WriteLittleEndian32ToArray(size, reinterpret_cast<uint8_t*>(bytes.data())));
  return bytes;
}

template <class Owner>
grpc::Slice Borrow(const void* data, size_t size, std::unique_ptr<Owner> owner) {
  return {const_cast<void*>(data), size, [](void* held) { delete static_cast<Owner*>(held); }, owner.release()};
}

}  // namespace

grpc::Slice SliceOf(std::string bytes) {
  auto owner = std::make_unique<std::string>(std::move(bytes));
  const std::string_view view = *owner;
  return Borrow(view.data(), view.size(), std::move(owner));
}

grpc::Slice SliceOf(const Tensor& tensor, int64_t offset, int64_t bytes) {
  return Borrow(tensor.raw() + offset, bytes, std::make_unique<Tensor>(tensor));
}

Parcel::Parcel(const link::Message& message) : head(WithLength(message)) {}

Parcel::Parcel(StepId step, const Token& token, std::optional<uint64_t> shared_at) {
  // Most tokens are small enough to be put together on the stack.
  alignas(8) char block[1024];
  google::protobuf::Arena arena(block, sizeof block);
  auto& message = *google::protobuf::Arena::CreateMessage<link::Message>(&arena);
  link::Token& proto = *message.mutable_token();
  proto.set_step(step);
  proto.set_edge(token.edge);
  proto.set_iteration(token.iteration);
  proto.set_dead(token.dead);
  proto.set_sent(token.sent);
  proto.set_wants_receipt(token.wants_receipt);
  if (shared_at) {
    proto.mutable_shared()->set_offset(*shared_at);
    DescribeInProto(token.value, *proto.mutable_shared()->mutable_tensor());
  } else if (token.value.defined()) {
    ToProto(token.value, *proto.mutable_value(), &tail);
  }
  for (const Tensor& tensor : tail) proto.set_tail_bytes(proto.tail_bytes() + tensor.bytes());
  head = WithLength(message);
}

bool Parcel::bulky() const { return !tail.empty() || head.size() >= kLargeBufferBytes; }

uint64_t Parcel::bytes() const {
  uint64_t bytes = head.size();
  for (const Tensor& tensor : tail) bytes += tensor.bytes();
  return bytes;
}

void Outbox::Add(Parcel parcel) {
  if (gathered_.empty()) {
    gathered_ = std::move(parcel.head);
  } else {
    gathered_ += parcel.head;
  }
  if (parcel.tail.empty() && gathered_.size() < kSliceBytes) return;
  SealGathered();
  for (const Tensor& tensor : parcel.tail) {
    for (int64_t offset = 0; offset < tensor.bytes(); offset += kSliceBytes) {
      slices_.push_back(SliceOf(tensor, offset, std::min(kSliceBytes, tensor.bytes() - offset)));
    }
  }
}

void Outbox::SealGathered() {
  grpc::Slice whole = SliceOf(std::exchange(gathered_, {}));
  if (whole.size() <= kSliceBytes) return slices_.push_back(std::move(whole));
  for (size_t offset = 0; offset < whole.size(); offset += kSliceBytes) {
    slices_.push_back(whole.sub(offset, std::min<size_t>(offset + kSliceBytes, whole.size())));
  }
}

grpc::ByteBuffer Outbox::TakeSome() {
  if (!gathered_.empty()) SealGathered();
  absl::InlinedVector<grpc::Slice, 2> taken;
  for (int64_t bytes = 0; bytes < kSliceBytes && !slices_.empty(); slices_.pop_front()) {
    bytes += taken.emplace_back(std::move(slices_.front())).size();
  }
  return {taken.data(), taken.size()};
}

Status Unpacker::Consume(std::span<const uint8_t> bytes, Handler handler) {
  while (true) {
    if (part_ == Part::kLength) {
      const uint8_t* length = Collect(bytes, kLengthBytes);
      if (length == nullptr) return OkStatus();
      CodedInputStream::ReadLittleEndian32FromArray(length, &message_bytes_);
      if (message_bytes_ == 0 || message_bytes_ > INT32_MAX) return InvalidArgument("a message has a bad length");
      pieces_.clear();
      part_ = Part::kMessage;
    }
    if (part_ == Part::kMessage) {
      const uint8_t* message = Collect(bytes, message_bytes_);
      if (message == nullptr) return OkStatus();
      if (message_bytes_ >= kSlowBytes) BeforeSlowWork();
      if (!message_.ParseFromArray(message, static_cast<int>(message_bytes_)))
        return InvalidArgument("a message is malformed");
      pieces_.clear();
      pieces_.shrink_to_fit();
      value_ = message_.token().has_value() ? FromProto(message_.token().value(), &unfilled_) : Tensor();
      if (!value_.ok()) unfilled_.clear();
      std::ranges::reverse(unfilled_);
      tail_bytes_ = message_.token().tail_bytes();
      part_ = Part::kTail;
    }
    if (!FillTail(bytes)) return OkStatus();
    if (!unfilled_.empty()) return InvalidArgument("a tensor is cut short");
    part_ = Part::kLength;
    handler(message_, std::move(value_));
    message_.Clear();
  }
}

uint64_t Unpacker::message_bytes() const { return kLengthBytes + message_bytes_ + message_.token().tail_bytes(); }

const uint8_t* Unpacker::Collect(std::span<const uint8_t>& bytes, size_t size) {
  const std::span<const uint8_t> taken = bytes.first(std::min(bytes.size(), size - pieces_.size()));
  bytes = bytes.subspan(taken.size());
  if (taken.size() == size) return taken.data();
  pieces_.append(reinterpret_cast<const char*>(taken.data()), taken.size());
  return pieces_.size() == size ? reinterpret_cast<const uint8_t*>(pieces_.data()) : nullptr;
}

// The elements of a tensor that could not be allocated are skipped, so that only its step fails.
bool Unpacker::FillTail(std::span<const uint8_t>& bytes) {
  while (tail_bytes_ > 0 && !bytes.empty()) {
    size_t size = std::min<uint64_t>(bytes.size(), tail_bytes_);
    if (!unfilled_.empty()) {
      Tensor& tensor = unfilled_.back();
      size = std::min<size_t>(size, tensor.bytes() - filled_bytes_);
      std::memcpy(tensor.raw() + filled_bytes_, bytes.data(), size);
      NormalizeBools(tensor.dtype(), tensor.raw() + filled_bytes_, size);
      filled_bytes_ += size;
      if (filled_bytes_ == tensor.bytes()) {
        unfilled_.pop_back();
        filled_bytes_ = 0;
      }
    }
    bytes = bytes.subspan(size);
    tail_bytes_ -= size;
  }
  return tail_bytes_ == 0;
}

}  // namespace graphmill::worker
