#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "common/device.h"
#include "common/tensor.h"
#include "kernels/gpu/driver.h"
#include "kernels/gpu/memory_pool.h"

namespace graphmill::kernels {

// A GPU as kernels see it. Their commands gather into batches. A step that repeats with the same shapes gets the same
// addresses and so makes the same batches, and a batch that comes again is replayed with one call.
class Gpu final : public Device {
 public:
  // `open` is called when the GPU is first used.
  Gpu(int index, std::function<std::unique_ptr<Driver>()> open) : index_(index), open_(std::move(open)) {}

  // The one that holds a tensor, which is not on the host.
  static Gpu& Of(const Tensor& tensor) { return static_cast<Gpu&>(*tensor.device()); }

  int index() const { return index_; }

  std::byte* Allocate(size_t bytes) override;
  void Free(std::byte* buffer, size_t bytes) noexcept override;
  void Zero(std::byte* to, size_t bytes) override;
  void Copy(const std::byte* from, std::byte* to, size_t bytes) override;
  void Upload(const std::byte* host, std::byte* to, size_t bytes) override;
  void Download(const std::byte* from, std::byte* host, size_t bytes) override;

  // Starts the commands that have gathered.
  void Flush();
  // Also waits until they have run.
  void Finish();
  std::unique_ptr<Driver::Mark> AddMark();

  // Since the process began.
  struct Counts {
    int64_t commands = 0;
    int64_t replayed_commands = 0;
    int64_t downloads = 0;
  };
  Counts counts() const;

 private:
  friend class Launch;

  // Locks, and opens the driver if need be. The lock is recursive because a Launch holds it while it uploads.
  std::unique_lock<std::recursive_mutex> Lock();
  void RunBatch();
  void Remember();
  // Once a call to the driver has failed, so does everything: the lost work may have been any step's.
  void Guard(absl::FunctionRef<void()> call);

  const int index_;
  const std::function<std::unique_ptr<Driver>()> open_;

  mutable std::recursive_mutex mutex_;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<MemoryPool> pool_;
  std::string failure_;
  Counts counts_;

  std::string batch_;
  int64_t batch_commands_ = 0;
  absl::flat_hash_map<std::string, std::unique_ptr<Driver::Recording>> seen_;  // Null until a batch comes again.
  size_t seen_bytes_ = 0;

  // Small operands from the host travel together, just ahead of their batch, to the same place each time. So a scalar
  // or an index that changes from step to step leaves the batch as it was.
  std::string notes_;
  std::byte* notes_on_gpu_ = nullptr;
  int open_launches_ = 0;
};

}  // namespace graphmill::kernels
