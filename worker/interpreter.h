#pragma once

#include <atomic>
#include <optional>
#include <variant>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "common/thread_pool.h"
#include "kernels/scopes.h"
#include "worker/frame.h"
#include "worker/ring_queue.h"
#include "worker/token.h"
#include "worker/trace.h"

namespace graphmill::worker {

// One instruction in one iteration.
struct Firing {
  const Instruction* instruction = nullptr;
  Iteration* iteration = nullptr;
  int64_t start = 0;  // If traced.
};

// Runs one step of a program, by the rules of "Dynamic Control Flow in Large-Scale Machine Learning" (EuroSys 2018):
// frames, iterations and dead tokens. One thread drives it at a time, so its bookkeeping needs no locks or atomics.
// It never blocks: whatever must wait goes to the host, and comes back through Receive() or Complete().
class Interpreter {
 public:
  class Host {
   public:
    virtual void Send(const TaskId& destination, Token token) = 0;
    virtual void Fetch(int edge, Tensor value) = 0;
    // What a kernel that finishes elsewhere calls, to have its outputs brought to Complete().
    virtual kernels::Completion CompletionFor(Firing firing) = 0;

   protected:
    ~Host() = default;
  };

  // The arguments must outlive the interpreter, and the kernels that it has left running. `trace` may be null.
  Interpreter(const Program& program, kernels::StepScope& scope, Host& host, Trace* trace);

  // Begins the step again, in the same memory and with a new scope in the old one's place. It must have succeeded.
  void Restart();

  void Receive(Token token);
  void Complete(Firing firing, StatusOr<std::vector<Tensor>> outputs);

  // Fires what is ready, for a fraction of a millisecond or one costly kernel. Returns whether more is ready.
  bool RunAWhile();
  bool HasReady() const { return next_.instruction != nullptr || !ready_.empty() || !costly_.empty(); }

  // Roughly how many tiny kernels the latest RunAWhile() was worth.
  int64_t work() const { return work_; }

  // The first error, or else OK once every node has fired.
  const std::optional<Status>& outcome() const { return outcome_; }

  // Adds the nodes that wait for a token or on a resource and, if that is all there is to do, sets the state.
  void DescribeWaits(report::Share& share) const;

  // The instruction whose kernel was the latest to start, or null. Any thread may ask.
  const Instruction* latest_kernel() const { return latest_kernel_.load(std::memory_order_relaxed); }

 private:
  struct Ready {
    const Instruction* instruction;
    Iteration* iteration;
  };

  void Begin();
  void Fire(const Instruction& instruction, Iteration& iteration);
  void FireCostly();
  Status Dereference(const Instruction& instruction, Iteration& iteration);
  std::span<const kernels::Input> Lend(const Instruction& instruction, Iteration& iteration);
  void RunKernel(const Instruction& instruction, Iteration& iteration);
  void RunElsewhere(const Instruction& instruction, Iteration& iteration, SpareCore* core);
  void Switch(const Instruction& instruction, Iteration& iteration);
  bool Merge(const Instruction& instruction, Iteration& iteration);
  void Enter(const Instruction& instruction, Iteration& iteration, bool live);
  void Exit(const Instruction& instruction, Iteration& iteration, bool live);
  void FollowLoop(const Instruction& instruction, Iteration& iteration);
  void Transmit(const Instruction& instruction, Iteration& iteration, bool live);
  bool IsReceiptDue(const Instruction& send, const Tensor& value);
  void AwaitToken(const Instruction& instruction, Iteration& iteration);
  void AcceptToken(const Instruction& instruction, Iteration& iteration, Token token);

  Iteration& GoOnFrom(Iteration& iteration, bool live);
  void Propagate(const Instruction& instruction, bool live, Iteration& destination);
  void Schedule(const Instruction& instruction, Iteration& iteration);
  void Finish(const Instruction& instruction, Iteration& iteration);
  void CountDown(Iteration& iteration);
  void Want(Iteration& iteration);
  void RetireFinished(Frame* frame);
  void Record(const Instruction& instruction, int64_t start);
  void Fail(const Instruction& instruction, const Status& error);

  const Program& program_;
  kernels::StepScope& scope_;
  Host& host_;
  Trace* const trace_;
  int64_t started_at_ = 0;  // Of the instruction that is firing, if traced.
  std::optional<Status> outcome_;
  Frame root_;

  // A value goes on down one chain while it is in the cache. All else takes turns, so that no loop starves a node.
  Ready next_ = {};
  RingQueue<Ready> ready_;
  RingQueue<Ready> costly_;  // Held back while anything quick is ready, since that may be a send.
  int64_t work_ = 0;         // In units of about one tiny kernel.
  int waiting_ = 0;          // Receives and kernels that the host will finish.

  // Tokens and receives, whichever came first, by edge and iteration. A send waits for its receipt here too.
  absl::flat_hash_map<std::pair<int32_t, uint64_t>, std::variant<Token, Ready>> rendezvous_;
  // By edge, for sends in loops.
  absl::flat_hash_map<int32_t, int64_t> bytes_since_receipt_;
  // Kernels that wait, and on what.
  absl::flat_hash_map<std::pair<const Instruction*, const Iteration*>, ResourceHandle> blocked_;
  std::atomic<const Instruction*> latest_kernel_ = nullptr;

  std::vector<kernels::Input> inputs_;
  std::vector<Tensor> outputs_;  // All undefined between firings. An output left undefined is dead.
};

}  // namespace graphmill::worker
