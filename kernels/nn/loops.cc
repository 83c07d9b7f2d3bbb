#include "kernels/nn/loops.h"

namespace graphmill::kernels {
namespace {

template <InstructionSet kSet>
const NnLoopTable& TableFor() {
  static const NnLoopTable table = [] {
    NnLoopTable loops{};
    InstallNnLoops<InstructionSet::kBaseline>(loops);
    InstallNnLoops<kSet>(loops);
    return loops;
  }();
  return table;
}

}  // namespace

const NnLoopTable& NnLoops() {
#ifdef __x86_64__
  if (CurrentInstructionSet() == InstructionSet::kAvx512) return TableFor<InstructionSet::kAvx512>();
  if (CurrentInstructionSet() == InstructionSet::kAvx2) return TableFor<InstructionSet::kAvx2>();
#endif
  return TableFor<InstructionSet::kBaseline>();
}

}  // namespace graphmill::kernels
