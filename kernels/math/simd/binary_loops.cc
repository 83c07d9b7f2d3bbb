#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

template <class F, class T>
concept MayRefuse = requires(T y) {
  F::Accepts(y);
};

template <class F, class T>
concept Vectorises = std::is_arithmetic_v<T> && !MayRefuse<F, T>;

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

// Reduces kCount elements, a power of two, by folding one half onto the other.
template <class F, int kCount, class T>
[[gnu::always_inline]] inline T FoldInHalves(const T* x) {
  if constexpr (kCount == 1) {
    return *x;
  } else {
    T half[kCount / 2];
#pragma omp simd
    for (int i = 0; i < kCount / 2; ++i) half[i] = F()(x[i], x[i + kCount / 2]);
    return FoldInHalves<F, kCount / 2>(half);
  }
}

// Reduces `blocks` runs of kLanes elements. Each lane has its own total, which hides latency and keeps sums precise.
template <class F, int kLanes, class T>
T FoldBlocks(const T* x, int64_t blocks) {
  T totals[kLanes];
  for (int i = 0; i < kLanes; ++i) totals[i] = x[i];
  while (--blocks > 0) {
    x += kLanes;
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) totals[i] = F()(totals[i], x[i]);
  }
  return FoldInHalves<F, kLanes>(totals);
}

template <class F, class T>
void ReduceEachRow(const void* input, int64_t rows, int64_t columns, void* output) {
  // The same for every instruction set, so that all of them give the same bits.
  constexpr int kWide = 64;
  constexpr int kNarrow = 8;
  const int64_t wide_end = columns / kWide * kWide;
  const int64_t narrow_end = std::floating_point<T> ? columns / kNarrow * kNarrow : wide_end;
  const auto* x = static_cast<const Stored<T>*>(input);
  for (int64_t row = 0; row < rows; ++row, x += columns) {
    Stored<T> total = wide_end > 0 ? FoldBlocks<F, kWide>(x, wide_end / kWide) : formula::Identity<F, T>();
    if (narrow_end > wide_end) total = F()(total, FoldBlocks<F, kNarrow>(x + wide_end, (columns - wide_end) / kNarrow));
    for (int64_t i = narrow_end; i < columns; ++i) total = F()(total, x[i]);
    static_cast<Stored<T>*>(output)[row] = total;
  }
}

template <class F, class T>
void ReduceEachColumn(const void* input, int64_t rows, int64_t columns, int64_t stride, void* output) {
  const auto* x = static_cast<const Stored<T>*>(input);
  auto* y = static_cast<Stored<T>*>(output);
  for (int64_t i = 0; i < columns; ++i) y[i] = x[i];
  while (--rows > 0) {
    x += stride;
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) y[i] = F()(y[i], x[i]);
  }
}

template <class F, class T>
void FillIdentity(void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[i] = formula::Identity<F, T>();
}

}  // namespace

template <>
void Installer<kSet>::Binary(LoopTable& table) {
  using Gaining = Types<float, double, int32_t, int64_t>;
  formula::Binary::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (kIsBuilt<kSet, T, Gaining> && !RunsOnLanes<F, T> &&
                    (kSet == InstructionSet::kBaseline || Vectorises<F, T>)) {
        table.binary.of<F>()[kDTypeOf<T>] = Combine<F, T>;
      }
    });
  });
  formula::Reducers::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (kIsBuilt<kSet, T, Gaining> && IsPlain(kDTypeOf<T>)) {
        table.reduce.of<F>()[kDTypeOf<T>] = {ReduceEachRow<F, T>, ReduceEachColumn<F, T>, FillIdentity<F, T>};
      }
    });
  });
}

}  // namespace graphmill::kernels
