#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <new>
#include <string>
#include <utility>

#include "common/memory.h"

namespace graphmill {

// Thrown for a buffer that the machine cannot hold. See CatchOutOfMemory().
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string what) : what_(std::move(what)) {}
  const char* what() const noexcept override { return what_.c_str(); }

 private:
  std::string what_;
};

// Buffers from this size up are pooled: touching fresh pages costs several times more than filling them.
inline constexpr size_t kLargeBufferBytes = size_t{64} << 10;

// Eight sizes to each doubling, so that similar requests share buffers and waste at most an eighth.
inline size_t RoundedBufferSize(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

// A page-aligned buffer, or null if it would take the process past MemoryLimit(). Thread-safe.
void* AllocateLarge(size_t bytes);

// Keeps the buffer for the next caller, and gives it back to the system if none comes within a few seconds.
void FreeLarge(void* buffer, size_t bytes);

// Gives back at once the buffers that are being kept.
void ReleaseIdleBuffers();

// What the large buffers that are in use take together, with their sizes rounded up as the pool keeps them.
size_t LargeBytesInUse();

// Finds the most that LargeBytesInUse() is while the meter lives. Thread-safe.
class PeakMeter {
 public:
  PeakMeter();
  PeakMeter(const PeakMeter&) = delete;
  PeakMeter& operator=(const PeakMeter&) = delete;
  ~PeakMeter();

  size_t peak_bytes() const { return peak_; }

 private:
  std::atomic<size_t> peak_ = 0;
};

}  // namespace graphmill
