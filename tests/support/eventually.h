#pragma once

#include <chrono>
#include <thread>

namespace graphmill::test {

// Whether `holds()` comes true before even a busy machine should have got round to it.
template <class Condition>
bool Eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace graphmill::test
