#include "worker/program.h"

#include <tuple>

#include "compiler/fuse.h"
#include "compiler/gpus.h"
#include "compiler/origin.h"
#include "compiler/simplify.h"
#include "kernels/gpu/plugin.h"
#include "worker/function.h"

namespace graphmill::worker {

using compiler::Endpoint;
using compiler::Node;
using compiler::NodeId;

class Program::Builder {
 public:
  Builder(Program& program, kernels::SessionScope& session, bool traced)
      : program_(program),
        graph_(program.graph_),
        session_(session),
        traced_(traced),
        fires_(graph_.size()),
        held_(graph_.size()),
        fusions_(traced ? std::vector<kernels::Fusion>(graph_.size()) : compiler::FindFusions(graph_)) {}

  Status Build() {
    LayOutFrames();
    program_.instructions_.resize(graph_.size());
    ReserveOperands();
    FindNodesThatFire();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (const Status status = Describe(id, fires_[id]); !status.ok()) return AtNode(graph_[id].name, status);
    }
    ShareSlots();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (fires_[id]) Connect(id);
    }
    LayOutEdges();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (fires_[id]) NoteIfReadyAtStart(program_.instructions_[id]);
    }
    for (const Instruction& instruction : program_.instructions_) CountEdgesThatNeverFire(instruction);
    return OkStatus();
  }

 private:
  struct OutEdge {
    NodeId source;
    Edge edge;
  };

  struct Sharing {
    int32_t readers = 0;
    int32_t slot = -1;
  };

  void LayOutFrames() {
    program_.frames_.resize(graph_.frames.size());
    for (int id = 1; id < graph_.frames.size(); ++id) {
      program_.frames_[id].parallel_iterations = graph_.frames[id].parallel_iterations;
      program_.frames_[id].position = program_.frames_[graph_.frames[id].parent].num_loops++;
    }
  }

  // Instructions hold spans of these arrays, which therefore must never move.
  void ReserveOperands() {
    size_t operands = 0;
    size_t references = 0;
    for (const Node& node : graph_.nodes) {
      operands += node.inputs.size();
      references += std::ranges::count_if(node.inputs, [&](Endpoint input) { return graph_.IsReference(input); });
    }
    program_.operands_.reserve(operands);
    program_.shared_slots_.reserve(operands);
    program_.dereferences_.reserve(references);
  }

  // Whether `consumer` can read its input from the program's constants, with nothing to wait for.
  bool IsPreloaded(const Node& source, const Node& consumer) const {
    return !traced_ && source.role == Role::kConstant && source.controls.empty() && consumer.role != Role::kMerge;
  }

  // Whether all that `node` waits for is one value, which is made anew in each iteration.
  bool OnlyPassesOn(const Node& node) const {
    if (traced_ || node.required || !node.controls.empty() || graph_.IsReference(node.inputs[0])) return false;
    const Role source = graph_[node.inputs[0].node].role;
    return source == Role::kKernel || source == Role::kSwitch || source == Role::kRecv;
  }

  // Whether `consumer` can do without `source`, and take its input over an edge to the next iteration.
  bool IsSkipped(const Node& source, const Node& consumer) const {
    return source.role == Role::kNextIteration && consumer.role == Role::kMerge && OnlyPassesOn(source);
  }

  // Whether `node` only chooses between a loop variable's first value and its next. Each iteration gets just one of
  // those, so its consumers can take both edges themselves.
  bool IsLoopVariable(const Node& node) const {
    if (traced_ || node.role != Role::kMerge || node.required || !node.controls.empty()) return false;
    if (node.inputs.size() != 2 || graph_.IsReference(node.inputs[0]) || graph_.IsReference(node.inputs[1]))
      return false;
    const Node& first = graph_[node.inputs[0].node];
    return first.role == Role::kEnter && !first.op->attr<bool>("is_constant") &&
           graph_[node.inputs[1].node].role == Role::kNextIteration;
  }

  void FindNodesThatFire() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      const bool on_demand = node.role == Role::kConstant || node.role == Role::kNextIteration || IsLoopVariable(node);
      if (node.required || !on_demand) fires_[id] = true;
      for (const Endpoint input : node.inputs) {
        const Node& source = graph_[input.node];
        if (!IsPreloaded(source, node) && !IsSkipped(source, node) && !(IsLoopVariable(source) && input.port == 0))
          fires_[input.node] = true;
      }
      for (const Endpoint control : node.controls) {
        if (!IsLoopVariable(graph_[control.node]) || control.port == 1) fires_[control.node] = true;
      }
    }
  }

  Status Describe(NodeId id, bool fires) {
    const Node& node = graph_[id];
    const kernels::Operation& op = *node.op;
    FrameLayout& frame = program_.frames_[node.frame];
    Instruction& instruction = program_.instructions_[id];
    instruction.role = node.role;
    instruction.node = &node;
    instruction.op = &op;
    if (node.gpu != compiler::kNoGpu) {
      instruction.gpu = kernels::Gpus()[node.gpu];
      if (std::ranges::count(program_.gpus_, instruction.gpu) == 0) program_.gpus_.push_back(instruction.gpu);
    }
    instruction.num_outputs = static_cast<int32_t>(op.outputs.size());
    program_.most_inputs_ = std::max<int>(program_.most_inputs_, op.inputs.size());
    program_.most_outputs_ = std::max<int>(program_.most_outputs_, op.outputs.size());
    if (fires) {
      instruction.index = static_cast<int32_t>(frame.first.readiness.size());
      frame.first.readiness.emplace_back();
      frame.later.readiness.emplace_back();
    }
    switch (node.role) {
      case Role::kSend:
      case Role::kRecv:
        instruction.destination = &program_.destinations_.emplace_back(PeerOf(node));
        [[fallthrough]];
      case Role::kFeed:
      case Role::kFetch:
        instruction.number = static_cast<int32_t>(op.attr<int64_t>("edge"));
        return OkStatus();
      case Role::kEnter:
      case Role::kJoinLoop: {
        FrameLayout& loop = program_.frames_[node.output_frame];
        ++loop.num_entries;
        instruction.number = node.role == Role::kEnter && op.attr<bool>("is_constant") ? loop.num_invariants++ : -1;
        if (instruction.number >= 0) held_[id] = {Operand::kInvariants, instruction.number};
        return OkStatus();
      }
      case Role::kExit:
        instruction.number = static_cast<int32_t>(frame.exits.size());
        frame.exits.push_back(&instruction);
        return OkStatus();
      case Role::kFollowLoop:
        frame.follows = true;
        return OkStatus();
      case Role::kSwitch:
      case Role::kMerge:
      case Role::kNextIteration:
      case Role::kControlTrigger:
        return OkStatus();
      case Role::kConstant:
        held_[id] = {Operand::kConstants, static_cast<int32_t>(program_.constants_.size())};
        program_.constants_.push_back(traced_ ? Tensor()
                                              : kernels::PlacedOn(instruction.gpu, op.attr<Tensor>("value")));
        if (!fires && instruction.gpu != nullptr) return OkStatus();
        [[fallthrough]];
      default:
        GM_ASSIGN_OR_RETURN(instruction.kernel,
                            kernels::Kernel::Make({op, node.name, session_, instruction.gpu, fusions_[id]}));
        instruction.role = Role::kKernel;
        instruction.waits = instruction.kernel.waits();
        instruction.costly = op.def->costly && instruction.gpu == nullptr;
        return OkStatus();
    }
  }

  Sharing& SharingOf(Endpoint output) { return sharings_[first_outputs_[output.node] + output.port]; }

  // An output with several readers goes to one slot for them all, since counting references would take atomic writes.
  // A Merge knows its live input by which of its own slots is full.
  void ShareSlots() {
    for (const Node& node : graph_.nodes) {
      first_outputs_.push_back(sharings_.size());
      sharings_.resize(sharings_.size() + node.op->outputs.size());
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (!fires_[id] || node.role == Role::kMerge) continue;
      for (const Endpoint input : node.inputs) {
        if (!fires_[input.node] || IsPreloaded(graph_[input.node], node)) continue;
        if (held_[input.node].bank == Operand::kInvariants) continue;
        if (Sharing& sharing = SharingOf(input); ++sharing.readers == 2)
          sharing.slot = program_.frames_[node.frame].num_slots++;
      }
    }
  }

  // An edge from a node that does not fire starts at that node's inputs instead.
  void AddEdge(Endpoint source, Edge edge) {
    const Node& node = graph_[source.node];
    if (fires_[source.node]) {
      edge.port = source.port;
      out_edges_.push_back({source.node, edge});
      if (source.port == 1) program_.instructions_[source.node].gives_index = true;
      return;
    }
    if (node.role == Role::kMerge) edge.alternates = true;
    if (node.role == Role::kNextIteration) edge.shortcut = Edge::kToNextIteration;
    for (const Endpoint input : node.inputs) AddEdge(input, edge);
  }

  // Gives the node its operands, and its sources their edges to it.
  void Connect(NodeId id) {
    const Node& node = graph_[id];
    FrameLayout& frame = program_.frames_[node.frame];
    Instruction& instruction = program_.instructions_[id];
    const bool is_merge = node.role == Role::kMerge;
    int edges = 0;
    const Edge::Shortcut shortcut = node.role == Role::kExit && OnlyPassesOn(node) ? Edge::kToExit : Edge::kNone;
    const auto add_edge = [&](Endpoint source, int32_t slot, int32_t readers, Edge::Kind kind) {
      AddEdge(source, {&instruction, instruction.index, source.port, slot, readers, kind, shortcut});
      ++edges;
    };

    instruction.first_slot = frame.num_slots;
    const size_t first_shared = program_.shared_slots_.size();
    const size_t first_dereference = program_.dereferences_.size();
    for (int i = 0; i < node.inputs.size(); ++i) {
      const Endpoint input = node.inputs[i];
      Operand operand = held_[input.node];
      if (!IsPreloaded(graph_[input.node], node)) {
        const Sharing sharing = is_merge ? Sharing() : SharingOf(input);
        if (sharing.slot >= 0) {
          operand = {Operand::kShared, program_.shared_slots_.emplace_back(sharing.slot)};
        } else if (operand.bank != Operand::kInvariants) {
          operand = {Operand::kSlots, frame.num_slots++};
        }
        add_edge(input, operand.bank == Operand::kInvariants ? -1 : operand.index, sharing.readers,
                 is_merge ? Edge::kMergeData : Edge::kPlain);
      }
      if (graph_.IsReference(input) && !node.op->inputs[i].is_ref) {
        program_.dereferences_.push_back({operand, frame.num_slots, node.op->inputs[i].dtype});
        operand = {Operand::kSlots, frame.num_slots++};
      }
      program_.operands_.push_back(operand);
    }
    instruction.end_slot = frame.num_slots;
    instruction.operands = std::span(program_.operands_).last(node.inputs.size());
    instruction.shared_slots = std::span(program_.shared_slots_).subspan(first_shared);
    instruction.dereferences = std::span(program_.dereferences_).subspan(first_dereference);

    const int data_edges = edges;
    for (const Endpoint control : node.controls)
      add_edge(control, -1, 0, is_merge ? Edge::kMergeControl : Edge::kPlain);
    frame.first.readiness[instruction.index] = frame.later.readiness[instruction.index] =
        is_merge ? Readiness{edges - data_edges + 1, data_edges} : Readiness{edges, 0};
  }

  // The last edge that takes a value moves it, so that a sole consumer may overwrite it. Ops that make a list from a
  // list come last, and so tend to run once those that only read it have let go.
  void LayOutEdges() {
    const auto key = [](const OutEdge& out) {
      const kernels::ArgTypes& outputs = out.edge.target->op->outputs;
      return std::tuple(out.source, out.edge.port, out.edge.slot >= 0,
                        !outputs.empty() && outputs[0].dtype == DType::kVariant);
    };
    std::ranges::stable_sort(out_edges_, {}, key);
    program_.edges_.reserve(out_edges_.size());
    for (size_t i = 0; i < out_edges_.size(); ++i) {
      const OutEdge& out = out_edges_[i];
      const OutEdge* next = i + 1 < out_edges_.size() ? &out_edges_[i + 1] : nullptr;
      program_.edges_.push_back(out.edge);
      program_.edges_.back().moves = next == nullptr || next->source != out.source || next->edge.port != out.edge.port;
      // Only the last of its edges fills a shared slot.
      if (out.edge.readers > 1 && --SharingOf({out.source, out.edge.port}).readers > 0)
        program_.edges_.back().slot = -1;
      std::span<const Edge>& edges = program_.instructions_[out.source].edges;
      edges = std::span(program_.edges_).last(edges.size() + 1);
    }
  }

  void NoteIfReadyAtStart(const Instruction& instruction) {
    FrameLayout& frame = program_.frames_[instruction.node->frame];
    if (frame.first.readiness[instruction.index].pending > 0) return;
    frame.first.ready.push_back(&instruction);
    frame.later.ready.push_back(&instruction);
  }

  void CountEdgesThatNeverFire(const Instruction& source) {
    const bool enters_once = (source.role == Role::kEnter || source.role == Role::kJoinLoop) && source.number < 0;
    FrameLayout& frame = program_.frames_[source.node->output_frame];
    IterationStart& start = enters_once ? frame.later : frame.first;
    for (const Edge& edge : source.edges) {
      if (edge.alternates) continue;
      if (!enters_once && source.role != Role::kNextIteration && edge.shortcut != Edge::kToNextIteration) continue;
      if (start.readiness[edge.target_index].Arrive(edge.kind, false)) start.ready.push_back(edge.target);
    }
  }

  Program& program_;
  const compiler::Graph& graph_;
  kernels::SessionScope& session_;
  const bool traced_;
  std::vector<bool> fires_;
  std::vector<Operand> held_;  // Where the value of a constant or a loop invariant stays.
  const std::vector<kernels::Fusion> fusions_;
  std::vector<size_t> first_outputs_;  // By node, its place in `sharings_`.
  std::vector<Sharing> sharings_;
  std::vector<OutEdge> out_edges_;
};

StatusOr<std::unique_ptr<const Program>> Program::Build(compiler::Graph partition, kernels::SessionScope& session,
                                                        bool traced) {
  auto program = std::make_unique<Program>();
  bool uses_gpus = false;
  for (Node& node : partition.nodes) {
    if (node.gpu == compiler::kNoGpu) continue;
    if (const Status fit = FitToGpus(node, kernels::CountGpus()); !fit.ok()) return CannotAssign(node, fit);
    uses_gpus |= node.gpu != compiler::kNoGpu;
  }
  program->graph_ = traced ? std::move(partition) : compiler::Simplify(std::move(partition));
  if (uses_gpus) AddMoves(program->graph_);
  for (const auto& [name, body] : program->graph_.callees) program->functions_.Add(name, MakeFunction(body));
  GM_RETURN_IF_ERROR(Builder(*program, session, traced).Build());
  return program;
}

}  // namespace graphmill::worker
