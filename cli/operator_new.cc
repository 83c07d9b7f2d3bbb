// Strings and containers count against the memory limit too. Only a program can say so, and not a library inside one.

#include <cstdlib>

#include "common/allocator.h"
#include "common/memory.h"

void* operator new(size_t bytes) {
  void* block = graphmill::HasRoomForObject(bytes) ? std::malloc(bytes) : nullptr;
  if (block == nullptr) throw graphmill::OutOfMemory("no room is left");  // Short enough to need no allocation.
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
