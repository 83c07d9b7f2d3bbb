#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include <Eigen/Core>

#include "kernels/math/loops.h"

namespace graphmill::kernels {

// The product of matrices of floats, doubles or unsigned integers of those sizes, after Goto and van de Geijn. A block
// of b is packed into panels that stay in the second-level cache. A few rows of a meet each panel in turn, and their
// tile of c stays in registers. Meanwhile the next block is fetched into that cache, so that packing seldom waits for
// memory. Eigen 3.4's own product fills only 12 of the 32 registers of AVX-512, and always packs both factors.
template <class T>
class BlockedProduct {
 public:
  static void Multiply(const MatrixProduct& p) {
    const int64_t depth = CeilDiv(p.depth, CeilDiv(p.depth, kBlockDepth));
    const int64_t width = std::min(CeilDiv(p.columns, kPanel), kBlockBytes / (depth * kPanel * kBytes)) * kPanel;
    const int64_t scratch_size = depth * (width + (p.a.transposed ? kBandRows : 0));
    namespace internal = Eigen::internal;  // For the macro, which takes small buffers from the stack.
    ei_declare_aligned_stack_constructed_variable(T, scratch, scratch_size, nullptr);
    const auto block = [&](int64_t k, int64_t column) {
      return p.Part(kBytes, {0, p.rows}, {k, std::min(depth, p.depth - k)},
                    {column, std::min(width, p.columns - column)});
    };
    for (int64_t column = 0; column < p.columns; column += width) {
      for (int64_t k = 0; k < p.depth; k += depth) {
        const Stored next = k + depth < p.depth          ? Stored::B(block(k + depth, column))
                            : column + width < p.columns ? Stored::B(block(0, column + width))
                                                         : Stored();
        MultiplyBlock(block(k, column), next, /*add=*/k > 0, scratch, scratch + depth * width);
      }
    }
  }

 private:
  // Integers borrow the registers of the floating-point type of their size.
  using Real = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
  using Packet = typename Eigen::internal::packet_traits<Real>::type;

  static constexpr int64_t kBytes = sizeof(T);
  static constexpr int64_t kLanes = sizeof(Packet) / kBytes;
  static constexpr bool kHas32Registers = sizeof(Packet) == 64;
  static constexpr int kTileRows = 6;
  static constexpr int kTileRegisters = kHas32Registers ? 4 : 2;  // In each row.
  static constexpr int64_t kPanel = kTileRegisters * kLanes;
  static constexpr int64_t kBandRows = 8 * kTileRows;
  static constexpr int64_t kBlockDepth = 384;
  static constexpr int64_t kBlockBytes = (kHas32Registers ? 256 : 192) << 10;  // Such processors have larger caches.
  static constexpr int64_t kFirstLevelBytes = 32 << 10;
  static constexpr int64_t kLine = 64 / kBytes;
  static constexpr int64_t kRowsAhead = 8;  // Rows are too short for the processor to see that the next is coming.

  // A block as it lies in memory.
  struct Stored {
    static Stored B(const MatrixProduct& p) {
      return {static_cast<const T*>(p.b.data), p.b.transposed ? p.columns : p.depth,
              p.b.transposed ? p.depth : p.columns, p.b.stride};
    }

    // Lists the cache lines of the first `some` rows, as far as there is room. Spare places repeat the first line.
    void ListLines(int64_t some, std::span<int64_t> offsets) const {
      std::ranges::fill(offsets, 0);
      auto offset = offsets.begin();
      for (int64_t row = 0; row < some; ++row) {
        for (int64_t i = 0; i < length && offset != offsets.end(); i += kLine) *offset++ = row * stride + i;
      }
    }

    const T* data = nullptr;
    int64_t rows = 0, length = 0, stride = 0;
  };

  // What one call of the innermost loop sees. `b` has whole registers in each row, even if `c` has not.
  struct Tile {
    int64_t rows, depth, columns;
    const T* a[kTileRows];     // Spare rows repeat the last.
    const int64_t* a_offsets;  // From each of those.
    const T* b;
    int64_t b_stride;
    T* c;
    int64_t c_stride;
    bool add;                      // To what c holds.
    const T* ahead;                // What to fetch meanwhile: one cache line at each step of the depth.
    const int64_t* ahead_offsets;  // From that.
  };

  static Packet Load(const T* from) { return Eigen::internal::ploadu<Packet>(reinterpret_cast<const Real*>(from)); }
  static void Store(T* to, Packet x) { Eigen::internal::pstoreu(reinterpret_cast<Real*>(to), x); }

  static Packet MultiplyAdd(T x, Packet y, Packet sum) {
    if constexpr (std::integral<T>) {
      using Integers [[gnu::vector_size(sizeof(Packet))]] = T;
      return reinterpret_cast<Packet>(x * reinterpret_cast<Integers>(y) + reinterpret_cast<Integers>(sum));
    } else {
      return Eigen::internal::pmadd(Eigen::internal::pset1<Packet>(x), y, sum);
    }
  }

  template <int kRows, int kRegisters>
  static void MultiplyTile(const Tile& t) {
    Packet sums[kRows][kRegisters];
    const T* a[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      a[r] = t.a[r];
#pragma GCC unroll 4
      for (int i = 0; i < kRegisters; ++i) sums[r][i] = Eigen::internal::pset1<Packet>(0);
    }
    for (int64_t k = 0; k < t.depth; ++k) {
      // Narrower tiles have no loads to spare.
      if (kRegisters == kTileRegisters) __builtin_prefetch(t.ahead + t.ahead_offsets[k], /*rw=*/0, /*locality=*/2);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
        for (int i = 0; i < kRegisters; ++i)
          sums[r][i] = MultiplyAdd(a[r][t.a_offsets[k]], Load(t.b + k * t.b_stride + i * kLanes), sums[r][i]);
      }
    }
    // A ragged tile goes by way of a whole one.
    const bool ragged = t.rows < kRows || t.columns < kRegisters * kLanes;
    T whole[kRows * kPanel];
    T* const c = ragged ? whole : t.c;
    const int64_t stride = ragged ? kPanel : t.c_stride;
    const bool add = t.add && !ragged;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int i = 0; i < kRegisters; ++i) {
        T* to = c + r * stride + i * kLanes;
        Store(to, add ? MultiplyAdd(1, Load(to), sums[r][i]) : sums[r][i]);
      }
    }
    if (ragged) StoreRagged(whole, t);
  }

  [[gnu::noinline]] static void StoreRagged(const T* whole, const Tile& t) {
    const auto columns = static_cast<int>(t.columns);
    const int added = t.add ? columns : 0;
    for (int64_t r = 0; r < t.rows; ++r, whole += kPanel) {
      T* c = t.c + r * t.c_stride;
#pragma omp simd
      for (int i = 0; i < kPanel; ++i) {
        const T old = i < added ? c[i] : 0;
        if (i < columns) c[i] = old + whole[i];
      }
    }
  }

  template <int kRegisters = kTileRegisters>
  static void MultiplyAnyTile(const Tile& t) {
    if constexpr (kRegisters > 1) {
      if (t.columns <= (kRegisters - 1) * kLanes) return MultiplyAnyTile<kRegisters - 1>(t);
    }
    (t.rows > 3 ? MultiplyTile<kTileRows, kRegisters> : MultiplyTile<3, kRegisters>)(t);
  }

  // Where a packed block has row k of the register that starts at `column`.
  static T* Packed(T* panels, int64_t depth, int64_t k, int64_t column) {
    return panels + (column / kPanel * depth + k) * kPanel + column % kPanel;
  }

  static void PackRows(const MatrixProduct& p, T* panels) {
    const int64_t depth = p.depth;
    const int64_t whole = p.columns / kLanes * kLanes;
    const auto rest = static_cast<int>(p.columns - whole);
    for (int64_t k = 0; k < depth; ++k) {
      const T* b = static_cast<const T*>(p.b.data) + k * p.b.stride;
      const T* ahead = k + kRowsAhead < depth ? b + kRowsAhead * p.b.stride : b;
      for (uint64_t column = 0; column < whole; column += kLanes) {
        __builtin_prefetch(ahead + column);
        Store(Packed(panels, depth, k, column), Load(b + column));
      }
      if (rest == 0) continue;
      T* last = Packed(panels, depth, k, whole);
#pragma omp simd
      for (int i = 0; i < kLanes; ++i) last[i] = i < rest ? b[whole + i] : 0;
    }
  }

  // Transposes square by square. Spare lanes repeat the last column.
  [[gnu::flatten]] static void PackColumns(const MatrixProduct& p, T* panels) {
    for (int64_t column = 0; column < p.columns; column += kLanes) {
      const T* b[kLanes];
      for (int i = 0; i < kLanes; ++i)
        b[i] = static_cast<const T*>(p.b.data) + std::min(column + i, p.columns - 1) * p.b.stride;
      T* const to = Packed(panels, p.depth, 0, column);
      const int64_t ahead = column + 2 * kLanes <= p.columns ? kLanes * p.b.stride : 0;
      int64_t k = 0;
      for (; k + kLanes <= p.depth; k += kLanes) {
        Eigen::internal::PacketBlock<Packet, kLanes> square;
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) {
          __builtin_prefetch(b[i] + k + ahead);
          square.packet[i] = Load(b[i] + k);
        }
        Eigen::internal::ptranspose(square);
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) Store(to + (k + i) * kPanel, square.packet[i]);
      }
      for (; k < p.depth; ++k) {
        for (int i = 0; i < kLanes; ++i) to[k * kPanel + i] = b[i][k];
      }
    }
  }

  // Gives each tile its rows of a transposed `a` in one run.
  static void PackBand(const T* a, int64_t stride, int64_t rows, int64_t depth, T* band) {
    const int64_t whole = rows / kTileRows * kTileRows;
    for (int64_t k = 0; k < depth; ++k, a += stride, band += kTileRows) {
      for (int64_t row = 0; row < rows && k + kRowsAhead < depth; row += kLine)
        __builtin_prefetch(a + kRowsAhead * stride + row);
      for (int64_t row = 0; row < whole; row += kTileRows) std::memcpy(band + row * depth, a + row, kTileRows * kBytes);
      if (whole < rows) std::memcpy(band + whole * depth, a + whole, (rows - whole) * kBytes);
    }
  }

  static void MultiplyBlock(const MatrixProduct& p, const Stored& next, bool add, T* panels, T* band) {
    // Packing does not pay for a block that is read once, or that is narrow or small as it lies.
    const bool in_place =
        !p.b.transposed && p.columns % kLanes == 0 &&
        (p.rows <= kTileRows || p.b.stride <= kPanel || p.depth * p.b.stride * kBytes <= kFirstLevelBytes);
    if (!in_place) (p.b.transposed ? PackColumns : PackRows)(p, panels);
    // Nor is a packed, unless a tile would stride so far through it that the caches lose each line before its next use.
    const bool listed = p.row_offsets != nullptr;
    const bool banded =
        !listed && p.a.transposed && p.depth * p.a.stride * kBytes > kFirstLevelBytes && p.a.stride > kBandRows;
    int64_t even_offsets[kBlockDepth];
    for (int64_t k = 0; k < p.depth && !listed; ++k) even_offsets[k] = k * (banded ? kTileRows : p.a.across());
    Tile t{.depth = p.depth,
           .a_offsets = listed ? p.depth_offsets : even_offsets,
           .b_stride = in_place ? p.b.stride : kPanel,
           .c_stride = p.c_stride,
           .add = add};
    // Each tile fetches its share of the next block's rows. Without one, it asks for what it is about to read anyway.
    int64_t ahead_offsets[kBlockDepth];
    int64_t share = 0;
    int64_t fetched = 0;
    if (next.rows > 0) {
      share = CeilDiv(next.rows, CeilDiv(p.rows, kTileRows) * CeilDiv(p.columns, kPanel));
      next.ListLines(share, std::span(ahead_offsets, p.depth));
    }
    const T* const a = static_cast<const T*>(p.a.data);
    for (int64_t row = 0; row < p.rows; row += kTileRows) {
      t.rows = std::min<int64_t>(kTileRows, p.rows - row);
      if (banded && row % kBandRows == 0)
        PackBand(a + row, p.a.stride, std::min(kBandRows, p.rows - row), p.depth, band);
#pragma GCC unroll 8
      for (int r = 0; r < kTileRows; ++r) {
        const int64_t i = std::min<int64_t>(r, t.rows - 1);
        t.a[r] = banded ? band + row % kBandRows * p.depth + i
                        : a + (listed ? p.row_offsets[row + i] : (row + i) * p.a.down());
      }
      for (int64_t column = 0; column < p.columns; column += kPanel) {
        t.columns = std::min(kPanel, p.columns - column);
        t.b = in_place ? static_cast<const T*>(p.b.data) + column : panels + column * p.depth;
        t.c = static_cast<T*>(p.c) + row * p.c_stride + column;
        t.ahead = fetched < next.rows ? next.data + fetched * next.stride : t.a[0];
        t.ahead_offsets = fetched < next.rows ? ahead_offsets : t.a_offsets;
        fetched += share;
        MultiplyAnyTile(t);
      }
    }
  }
};

}  // namespace graphmill::kernels
