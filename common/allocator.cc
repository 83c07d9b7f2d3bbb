#include "common/allocator.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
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
constexpr int kSweepsPerTrim = 5;

class BufferPool {
 public:
  void* Reuse(size_t bytes) {
    const auto lock = Lock();
    std::vector<Idle>& idle = idle_[bytes];
    if (idle.empty()) return nullptr;
    void* buffer = idle.back().buffer;
    idle.pop_back();
    idle_bytes_ -= bytes;
    RaisePeaks();
    return buffer;
  }

  // A buffer is not resident until it is written, so HasRoomFor() alone would miss those that were just made.
  void* Map(size_t bytes) {
    if (!HasRoomFor(bytes)) return nullptr;
    const auto lock = Lock();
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
    const auto lock = Lock();
    if (idle_bytes_ + bytes > MemoryLimit() / 16) return Unmap(buffer, bytes);
    idle_[bytes].push_back({buffer, Clock::now()});
    idle_bytes_ += bytes;
    if (!std::exchange(sweeping_, true)) std::thread([this] { SweepUntilEmpty(); }).detach();
  }

  void ReleaseIdle() {
    const auto lock = Lock();
    ReleaseIdleSince(Clock::now());
  }

  size_t BytesInUse() {
    const auto lock = Lock();
    return mapped_bytes_ - idle_bytes_;
  }

  void AddMeter(std::atomic<size_t>& peak) {
    const auto lock = Lock();
    peaks_.push_back(&peak);
    RaisePeaks();
  }

  void RemoveMeter(std::atomic<size_t>& peak) {
    const auto lock = Lock();
    std::erase(peaks_, &peak);
  }

 private:
  struct Idle {
    void* buffer;
    Clock::time_point since;
  };

  // The pool's own bookkeeping must not be what finds memory short, since that leads back here.
  std::lock_guard<std::mutex> Lock() {
    BeginNewWork();
    return std::lock_guard(mutex_);
  }

  void RaisePeaks() {
    for (std::atomic<size_t>* peak : peaks_) *peak = std::max<size_t>(*peak, mapped_bytes_ - idle_bytes_);
  }

  void SweepUntilEmpty() {
    for (bool more = true; more;) {
      for (int sweeps = 0; more && sweeps < kSweepsPerTrim; ++sweeps) more = Sweep();
      malloc_trim(0);  // Large tensors came and went in messages, whose buffers have left holes in the heap.
    }
  }

  bool Sweep() {
    std::this_thread::sleep_for(kIdleLifetime / 2);
    const auto lock = Lock();
    ReleaseIdleSince(Clock::now() - kIdleLifetime);
    return sweeping_ = idle_bytes_ > 0;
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
    ASAN_UNPOISON_MEMORY_REGION(buffer, bytes);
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
  if (bytes > MemoryLimit()) return nullptr;
  void* buffer = Pool().Reuse(RoundedBufferSize(bytes));
  if (buffer == nullptr) buffer = Pool().Map(RoundedBufferSize(bytes));
  if (buffer == nullptr) return nullptr;
  // To AddressSanitizer, only what was asked for is in bounds, and only until it is freed.
  ASAN_POISON_MEMORY_REGION(static_cast<char*>(buffer) + bytes, RoundedBufferSize(bytes) - bytes);
  ASAN_UNPOISON_MEMORY_REGION(buffer, bytes);
  return buffer;
}

void FreeLarge(void* buffer, size_t bytes) {
  ASAN_POISON_MEMORY_REGION(buffer, bytes);
  Pool().Free(buffer, RoundedBufferSize(bytes));
}

void ReleaseIdleBuffers() { Pool().ReleaseIdle(); }

size_t LargeBytesInUse() { return Pool().BytesInUse(); }

PeakMeter::PeakMeter() { Pool().AddMeter(peak_); }

PeakMeter::~PeakMeter() { Pool().RemoveMeter(peak_); }

}  // namespace graphmill
