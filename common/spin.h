#pragma once

#include <chrono>
#include <thread>

namespace graphmill {

// Waits for `ready()`, by default about as long as it would take to sleep and be woken, and says whether it came. Any
// other thread that wants the core gets it meanwhile, since it may be the one that we wait for.
template <class Ready>
bool SpinBriefly(Ready ready, std::chrono::microseconds patience = std::chrono::microseconds(50)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!ready()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace graphmill
