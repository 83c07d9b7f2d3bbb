#include "common/allocator.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace graphmill {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr auto kIdleLifetime = std::chrono::seconds(2);

class BufferPool {
 public:
  void* Allocate(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (std::vector<Idle>& idle = idle_[bytes]; !idle.empty()) {
      void* buffer = idle.back().buffer;
      idle.pop_back();
      idle_bytes_ -= bytes;
      RaisePeaks();
      return buffer;
    }
    if (mapped_bytes_ + bytes > MemoryLimit() / 2) ReleaseIdleSince(Clock::now());
    if (mapped_bytes_ + bytes > MemoryLimit()) return nullptr;
    void* buffer = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) return nullptr;
    if (bytes >= kHugePageBytes) madvise(buffer, bytes, MADV_HUGEPAGE);
    mapped_bytes_ += bytes;
    RaisePeaks();
    return buffer;
  }

  void Free(void* buffer, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (idle_bytes_ + bytes > MemoryLimit() / 16) return Unmap(buffer, bytes);
    idle_[bytes].push_back({buffer, Clock::now()});
    idle_bytes_ += bytes;
    if (!std::exchange(sweeping_, true)) std::thread([this] { SweepUntilEmpty(); }).detach();
  }

  size_t BytesInUse() {
    const std::lock_guard lock(mutex_);
    return mapped_bytes_ - idle_bytes_;
  }

  void AddMeter(std::atomic<size_t>& peak) {
    const std::lock_guard lock(mutex_);
    peaks_.push_back(&peak);
    RaisePeaks();
  }

  void RemoveMeter(std::atomic<size_t>& peak) {
    const std::lock_guard lock(mutex_);
    std::erase(peaks_, &peak);
  }

 private:
  struct Idle {
    void* buffer;
    Clock::time_point since;
  };

  void RaisePeaks() {
    for (std::atomic<size_t>* peak : peaks_) *peak = std::max<size_t>(*peak, mapped_bytes_ - idle_bytes_);
  }

  void SweepUntilEmpty() {
    for (bool more = true; more;) {
      std::this_thread::sleep_for(kIdleLifetime / 2);
      const std::lock_guard lock(mutex_);
      ReleaseIdleSince(Clock::now() - kIdleLifetime);
      more = sweeping_ = idle_bytes_ > 0;
    }
    malloc_trim(0);  // Large tensors came and went in messages, whose buffers are idle now too.
  }

  void ReleaseIdleSince(Clock::time_point cutoff) {
    for (auto& [bytes, idle] : idle_) {
      auto kept = idle.begin();
      for (; kept != idle.end() && kept->since <= cutoff; ++kept) {
        Unmap(kept->buffer, bytes);
        idle_bytes_ -= bytes;
      }
      idle.erase(idle.begin(), kept);
    }
  }

  void Unmap(void* buffer, size_t bytes) {
    munmap(buffer, bytes);
    mapped_bytes_ -= bytes;
  }

  std::mutex mutex_;
  std::map<size_t, std::vector<Idle>> idle_;  // By size, oldest first.
  size_t idle_bytes_ = 0;
  size_t mapped_bytes_ = 0;  // In use or idle.
  bool sweeping_ = false;
  std::vector<std::atomic<size_t>*> peaks_;
};

// Never destroyed: tensors and the sweeping thread may outlive main().
BufferPool& Pool() {
  static auto* pool = new BufferPool;
  return *pool;
}

}  // namespace

void* AllocateLarge(size_t bytes) {
  return bytes > MemoryLimit() ? nullptr : Pool().Allocate(RoundedBufferSize(bytes));
}

void FreeLarge(void* buffer, size_t bytes) { Pool().Free(buffer, RoundedBufferSize(bytes)); }

size_t MemoryLimit() {
  static const size_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return limit;
}

size_t LargeBytesInUse() { return Pool().BytesInUse(); }

PeakMeter::PeakMeter() { Pool().AddMeter(peak_); }

PeakMeter::~PeakMeter() { Pool().RemoveMeter(peak_); }

}  // namespace graphmill
