#pragma once

#include <array>
#include <memory>
#include <mutex>

#include <absl/functional/any_invocable.h>

#include "worker/program.h"

namespace graphmill::worker {

// One task's share of one kind of step, in one session. Its program is built by the first step that needs it, and so
// never on the thread that registers it. Thread-safe.
class Plan {
 public:
  // Gives the partition, once for traced steps and once for the others.
  using Source = absl::AnyInvocable<StatusOr<compiler::Graph>() const>;

  Plan(std::shared_ptr<kernels::SessionScope> session, Source source)
      : session_(std::move(session)), source_(std::move(source)) {}

  kernels::SessionScope& session() const { return *session_; }

  StatusOr<const Program*> program(bool traced);

 private:
  struct Variant {
    std::atomic<const Program*> ready = nullptr;
    std::unique_ptr<const Program> program;
  };

  const std::shared_ptr<kernels::SessionScope> session_;
  const Source source_;
  std::mutex build_mutex_;
  std::array<Variant, 2> variants_;
};

}  // namespace graphmill::worker
