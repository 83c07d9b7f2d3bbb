#include "kernels/state/update_loops.h"

#include <utility>

#include "kernels/math/loops.h"
#include "kernels/state/update_rules.h"

namespace graphmill::kernels {
namespace {

// Steps work on copies, since an op may be given one variable twice.
template <class T, size_t... kVariable>
void StepEach(const UpdatePatch& patch, const auto step, std::index_sequence<kVariable...> /*all*/) {
  const int64_t columns = patch.columns;
  const T* gradient = reinterpret_cast<const T*>(patch.gradient);
  const auto update = [step](T grad, auto*... elements) {
    [&](auto... values) {
      step(grad, values...);
      ((*elements = values), ...);
    }(*elements...);
  };
  for (const int64_t row : patch.rows) {
    T* const starts[] = {reinterpret_cast<T*>(patch.variables[kVariable]) + row * patch.stride...};
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) update(gradient[i], starts[kVariable] + i...);
    gradient += patch.stride;
  }
}

template <class Rule, class T>
void Update(const UpdatePatch& patch) {
  const auto run = [&](const auto& step) {
    StepEach<T>(patch, step, std::make_index_sequence<Rule::kVariables.size()>());
  };
  [&]<size_t... kScalar>(std::index_sequence<kScalar...>) {
    Rule::With(run, patch.option, *static_cast<const T*>(patch.scalars[kScalar])...);
  }
  (std::make_index_sequence<Rule::kInputs.size() - 1>());
}

// Wider registers gain nothing more, since memory and the divider set the pace. Without FMA the bits stay the same.
#ifdef __x86_64__
#define GM_AVX2 gnu::target("avx2")
#else
#define GM_AVX2
#endif

template <class Rule, class T>
[[GM_AVX2, gnu::flatten]] void UpdateWide(const UpdatePatch& patch) {
  Update<Rule, T>(patch);
}

}  // namespace

UpdateLoop UpdateLoopFor(int rule, DType dtype) {
  static const bool has_avx2 = AvailableInstructionSets().back() != InstructionSet::kBaseline;
  UpdateLoop loop = nullptr;
  rule::All::ForEach([&]<class Rule>() {
    if (rule != rule::All::kIndexOf<Rule>) return;
    Rule::Types::Visit(dtype, [&]<class T>() {
      if constexpr (std::floating_point<T>) {
        loop = has_avx2 ? UpdateWide<Rule, T> : Update<Rule, T>;
      } else if constexpr (formula::Complex<T>) {
        loop = Update<Rule, T>;
      }
    });
  });
  return loop;
}

}  // namespace graphmill::kernels
