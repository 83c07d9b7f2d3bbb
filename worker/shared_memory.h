#pragma once

// How large tensors get from one task to another of the same user on the same host: the sender copies each into memory
// that both have mapped, and the receiver uses it where it lies. The memory has no name in any file system, and goes
// when the last of them lets go of it.

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "common/file_descriptor.h"
#include "common/tensor.h"
#include "protos/link.pb.h"

namespace graphmill::worker {

class SharedMapping;

// Whether the value of a token, which may be undefined, is plain and large.
bool IsWorthSharing(const Tensor& value);

// The sender's side. Thread-safe.
class SharedOutbox {
 public:
  // Null if the system has no such memory to give.
  static std::unique_ptr<SharedOutbox> Open();
  SharedOutbox(FileDescriptor file, link::SharedMemory offer, std::unique_ptr<SharedMapping> mapping);
  ~SharedOutbox();

  const link::SharedMemory& offer() const { return offer_; }

  // Copies the elements in, and says where. Nothing if there is no room.
  std::optional<uint64_t> Put(const Tensor& tensor);

  // Gives the system back the buffers that have not been used since the last call.
  void Trim();

 private:
  struct Buffer {
    uint64_t offset;
    bool resident = true;
    bool used_lately = true;
  };

  std::optional<uint64_t> Claim(size_t bytes);

  const FileDescriptor file_;
  const link::SharedMemory offer_;
  const std::unique_ptr<SharedMapping> mapping_;

  std::mutex mutex_;
  std::map<size_t, std::deque<Buffer>> buffers_;  // By size.
  uint64_t end_ = 0;
};

// The receiver's side. Its tensors may outlive it, and the sender too. Thread-safe.
class SharedInbox {
 public:
  // Null unless the sender is a process that this one can see, of the same user.
  static std::unique_ptr<SharedInbox> Open(const link::SharedMemory& offer);
  ~SharedInbox();

  // The sender gets its buffer back when the last copy of it goes.
  StatusOr<Tensor> Take(const link::SharedTensor& shared);

 private:
  struct Loans;
  class Loan;

  std::shared_ptr<Loans> loans_;
};

}  // namespace graphmill::worker
