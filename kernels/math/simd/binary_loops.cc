#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

template <class F, class T>
concept MayRefuse = requires(T y) {
  F::Accepts(y);
};

template <class F, class T>
concept VectorisesOnComplex = formula::Complex<T> &&
    (std::same_as<F, formula::Add> || std::same_as<F, formula::Sub> || std::same_as<F, formula::Mul>);

template <class F, class T>
concept Vectorises = (std::is_arithmetic_v<T> && !MayRefuse<F, T>) || VectorisesOnComplex<F, T>;

template <class F, class T>
bool Combine(const void* left, int64_t x_step, const void* right, int64_t y_step, void* result, int64_t count) {
  const auto* x = static_cast<const Stored<T>*>(left);
  const auto* y = static_cast<const Stored<T>*>(right);
  auto* z = static_cast<Stored<std::invoke_result_t<F, T, T>>*>(result);
  if constexpr (!Vectorises<F, T>) {
    for (int64_t i = 0; i < count; ++i, x += x_step, y += y_step) {
      if constexpr (MayRefuse<F, T>) {
        if (!F::Accepts(*y)) return false;
      }
      z[i] = F()(*x, *y);
    }
  } else if (y_step == 0) {
    const Stored<T> repeated = *y;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) z[i] = F()(x[i], repeated);
  } else if (x_step == 0) {
    const Stored<T> repeated = *x;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) z[i] = F()(repeated, y[i]);
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) z[i] = F()(x[i], y[i]);
  }
  return true;
}

template <class T, int kXStep, int kYStep>
void SelectWithSteps(const uint8_t* condition, const T* x, const T* y, T* z, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    // Bits, not a branch, which random conditions would defeat.
    const auto mask = static_cast<T>(-static_cast<T>(condition[i] != 0));
    z[i] = (x[i * kXStep] & mask) | (y[i * kYStep] & ~mask);
  }
}

template <class T>
void Select(const void* condition, const void* x, int64_t x_step, const void* y, int64_t y_step, void* z,
            int64_t count) {
  const auto loop = x_step == 0 ? (y_step == 0 ? SelectWithSteps<T, 0, 0> : SelectWithSteps<T, 0, 1>)
                                : (y_step == 0 ? SelectWithSteps<T, 1, 0> : SelectWithSteps<T, 1, 1>);
  loop(static_cast<const uint8_t*>(condition), static_cast<const T*>(x), static_cast<const T*>(y), static_cast<T*>(z),
       count);
}

}  // namespace

template <>
void Installer<kSet>::Binary(LoopTable& table) {
  using Gaining = Types<float, double, int32_t, int64_t, Complex64, Complex128>;
  formula::Binary::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (kIsBuilt<kSet, T, Gaining> && !RunsOnLanes<F, T> &&
                    (kSet == InstructionSet::kBaseline || Vectorises<F, T>)) {
        table.binary.of<F>()[kDTypeOf<T>] = Combine<F, T>;
      }
    });
  });
  ForEachType(UnsignedTypes(), [&]<class T>() { table.select[sizeof(T)] = Select<T>; });
}

}  // namespace graphmill::kernels
