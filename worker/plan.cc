#include "worker/plan.h"

#include "common/turn.h"

namespace graphmill::worker {

StatusOr<const Program*> Plan::program(bool traced) {
  Variant& variant = variants_[traced ? 1 : 0];
  if (const Program* program = variant.ready.load(std::memory_order_acquire)) return program;
  BeforeSlowWork();
  const std::lock_guard lock(build_mutex_);
  if (variant.program == nullptr) {
    GM_ASSIGN_OR_RETURN(compiler::Graph partition, source_());
    GM_ASSIGN_OR_RETURN(variant.program, Program::Build(std::move(partition), *session_, traced));
    variant.ready.store(variant.program.get(), std::memory_order_release);
  }
  return variant.program.get();
}

}  // namespace graphmill::worker
