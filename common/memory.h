#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace graphmill {

// Keeps the process from growing until the kernel kills it. What counts is all that is resident, whoever allocated it,
// so each thread measures again after it has allocated a small part of the room that it last found. Thread-safe.

// What tensors may fill: the least of the machine's memory, the cgroup's limit and LimitMemory()'s, less a reserve of
// a tenth, and at most 1 GiB. Small allocations may use half of the reserve, so that a full task can still be managed.
size_t MemoryLimit();

// Only before the first tensor is made.
void LimitMemory(size_t bytes);

// Whether the thread may allocate that much now.
bool HasRoomFor(size_t bytes);

// The same for a program's operator new, through which strings and containers grow. Most of its callers could not
// cope with a refusal, so it refuses only a thread that has taken mebibytes in a row: with no HasRoomFor() or
// BeginNewWork() in between, as a kernel does that copies strings.
bool HasRoomForObject(size_t bytes);
void BeginNewWork();

size_t ResidentBytes();

// The memory of a control group, of either version.
struct MemoryCgroup {
  // Whichever of the process's group and those above it has the lowest limit, if any has one. `root` stands for "/".
  static std::optional<MemoryCgroup> Find(const std::string& root = "/");

  // What all its processes hold that the kernel could not take back.
  int64_t BytesHeld() const;

  std::string folder;
  int64_t limit;
};

}  // namespace graphmill
