#include "kernels/math/loops.h"

#include <algorithm>

#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

// Loops on half and bfloat16 widen a tile, run the loop for float, and narrow the result.
constexpr int64_t kTile = 512;

// How elements of one type get to float and back. The loops are null for a type that needs no conversion.
struct Widening {
  const void* Load(const void* from, int64_t offset, int64_t count, float* tile) const {
    const void* first = static_cast<const std::byte*>(from) + offset * bytes;
    if (widen == nullptr) return first;
    widen(first, tile, count);
    return tile;
  }

  // `compute` writes `count` elements where it is told to.
  template <class Compute>
  void Store(void* to, int64_t offset, int64_t count, float* tile, const Compute& compute) const {
    void* first = static_cast<std::byte*>(to) + offset * bytes;
    compute(narrow == nullptr ? first : tile);
    if (narrow != nullptr) narrow(tile, first, count);
  }

  UnaryLoop widen;
  UnaryLoop narrow;
  int64_t bytes;
};

template <class T>
Widening WideningOf() {
  if (!formula::HalfPrecision<T>) return {nullptr, nullptr, sizeof(T)};
  return {Loops().cast[kDTypeOf<T>][DType::kFloat], Loops().cast[DType::kFloat][kDTypeOf<T>], sizeof(T)};
}

// A null `loop` leaves the floats as they are.
[[gnu::noinline]] void UnaryInFloat(UnaryLoop loop, const Widening& in, const Widening& out, const void* x, void* y,
                                    int64_t count) {
  alignas(64) float tile[kTile];
  for (int64_t done = 0; done < count; done += kTile) {
    const int64_t size = std::min(kTile, count - done);
    const void* from = in.Load(x, done, size, tile);
    out.Store(y, done, size, tile, [&](void* to) {
      if (loop != nullptr) loop(from, to, size);
    });
  }
}

[[gnu::noinline]] void BinaryInFloat(BinaryLoop loop, const Widening& in, const Widening& out, const void* x,
                                     int64_t x_step, const void* y, int64_t y_step, void* z, int64_t count) {
  alignas(64) float x_tile[kTile];
  alignas(64) float y_tile[kTile];
  alignas(64) float z_tile[kTile];
  for (int64_t done = 0; done < count; done += kTile) {
    const int64_t size = std::min(kTile, count - done);
    const void* left = in.Load(x, done * x_step, x_step == 0 ? 1 : size, x_tile);
    const void* right = in.Load(y, done * y_step, y_step == 0 ? 1 : size, y_tile);
    out.Store(z, done, size, z_tile, [&](void* to) { loop(left, x_step, right, y_step, to, size); });
  }
}

// What F gives for inputs of the half-precision type H.
template <class F, class H, class... Floats>
using ResultFor =
    std::conditional_t<std::same_as<std::invoke_result_t<F, Floats...>, float>, H, std::invoke_result_t<F, Floats...>>;

template <class From, class To>
void CastInFloat(const void* x, void* y, int64_t count) {
  const UnaryLoop loop = Loops().cast[kDTypeOf<formula::Computed<From>>][kDTypeOf<formula::Computed<To>>];
  UnaryInFloat(loop, WideningOf<From>(), WideningOf<To>(), x, y, count);
}

template <class H>
void InstallHalfPrecision(LoopTable& table) {
  constexpr DType kDType = kDTypeOf<H>;
  formula::Unary::ForEach([&]<class F>() {
    if constexpr (F::Types::kSet.contains(kDType)) {
      table.unary.of<F>()[kDType] = [](const void* x, void* y, int64_t count) {
        UnaryInFloat(Loops().unary.of<F>()[DType::kFloat], WideningOf<H>(), WideningOf<ResultFor<F, H, float>>(), x, y,
                     count);
      };
    }
  });
  formula::Binary::ForEach([&]<class F>() {
    if constexpr (F::Types::kSet.contains(kDType)) {
      table.binary.of<F>()[kDType] = [](const void* x, int64_t x_step, const void* y, int64_t y_step, void* z,
                                        int64_t count) {
        BinaryInFloat(Loops().binary.of<F>()[DType::kFloat], WideningOf<H>(),
                      WideningOf<ResultFor<F, H, float, float>>(), x, x_step, y, y_step, z, count);
        return true;
      };
    }
  });
  ForEachType(PlainTypes(), [&]<class T>() {
    if constexpr (!std::same_as<T, float> && !std::same_as<T, H>) {
      table.cast[kDType][kDTypeOf<T>] = CastInFloat<H, T>;
      table.cast[kDTypeOf<T>][kDType] = CastInFloat<T, H>;
    }
  });
}

template <InstructionSet kSet>
void Install(LoopTable& table) {
  Installer<kSet>::Unary(table);
  Installer<kSet>::Binary(table);
  Installer<kSet>::Reductions(table);
  Installer<kSet>::WholeRegisters(table);
  Installer<kSet>::Products(table);
}

LoopTable TableFor([[maybe_unused]] InstructionSet set) {
  LoopTable table;
  Install<InstructionSet::kBaseline>(table);
#ifdef __x86_64__
  if (set == InstructionSet::kAvx2) Install<InstructionSet::kAvx2>(table);
  if (set == InstructionSet::kAvx512) Install<InstructionSet::kAvx512>(table);
#endif
  InstallHalfPrecision<Half>(table);
  InstallHalfPrecision<BFloat16>(table);
  return table;
}

InstructionSet& CurrentSet() {
  static InstructionSet set = AvailableInstructionSets().back();
  return set;
}

LoopTable& CurrentTable() {
  static LoopTable table = TableFor(CurrentSet());
  return table;
}

}  // namespace

const LoopTable& Loops() { return CurrentTable(); }

std::vector<InstructionSet> AvailableInstructionSets() {
  std::vector<InstructionSet> sets = {InstructionSet::kBaseline};
#ifdef __x86_64__
  // These match the flags in math.cmake. Every CPU with AVX2 has F16C.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(InstructionSet::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    sets.push_back(InstructionSet::kAvx512);
  }
#endif
  return sets;
}

InstructionSet CurrentInstructionSet() { return CurrentSet(); }

void UseInstructionSet(InstructionSet set) {
  CurrentSet() = set;
  CurrentTable() = TableFor(set);
}

}  // namespace graphmill::kernels
