#pragma once

#include <array>
#include <memory>
#include <vector>

#include "worker/program.h"

namespace graphmill::worker {

struct Frame;

// One pass through a loop's body, or through the whole step.
struct Iteration {
  Tensor& operator[](Operand operand) const { return banks[operand.bank][operand.index]; }

  // Whether no other instruction will read the operand.
  bool IsExpendable(Operand operand) const {
    return operand.bank == Operand::kSlots || (operand.bank == Operand::kShared && readers_left[operand.index] == 1);
  }

  Frame* frame = nullptr;
  Iteration* next = nullptr;
  uint64_t tag = 0;  // The same on every task: see Token::iteration.
  // Instructions yet to fire, inner loops yet to end and, in the first iteration, entries yet to arrive.
  int remaining = 0;
  // An iteration is made when the first token for it arrives, is wanted once that or another is live, and starts
  // when fewer than `parallel_iterations` are running.
  bool wanted = false;
  bool started = false;
  std::array<Tensor*, 4> banks{};
  std::vector<Readiness> readiness;
  std::vector<Tensor> slots;
  std::vector<int32_t> readers_left;  // By slot. It means nothing for an empty one.
  std::vector<const Instruction*> ready_at_start;
  std::vector<std::unique_ptr<Frame>> loops;
};

// One execution of a loop, or of the whole step. Its iterations may overlap, but end in order.
struct Frame {
  // Makes the first iteration.
  Frame(const FrameLayout& layout, const Tensor* constants, Iteration* parent);

  // The iteration after `iteration`, which is made if there is none.
  Iteration& After(Iteration& iteration) {
    return iteration.next != nullptr ? *iteration.next : Append(later, iteration.tag + 1);
  }

  // Makes a first iteration anew, for a step whose only one has ended.
  void Restart() { Append(layout.first, 0); }

  // Ends the oldest iteration, and keeps its memory for another.
  void RetireOldest();

  const FrameLayout& layout;
  const Tensor* const constants;
  Iteration* const parent;
  Iteration* oldest = nullptr;
  Iteration* newest = nullptr;
  int running = 0;
  IterationStart later;  // With the invariants that have arrived counted in.
  std::vector<Tensor> invariants;
  std::vector<bool> exited;

 private:
  Iteration& Append(const IterationStart& start, uint64_t tag);

  std::vector<std::unique_ptr<Iteration>> owned_;
  Iteration* spare_ = nullptr;
};

}  // namespace graphmill::worker
