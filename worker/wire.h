#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include <grpcpp/support/byte_buffer.h>

#include "protos/link.pb.h"
#include "worker/token.h"

namespace graphmill::worker {

// The byte stream of protos/link.proto, from both ends.

// Slices that keep their bytes alive until gRPC has sent them.
grpc::Slice SliceOf(std::string bytes);
grpc::Slice SliceOf(const Tensor& tensor, int64_t offset, int64_t bytes);

// A message on its way out, with the large tensors whose elements follow it.
struct Parcel {
  explicit Parcel(const link::Message& message);
  // Given `shared_at`, the elements of the token's value are in shared memory already.
  Parcel(StepId step, const Token& token, std::optional<uint64_t> shared_at = {});

  // Whether it would hold up the small messages behind it.
  bool bulky() const;
  uint64_t bytes() const;

  std::string head;
  std::vector<Tensor> tail;
};

// Gathers parcels, and cuts them into gRPC messages of about a mebibyte. Large tensors are not copied.
class Outbox {
 public:
  void Add(Parcel parcel);
  bool empty() const { return slices_.empty() && gathered_.empty(); }
  grpc::ByteBuffer TakeSome();

 private:
  void SealGathered();

  std::deque<grpc::Slice> slices_;
  std::string gathered_;  // Follows the slices.
};

// Puts messages together again.
class Unpacker {
 public:
  // For a token, `value` is its tensor if it has one, or why that could not be made.
  using Handler = absl::FunctionRef<void(link::Message& message, StatusOr<Tensor> value)>;

  // Calls `handler` for each message that `bytes` completes. After an error the stream is of no more use.
  Status Consume(std::span<const uint8_t> bytes, Handler handler);

  // All that the message took that is being handled.
  uint64_t message_bytes() const;

 private:
  enum class Part { kLength, kMessage, kTail };

  // Null until `size` bytes have come. They are copied only if they came in pieces.
  const uint8_t* Collect(std::span<const uint8_t>& bytes, size_t size);
  bool FillTail(std::span<const uint8_t>& bytes);

  Part part_ = Part::kLength;
  std::string pieces_;
  uint32_t message_bytes_ = 0;
  uint64_t tail_bytes_ = 0;  // Still to come.
  link::Message message_;
  StatusOr<Tensor> value_;
  std::vector<Tensor> unfilled_;  // The next one is last.
  int64_t filled_bytes_ = 0;
};

}  // namespace graphmill::worker
