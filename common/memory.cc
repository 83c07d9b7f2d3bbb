#include "common/memory.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/allocator.h"
#include "common/cgroup.h"

namespace graphmill {
namespace {

constexpr int64_t kMostReserve = int64_t{1} << 30;
constexpr int64_t kLeastAllowance = 64 << 10;
constexpr int64_t kAllowancesPerRoom = 256;
constexpr int64_t kMostObjectBytesUnchecked = 4 << 20;

int64_t chosen_limit = INT64_MAX;

thread_local int64_t allowance = 0;  // What the thread may take before it measures again.
// In a row. A thread that never begins work, such as one of gRPC's, has nobody to catch a refusal, and gets none.
thread_local int64_t object_bytes = INT64_MIN;

struct Limits {
  // What is left of the lower limit, reserve included.
  int64_t Room() const {
    const int64_t own = total - static_cast<int64_t>(ResidentBytes());
    return cgroup ? std::min(own, cgroup->limit - cgroup->BytesHeld()) : own;
  }

  std::optional<MemoryCgroup> cgroup;
  int64_t total;
  int64_t reserve = std::min(total / 10, kMostReserve);
};

// Never destroyed: threads may outlive main().
const Limits& TheLimits() {
  static const auto* const limits = [] {
    const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    std::optional<MemoryCgroup> cgroup = MemoryCgroup::Find();
    if (cgroup && cgroup->limit >= machine) cgroup.reset();
    return new Limits{cgroup, std::min(chosen_limit, cgroup ? cgroup->limit : machine)};
  }();
  return *limits;
}

[[gnu::noinline]] bool Measure(int64_t bytes) {
  const Limits& limits = TheLimits();
  const int64_t needed = bytes + (bytes >= kLargeBufferBytes ? limits.reserve : limits.reserve / 2);
  int64_t room = limits.Room();
  if (room < needed && needed < limits.total) {
    ReleaseIdleBuffers();
    malloc_trim(0);
    room = limits.Room();
  }
  allowance = room < needed ? 0 : std::max((room - needed) / kAllowancesPerRoom, kLeastAllowance);
  return room >= needed;
}

int64_t Clamped(size_t bytes) { return static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX / 4)); }

}  // namespace

size_t MemoryLimit() { return TheLimits().total - TheLimits().reserve; }

void LimitMemory(size_t bytes) { chosen_limit = Clamped(bytes); }

bool HasRoomFor(size_t bytes) {
  object_bytes = 0;
  return (allowance -= Clamped(bytes)) >= 0 || Measure(Clamped(bytes));
}

bool HasRoomForObject(size_t bytes) {
  if ((object_bytes += Clamped(bytes)) >= kMostObjectBytesUnchecked) return HasRoomFor(bytes);
  allowance -= static_cast<int64_t>(bytes);
  return true;
}

void BeginNewWork() { object_bytes = 0; }

size_t ResidentBytes() {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

std::optional<MemoryCgroup> MemoryCgroup::Find(const std::string& root) {
  std::optional<MemoryCgroup> lowest;
  for (const std::string& folder : CgroupFolders("memory", root)) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      int64_t limit = 0;  // The first says "max" for none.
      if (std::ifstream(folder + file) >> limit && (!lowest || limit < lowest->limit)) lowest = {folder, limit};
    }
  }
  return lowest;
}

int64_t MemoryCgroup::BytesHeld() const {
  int64_t anonymous = 0;
  int64_t shared = 0;
  std::ifstream figures(folder + "/memory.stat");
  std::string name;
  for (int64_t bytes = 0; figures >> name >> bytes;) {
    if (name == "anon" || name == "total_rss") anonymous = bytes;
    if (name == "shmem" || name == "total_shmem") shared = bytes;
  }
  return anonymous + shared;
}

}  // namespace graphmill
