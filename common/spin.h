#pragma once

#include <chrono>
#include <thread>

namespace graphmill {

// Waits for `ready()` about as long as it would take to sleep and be woken, and says whether it came. Any other thread
// that wants the core gets it meanwhile.
template <class Ready>
bool SpinBriefly(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!ready()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace graphmill
