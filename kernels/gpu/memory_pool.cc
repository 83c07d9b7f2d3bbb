#include "kernels/gpu/memory_pool.h"

#include <algorithm>

#include "common/allocator.h"

namespace graphmill::kernels {
namespace {

size_t PooledSize(size_t bytes) { return RoundedBufferSize(std::max<size_t>(bytes, 512)); }

}  // namespace

std::byte* MemoryPool::Allocate(size_t bytes) {
  const size_t size = PooledSize(bytes);
  const auto idle = idle_since_.lower_bound({size, nullptr});
  if (idle == idle_since_.end() || idle->first.first != size) return driver_.Allocate(size);
  return idle_since_.extract(idle).key().second;
}

void MemoryPool::Free(std::byte* buffer, size_t bytes) { idle_since_[{PooledSize(bytes), buffer}] = Clock::now(); }

void MemoryPool::Release(Clock::duration idle_for) {
  const Clock::time_point now = Clock::now();
  if (now - last_release_ < idle_for) return;
  last_release_ = now;
  std::erase_if(idle_since_, [&](const auto& idle) {
    const bool stale = now - idle.second >= idle_for;
    if (stale) driver_.Free(idle.first.second);
    return stale;
  });
}

}  // namespace graphmill::kernels
