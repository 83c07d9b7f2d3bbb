#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include <absl/functional/function_ref.h>

#include "common/status.h"

namespace graphmill::kernels {

// Pauses or ends, from outside, work that belongs to no step and might go on for ever. The work passes its gate at
// short intervals. Gates nest: all are paused with the outermost, and each is closed with any around it. Thread-safe.
class Gate {
 public:
  // `outer` must outlive this gate.
  explicit Gate(Gate* outer = nullptr) : outer_(outer), outermost_(outer != nullptr ? outer->outermost_ : *this) {}

  // Sleeps while the gate is paused. Gives CANCELLED once it is closed.
  Status Pass() { return outermost_.paused_.load(std::memory_order_relaxed) || closed() ? Halt() : OkStatus(); }

  bool closed() const {
    for (const Gate* gate = this; gate != nullptr; gate = gate->outer_) {
      if (gate->closed_.load(std::memory_order_relaxed)) return true;
    }
    return false;
  }

  void SetPaused(bool paused);
  void Close();

  // For work that waits for something else as well. Both functions run under one lock, and `ready` is asked again
  // after each Update(), and whenever a gate changes.
  void Await(absl::FunctionRef<bool()> ready);
  void Update(absl::FunctionRef<void()> change);

 private:
  Status Halt();

  Gate* const outer_;
  Gate& outermost_;
  std::atomic<bool> closed_ = false;

  // Only the outermost gate's are used.
  std::atomic<bool> paused_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace graphmill::kernels
