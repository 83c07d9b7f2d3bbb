#include "worker/frame.h"

namespace graphmill::worker {
namespace {

// Iterations count up from a 64-bit mix of the enclosing one's tag (SplitMix64's), so that a tag has a fixed size at
// any depth. Only tokens of one edge that wait at the same moment need distinct ones.
uint64_t FirstTagWithin(uint64_t tag) {
  tag += 0x9e3779b97f4a7c15;
  tag = (tag ^ (tag >> 30)) * 0xbf58476d1ce4e5b9;
  tag = (tag ^ (tag >> 27)) * 0x94d049bb133111eb;
  return tag ^ (tag >> 31);
}

}  // namespace

Frame::Frame(const FrameLayout& layout, const Tensor* constants, Iteration* parent)
    : layout(layout),
      constants(constants),
      parent(parent),
      invariants(layout.num_invariants),
      exited(layout.exits.size()) {
  if (parent != nullptr) later = layout.later;
  Append(layout.first, parent != nullptr ? FirstTagWithin(parent->tag) : 0).remaining += layout.num_entries;
}

Iteration& Frame::Append(const IterationStart& start, uint64_t tag) {
  Iteration* iteration = spare_;
  if (iteration != nullptr) {
    spare_ = iteration->next;  // Its slots are empty, since every instruction has fired.
  } else {
    iteration = owned_.emplace_back(std::make_unique<Iteration>()).get();
    iteration->frame = this;
    iteration->slots.resize(layout.num_slots);
    iteration->readers_left.resize(layout.num_slots);
    iteration->loops.resize(layout.num_loops);
    // Constants are only ever lent as not expendable.
    iteration->banks = {iteration->slots.data(), iteration->slots.data(), invariants.data(),
                        const_cast<Tensor*>(constants)};
  }
  iteration->next = nullptr;
  iteration->tag = tag;
  iteration->remaining = static_cast<int>(start.readiness.size());
  iteration->wanted = iteration->started = false;
  iteration->readiness = start.readiness;
  iteration->ready_at_start = start.ready;
  (newest != nullptr ? newest->next : oldest) = iteration;
  newest = iteration;
  return *iteration;
}

void Frame::RetireOldest() {
  Iteration* retired = std::exchange(oldest, oldest->next);
  if (oldest == nullptr) newest = nullptr;
  retired->next = std::exchange(spare_, retired);
  --running;
}

}  // namespace graphmill::worker
