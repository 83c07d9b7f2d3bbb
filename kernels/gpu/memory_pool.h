#pragma once

#include <chrono>
#include <map>

#include "kernels/gpu/driver.h"

namespace graphmill::kernels {

// Keeps a GPU's freed buffers for reuse, and takes more memory only when none fits. All work is on one stream, so a
// buffer can be handed out again at once. Which one a request gets depends only on which are in use. Not thread-safe.
class MemoryPool {
 public:
  using Clock = std::chrono::steady_clock;

  explicit MemoryPool(Driver& driver) : driver_(driver) {}

  // Null if the GPU is full.
  std::byte* Allocate(size_t bytes);
  void Free(std::byte* buffer, size_t bytes);

  // Gives back the buffers that have been idle for so long. The driver must have all the work that uses them.
  void Release(Clock::duration idle_for);

 private:
  Driver& driver_;
  std::map<std::pair<size_t, std::byte*>, Clock::time_point> idle_since_;
  Clock::time_point last_release_;
};

}  // namespace graphmill::kernels
