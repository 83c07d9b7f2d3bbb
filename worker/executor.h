#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "worker/interpreter.h"
#include "worker/plan.h"

namespace graphmill::worker {

// Where the results of one task's share of a step go. Calls come one at a time, and none after `done`.
struct StepOutlets {
  absl::AnyInvocable<void(const TaskId&, Token)> send;
  absl::AnyInvocable<void(int edge, Tensor)> fetch;
  absl::AnyInvocable<void(const Status&, link::Trace*) &&> done;  // The trace is null unless the step was traced.
};

// One task's share of one step. It has no thread of its own: whoever brings it news while it is idle runs it later in
// the same turn, until it is idle again. Its methods are thread-safe and quick, and never call the outlets.
class Executor final : public std::enable_shared_from_this<Executor>, private Interpreter::Host {
 public:
  static std::shared_ptr<Executor> Start(std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets);

  // Use Start().
  Executor(std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets);

  void Deliver(Token token) { Post(std::move(token)); }

  // Ends the step with `reason`, unless it has ended. Ops that wait are cancelled before this returns.
  void Abort(const Status& reason);

  // What can be told without the step's help, and so also while it is inside a long kernel.
  link::Report Glance() const;

  // Gets a full report when the step is next between kernels, unless it ends first.
  using Inquiry = absl::AnyInvocable<void(link::Report) &&>;
  void Inquire(Inquiry inquiry) { Post(std::move(inquiry)); }

 private:
  struct Finished {
    Firing firing;
    StatusOr<std::vector<Tensor>> outputs;
  };
  using News = std::variant<Status, Token, Finished, Inquiry>;

  void Send(const TaskId& destination, Token token) override { outlets_.send(destination, std::move(token)); }
  void Fetch(int edge, Tensor value) override { outlets_.fetch(edge, std::move(value)); }
  kernels::Completion CompletionFor(Firing firing) override;

  void Post(News news);
  void Run();
  // Gives whether the step has more to do at once, or its error.
  StatusOr<bool> Advance();
  void Answer(Inquiry inquiry) const;
  void End(const Status& status);

  const std::shared_ptr<Plan> plan_;
  kernels::StepScope scope_;

  // These belong to the thread that set `running_`, which stays set once the step has ended.
  StepOutlets outlets_;
  std::unique_ptr<Trace> trace_;  // Null unless the step is traced.
  const Program* program_ = nullptr;
  std::optional<Interpreter> interpreter_;
  std::vector<News> news_;

  // Rounds in which the step has moved. Once there has been one, `interpreter_` exists.
  std::atomic<uint64_t> progress_ = 0;

  std::mutex mutex_;
  std::vector<News> inbox_;
  bool running_ = false;
};

}  // namespace graphmill::worker
