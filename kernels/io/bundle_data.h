#pragma once

#include <string>
#include <string_view>

#include "common/file.h"
#include "kernels/cancellation.h"
#include "kernels/io/bundle_index.h"
#include "kernels/io/slice.h"

// A checkpoint's data file: the bytes of one tensor after another. Both directions need a fixed amount of memory
// besides the tensors, and stop soon after the step is cancelled.

namespace graphmill::kernels {

class DataWriter {
 public:
  DataWriter(File file, Cancellation& cancellation) : file_(std::move(file)), cancellation_(cancellation) {}

  // Gives the entry that finds the tensor again, in shard 0.
  StatusOr<BundleEntry> Add(const Tensor& tensor);

  // Returns when all of it would outlast a power cut.
  Status Finish();

 private:
  Status AddStrings(const Tensor& tensor);
  Status AddVariants(const Tensor& tensor);

  Status Put(std::string_view bytes);
  Status PutLength(uint64_t length, size_t bytes_in_checksum);
  Status PutChecksum();
  Status Flush();

  File file_;
  Cancellation& cancellation_;
  std::string buffer_;
  int64_t flushed_ = 0;
  int64_t sent_to_disk_ = 0;
  uint32_t crc_ = 0;  // Of the current tensor so far.
};

// One tensor, or one slice of one, in a data file.
class StoredTensor {
 public:
  // Checks that the file has room for a tensor of this dtype and shape where `entry` says.
  static StatusOr<StoredTensor> Open(File file, const BundleEntry& entry, DType dtype, Box box);

  // Fills what it has of `into`, which holds `wanted` of the same whole. The checksum covers all that is stored, so
  // all of it is read.
  Status ReadOverlap(Tensor& into, const Box& wanted, Cancellation& cancellation) &&;

 private:
  StoredTensor(File file, const BundleEntry& entry, Box box);

  Status ReadAll(Tensor& into, Cancellation& cancellation);
  Status ReadInBlocks(Tensor& into, const Box& wanted, Cancellation& cancellation);
  Status ReadPlain(Tensor& into, Cancellation& cancellation);
  Status ReadStrings(Tensor& into, Cancellation& cancellation);
  Status ReadVariants(Tensor& into);

  // Each takes the next bytes. Only Get() adds them to the checksum as they are.
  Status Take(std::span<char> into);
  Status Get(std::span<char> into);
  StatusOr<uint64_t> TakeLength();
  Status GetChecksum();

  Status ReadAt(int64_t offset, std::span<char> into) const;

  File file_;
  Box box_;
  int64_t next_;  // The offset of the first byte that has not been read from the file.
  int64_t end_;
  uint32_t stored_crc_;
  uint32_t crc_ = 0;
  std::string buffer_;
  size_t taken_ = 0;  // Of the buffer.
};

// The reason if the step has been cancelled.
inline Status Poll(Cancellation& cancellation) {
  GM_ASSIGN_OR_RETURN(const Cancellation::Ticket ticket, cancellation.Subscribe([](const Status&) {}));
  cancellation.Unsubscribe(ticket);
  return OkStatus();
}

}  // namespace graphmill::kernels
