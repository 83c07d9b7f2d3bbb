// The part of the interpreter that says what a step waits for.

#include "common/printable.h"
#include "compiler/origin.h"
#include "worker/interpreter.h"

namespace graphmill::worker {
namespace {

constexpr size_t kMostWaitsListed = 20;

struct Wait {
  friend bool operator==(const Wait&, const Wait&) = default;

  // Queues come first, since receives mostly wait because something else does.
  auto key() const { return std::tuple(resource == nullptr, instruction, resource); }

  const Instruction* instruction;
  const Resource* resource;
};

void Describe(const Wait& wait, report::Wait& proto) {
  const compiler::Node* node = wait.instruction->node;
  if (node->role == Role::kRecv || node->role == Role::kFeed) {
    proto.set_tensor(ToString(OriginOf(*node, 0)));
    if (node->role == Role::kRecv) proto.set_peer(ToString(PeerOf(*node)));
    // The receive is the runtime's own, and means less to the user than a node that needs it.
    if (!wait.instruction->edges.empty()) node = wait.instruction->edges[0].target->node;
  }
  if (node->role == Role::kSend && node == wait.instruction->node) proto.set_peer(ToString(PeerOf(*node)));
  if (wait.resource != nullptr) proto.set_resource(AsUtf8(wait.resource->name().name));
  proto.set_node(node->name);
  proto.set_op(node->op->name);
}

}  // namespace

void Interpreter::DescribeWaits(report::Share& share) const {
  std::vector<Wait> waits;
  for (const auto& [firing, resource] : blocked_) waits.push_back({firing.first, resource.get()});
  for (const auto& [key, entry] : rendezvous_) {
    if (const Ready* receive = std::get_if<Ready>(&entry)) waits.push_back({receive->instruction, nullptr});
  }
  // Iterations that wait for the same are listed once.
  std::ranges::sort(waits, {}, &Wait::key);
  waits.erase(std::unique(waits.begin(), waits.end()), waits.end());
  const size_t listed = std::min(waits.size(), kMostWaitsListed);
  for (const Wait& wait : std::span(waits).first(listed)) Describe(wait, *share.add_waits());
  share.set_more_waits(waits.size() - listed);
  // Any other firing that the host has yet to finish is a kernel on another thread.
  const auto receives =
      std::ranges::count_if(rendezvous_, [](const auto& entry) { return std::holds_alternative<Ready>(entry.second); });
  if (HasReady() || waiting_ > blocked_.size() + receives) return;
  share.set_state(report::Share::WAITING);
  share.clear_node();
}

}  // namespace graphmill::worker
