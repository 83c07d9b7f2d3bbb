#include "kernels/math/cast_formula.h"
#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

template <class F, class T>
void MapElements(const void* input, void* output, int64_t count) {
  const auto* x = static_cast<const Stored<T>*>(input);
  auto* y = static_cast<Stored<std::invoke_result_t<F, T>>*>(output);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) y[i] = F()(x[i]);
}

}  // namespace

template <>
void Installer<kSet>::Unary(LoopTable& table) {
  formula::Unary::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (kIsBuilt<kSet, T, Types<float, double>> && !RunsOnLanes<F, T>) {
        table.unary.of<F>()[kDTypeOf<T>] = MapElements<F, T>;
      }
    });
  });

  using Gaining = Types<float, double, int32_t, int64_t, uint8_t, bool>;
  ForEachType(PlainTypes(), [&]<class From>() {
    ForEachType(PlainTypes(), [&]<class To>() {
      if constexpr (!std::same_as<From, To> && kIsBuilt<kSet, From, Gaining> && kIsBuilt<kSet, To, Gaining>) {
        table.cast[kDTypeOf<From>][kDTypeOf<To>] = MapElements<formula::Cast<To>, Stored<From>>;
      }
    });
  });
}

}  // namespace graphmill::kernels
