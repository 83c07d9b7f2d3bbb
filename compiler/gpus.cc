#include "compiler/gpus.h"

#include <absl/container/flat_hash_map.h>

#include "kernels/registry.h"

namespace graphmill::compiler {
namespace {

// These hand on their first input wherever it lies.
bool Steers(const Node& node) {
  return node.role == Role::kSwitch || node.role == Role::kMerge || node.role == Role::kEnter ||
         node.role == Role::kExit || node.role == Role::kNextIteration;
}

// What comes out of an array or a list lies where it did when it went in.
bool MayGiveFromGpu(const Node& node) {
  const auto holds_tensors = [](const kernels::ArgType& type) {
    return type.dtype == DType::kResource || type.dtype == DType::kVariant;
  };
  return node.gpu != kNoGpu || Steers(node) || std::ranges::any_of(node.op->inputs, holds_tensors);
}

// Where a node needs one of its inputs to be moved, if anywhere.
std::optional<int> MoveFor(const Node& source, const Node& node, int input) {
  const DType dtype = node.op->inputs[input].dtype;
  const bool is_floating = FloatingTypes::kSet.contains(dtype);
  const bool is_predicate = node.role == Role::kSwitch && input == 1;
  if (node.gpu != kNoGpu && !is_predicate) {
    const bool computes = !Steers(node) || node.role == Role::kEnter;  // A loop's invariant should go up only once.
    return is_floating && computes && source.gpu != node.gpu ? std::optional(node.gpu) : std::nullopt;
  }
  const bool touches = is_floating || dtype == DType::kBool || (dtype == DType::kVariant && !node.op->def->on_gpu);
  return touches && (is_predicate || !Steers(node)) && MayGiveFromGpu(source) ? std::optional(kNoGpu) : std::nullopt;
}

}  // namespace

Status FitToGpus(Node& node, int count) {
  if (node.gpu < count) return OkStatus();
  if (node.insists_on_gpu) {
    return InvalidArgument("it asks for GPU:", node.gpu, ", but its task has ",
                           count == 0   ? "no GPU"
                           : count == 1 ? "only GPU:0"
                                        : Cat("only GPU:0 to GPU:", count - 1),
                           ". Name a device that it has, or set allow_soft_placement");
  }
  node.gpu = count > 0 ? 0 : kNoGpu;
  return OkStatus();
}

Status CannotAssign(const Node& node, const Status& reason) {
  return AtNode(node.name, Prefixed(Cat("Cannot assign a device for operation ", node.name), reason));
}

void AddMoves(Graph& partition) {
  absl::flat_hash_map<std::pair<Endpoint, int>, NodeId> moves;
  for (NodeId id = 0, end = partition.size(); id < end; ++id) {
    Node& node = partition[id];
    for (int i = 0; i < node.inputs.size(); ++i) {
      Endpoint& input = node.inputs[i];
      // A reference is read, and moved, by each of its consumers.
      const std::optional<int> gpu =
          partition.IsReference(input) ? std::nullopt : MoveFor(partition[input.node], node, i);
      if (!gpu) continue;
      const auto [entry, is_new] = moves.try_emplace({input, *gpu}, partition.size());
      if (is_new) {
        const std::string name =
            Cat(partition[input.node].name, "/_", input.port, "_to_", *gpu == kNoGpu ? "CPU" : Cat("GPU", *gpu));
        Node& move = partition[partition.Add(MakeNode(name, "_Move", {{"T", node.op->inputs[i].dtype}}, {input}))];
        move.gpu = *gpu;
        move.frame = move.output_frame = node.frame;
      }
      input = {entry->second, 0};
    }
  }
}

}  // namespace graphmill::compiler
