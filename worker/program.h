#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/cluster_spec.h"
#include "compiler/graph.h"
#include "kernels/function.h"
#include "kernels/kernel.h"

namespace graphmill::worker {

using compiler::Role;

struct Instruction;

// Where an instruction finds one input.
struct Operand {
  enum Bank : uint8_t {
    kSlots,       // The iteration's, which the instruction empties.
    kShared,      // The iteration's too, but several instructions read it, and the last empties it.
    kInvariants,  // The frame's.
    kConstants,   // The program's.
  };
  Bank bank;
  int32_t index;
};

// Puts the value of a reference into a slot, just before the instruction runs.
struct Dereference {
  Operand reference;
  int32_t slot;
  DType dtype;
};

struct Edge {
  enum Kind : uint8_t { kPlain, kMergeData, kMergeControl };
  // Most of a small loop's nodes only steer, so an edge does the work of two kinds of them.
  enum Shortcut : uint8_t {
    kNone,
    kToNextIteration,  // It stands for a NextIteration too, and its target is in the next one.
    kToExit,           // Its target waits for nothing else, and has nothing to do if it is dead.
  };

  const Instruction* target;
  int32_t target_index;
  int32_t port;
  int32_t slot;     // Negative if the target takes no value from this edge.
  int32_t readers;  // Of that slot, if it is shared.
  Kind kind;
  Shortcut shortcut;
  bool moves;       // No later edge needs the value.
  bool alternates;  // It and one other stand for a loop variable's Merge, and only one of them fires in an iteration.
};

// What one instruction still waits for in one iteration.
struct Readiness {
  // Whether the instruction would keep a value that came over `edge` now.
  bool Wants(const Edge& edge) const { return edge.slot >= 0 && (edge.kind != Edge::kMergeData || mark > 0); }

  // Counts a token, and says whether it was the last. A Merge waits for its control edges, and then for one live
  // input or for all to be dead.
  bool Arrive(Edge::Kind kind, bool live) {
    if (kind == Edge::kPlain) {
      mark |= static_cast<int32_t>(!live);
    } else if (kind == Edge::kMergeData) {
      if (mark == 0) return false;
      mark = live ? 0 : mark - 1;
      if (mark > 0) return false;
    }
    return --pending == 0;
  }

  int32_t pending = 0;
  int32_t mark = 0;  // For a Merge, how many inputs might yet be the live one. For all others, whether it is dead.
};

// How an iteration begins.
struct IterationStart {
  std::vector<Readiness> readiness;
  std::vector<const Instruction*> ready;
};

// One node, ready to run.
struct Instruction {
  Role role;
  bool waits = false;
  bool costly = false;
  bool gives_index = false;  // Somebody reads a Merge's second output.
  int32_t index = 0;         // Among those of its frame.
  int32_t first_slot = 0;
  int32_t end_slot = 0;
  int32_t num_outputs = 0;
  // Which edge for the ops at a partition's boundary, which invariant for Enter (negative if none), which of the
  // frame's exits for Exit.
  int32_t number = 0;
  std::span<const Operand> operands;
  std::span<const int32_t> shared_slots;
  std::span<const Edge> edges;
  std::span<const Dereference> dereferences;
  const kernels::Operation* op = nullptr;
  kernels::Kernel kernel;
  const compiler::Node* node = nullptr;
  kernels::Gpu* gpu = nullptr;
  const TaskId* destination = nullptr;  // Of a _Send, or of a _Recv's receipts.
};

// The step itself, or one loop.
struct FrameLayout {
  int parallel_iterations = 1;
  int position = 0;      // Among the loops of the enclosing frame.
  bool follows = false;  // The loop spans tasks, so its condition alone starts iterations.
  int num_slots = 0;
  int num_invariants = 0;
  int num_entries = 0;
  int num_loops = 0;
  std::vector<const Instruction*> exits;
  // Every instruction fires once in every iteration, live or dead. So edges from NextIteration count as dead in the
  // first, and those from an Enter that is not constant count as dead in the others.
  IterationStart first;
  IterationStart later;
};

// A partition laid out in flat arrays, with its kernels made. Any number of steps may run it at once.
class Program {
 public:
  // A traced program runs every node, so that the trace can name it. Any other is simplified and fused.
  static StatusOr<std::unique_ptr<const Program>> Build(compiler::Graph partition, kernels::SessionScope& session,
                                                        bool traced);

  const compiler::Graph& graph() const { return graph_; }
  const FrameLayout& frame(int id) const { return frames_[id]; }
  const Tensor* constants() const { return constants_.data(); }
  const kernels::FunctionTable& functions() const { return functions_; }
  // Those that its nodes are on.
  std::span<kernels::Gpu* const> gpus() const { return gpus_; }
  int most_inputs() const { return most_inputs_; }
  int most_outputs() const { return most_outputs_; }

 private:
  class Builder;

  compiler::Graph graph_;
  std::vector<FrameLayout> frames_;
  std::vector<Instruction> instructions_;  // By node.
  std::vector<Operand> operands_;
  std::vector<int32_t> shared_slots_;
  std::vector<Edge> edges_;
  std::vector<Dereference> dereferences_;
  std::vector<Tensor> constants_;
  std::deque<TaskId> destinations_;
  kernels::FunctionTable functions_;
  std::vector<kernels::Gpu*> gpus_;
  int most_inputs_ = 0;
  int most_outputs_ = 0;
};

}  // namespace graphmill::worker
