#include <algorithm>

#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

// So few are quicker one after another, each with its total in a register.
constexpr int64_t kFewColumns = 4;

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
  // The compiler keeps many totals in memory, so each visit to them takes several blocks.
  for (; kLanes > 8 && blocks > 4; blocks -= 4, x += 4 * kLanes) {
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) {
      const T two = F()(F()(totals[i], x[kLanes + i]), x[2 * kLanes + i]);
      totals[i] = F()(F()(two, x[3 * kLanes + i]), x[4 * kLanes + i]);
    }
  }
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

// `row(r)` gives where a row starts.
template <class F, class T, class Row>
void ReduceRows(Row row, int64_t rows, int64_t columns, T* y) {
  if (columns <= kFewColumns) {
    for (int64_t i = 0; i < columns; ++i) {
      T total = row(0)[i];
      for (int64_t r = 1; r < rows; ++r) total = F()(total, row(r)[i]);
      y[i] = total;
    }
    return;
  }
  std::copy_n(row(0), columns, y);
  for (int64_t r = 1; r < rows; ++r) {
    const T* x = row(r);
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) y[i] = F()(y[i], x[i]);
  }
}

template <class F, class T>
void ReduceEachColumn(const void* x, int64_t rows, int64_t columns, int64_t stride, void* y) {
  ReduceRows<F>([=](int64_t r) { return static_cast<const T*>(x) + r * stride; }, rows, columns, static_cast<T*>(y));
}

template <class F, class T>
void ReduceListedRows(const void* x, const int64_t* list, int64_t rows, int64_t columns, int64_t stride, void* y) {
  ReduceRows<F>([=](int64_t r) { return static_cast<const T*>(x) + list[r] * stride; }, rows, columns,
                static_cast<T*>(y));
}

template <class F, class T>
void FillIdentity(void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[i] = formula::Identity<F, T>();
}

// Running sums cannot form a tree, so they stay precise by being kept in double.
template <class F, class T>
using Running = std::conditional_t<!std::same_as<F, formula::Add> || std::integral<T>, T,
                                   std::conditional_t<formula::Complex<T>, Complex128, double>>;

template <class F, class T>
void Scan(const void* input, int64_t rows, int64_t columns, int64_t stride, void* output) {
  using Total = Running<F, T>;
  const T* x = static_cast<const T*>(input);
  T* y = static_cast<T*>(output);
  if (columns == 1) {
    Total total = *y = *x;
    for (int64_t r = 1; r < rows; ++r) y[r * stride] = static_cast<T>(total = F()(total, Total{x[r * stride]}));
    return;
  }
  Total totals[ReduceLoops::kMostColumns];
  for (int64_t i = 0; i < columns; ++i) totals[i] = y[i] = x[i];
  while (--rows > 0) {
    x += stride;
    y += stride;
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) y[i] = static_cast<T>(totals[i] = F()(totals[i], Total{x[i]}));
  }
}

template <class F>
using Beats = std::conditional_t<std::same_as<F, formula::Maximum>, formula::Greater, formula::Less>;

// Finds the block with the extreme by whole registers, and searches only that and the remainder element by element.
template <class F, class T>
int64_t FindInRun(const T* x, int64_t count) {
  constexpr int kLanes = 32;
  constexpr int64_t kBlock = 16 * kLanes;
  using Better = std::conditional_t<std::same_as<F, formula::Maximum>, formula::AtLeast, formula::AtMost>;
  const int64_t whole = count / kLanes * kLanes;
  T best = formula::Identity<F, T>();
  int64_t position = -1;
  for (int64_t first = 0; first < whole; first += kBlock) {
    T lanes[kLanes];
    std::fill_n(lanes, kLanes, best);
    for (int64_t at = first; at < std::min(first + kBlock, whole); at += kLanes) {
#pragma omp simd
      for (int i = 0; i < kLanes; ++i) lanes[i] = Better()(lanes[i], x[at + i]);
    }
    if (const T found = FoldInHalves<Better, kLanes>(lanes); found != best) {
      best = found;
      position = first;
    }
  }
  position = position < 0 ? 0 : std::find(x + position, x + whole, best) - x;
  for (int64_t i = whole; i < count; ++i) {
    position += (i - position) & -int64_t{Beats<F>()(x[i], best)};
    best = Better()(best, x[i]);
  }
  return position;
}

template <class F, class T>
void FindInColumns(const T* x, int64_t rows, int64_t columns, int64_t stride, int64_t* positions) {
  T best[ReduceLoops::kMostColumns];
  std::fill_n(best, columns, formula::Identity<F, T>());
  std::fill_n(positions, columns, 0);
  for (int64_t r = 0; r < rows; ++r, x += stride) {
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) {
      const bool wins = Beats<F>()(x[i], best[i]);
      positions[i] += (r - positions[i]) & -int64_t{wins};
      best[i] = wins ? x[i] : best[i];
    }
  }
}

// Narrow rows would leave registers empty, so many that lie side by side count as one wide row. The winners there, and
// the rows that are left over, then meet one by one.
template <class F, class T>
void FindInFewColumns(const T* x, int64_t rows, int64_t columns, int64_t stride, int64_t* positions) {
  constexpr int64_t kSideBySide = ReduceLoops::kMostColumns / kFewColumns;
  const int64_t wide_rows = stride == columns && rows >= 4 * kSideBySide ? rows / kSideBySide : 0;
  int64_t winners[ReduceLoops::kMostColumns];
  if (wide_rows > 0) FindInColumns<F>(x, wide_rows, kSideBySide * columns, kSideBySide * columns, winners);
  for (int64_t i = 0; i < columns; ++i) {
    T best = formula::Identity<F, T>();
    int64_t position = 0;
    const auto consider = [&](int64_t r) {
      const T value = x[r * stride + i];
      if (!Beats<F>()(value, best) && !(value == best && r < position)) return;
      best = value;
      position = r;
    };
    for (int64_t part = 0; part < kSideBySide && wide_rows > 0; ++part) {
      consider(winners[part * columns + i] * kSideBySide + part);
    }
    for (int64_t r = wide_rows * kSideBySide; r < rows; ++r) consider(r);
    positions[i] = position;
  }
}

template <class F, class T>
void Find(const void* input, int64_t rows, int64_t columns, int64_t stride, int64_t* positions) {
  const T* x = static_cast<const T*>(input);
  if (stride == 1) {
    *positions = FindInRun<F>(x, rows);
  } else {
    (columns <= kFewColumns ? FindInFewColumns<F, T> : FindInColumns<F, T>)(x, rows, columns, stride, positions);
  }
}

}  // namespace

template <>
void Installer<kSet>::Reductions(LoopTable& table) {
  formula::Reducers::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (kIsBuilt<kSet, T, Types<float, double, int32_t, int64_t>> && IsPlain(kDTypeOf<T>)) {
        ReduceLoops& loops = table.reduce.of<F>()[kDTypeOf<T>];
        loops = {ReduceEachRow<F, T>, ReduceEachColumn<F, Stored<T>>, ReduceListedRows<F, Stored<T>>,
                 FillIdentity<F, T>};
        if constexpr (std::same_as<F, formula::Add> || std::same_as<F, formula::Mul>) loops.scan = Scan<F, T>;
        if constexpr (std::same_as<F, formula::Maximum> || std::same_as<F, formula::Minimum>) loops.find = Find<F, T>;
      }
    });
  });
}

}  // namespace graphmill::kernels
