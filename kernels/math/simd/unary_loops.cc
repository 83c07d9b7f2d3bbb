#include "kernels/math/cast_formula.h"
#include "kernels/math/distributions.h"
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

[[gnu::flatten]] void RandomBlocks(const formula::RandomPosition& position, int64_t blocks, uint32_t* words) {
  for (int64_t done = 0; done < blocks; done += kRandomGrain, words += 4 * kRandomGrain) {
    const formula::RandomPosition first = position.After(done);
    uint32_t planes[4][kRandomGrain];
    for (uint32_t i = 0; i < kRandomGrain; ++i) {
      const auto block = first.After(i).Block();
#pragma GCC unroll 4
      for (int word = 0; word < 4; ++word) planes[word][i] = block[word];
    }
    for (int i = 0; i < kRandomGrain; ++i) {
#pragma GCC unroll 4
      for (int word = 0; word < 4; ++word) words[4 * i + word] = planes[word][i];
    }
  }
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
  table.random = RandomBlocks;
}

}  // namespace graphmill::kernels
