#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace graphmill::kernels {

// Elements that a loop keeps in kRegisters vector registers of kBytes each. In memory, those start `step` apart.
template <class T, int kBytes, int kRegisters>
struct Block {
  using Register [[gnu::vector_size(kBytes)]] = T;
  using Single = Block<T, kBytes, 1>;
  static constexpr int64_t kLanes = kBytes / sizeof(T);

  // Calls `visit(i)` for each register, in straight-line code.
  template <class Visitor>
  static void Each(const Visitor& visit) {
#pragma GCC unroll 8
    for (int i = 0; i < kRegisters; ++i) visit(i);
  }

  static Block Filled(T value) {
    Block block;
    Each([&](int i) { block[i] = value - Register{}; });
    return block;
  }
  static Block Load(const T* from, int64_t step = kLanes) {
    Block block;
    Each([&](int i) {
      Register loaded;
      std::memcpy(&loaded, from + i * step, kBytes);
      block[i] = loaded;
    });
    return block;
  }
  void Store(T* to, int64_t step = kLanes) const {
    Each([&](int i) {
      const Register stored = registers[i];
      std::memcpy(to + i * step, &stored, kBytes);
    });
  }

  Register& operator[](int i) { return registers[i]; }

  friend Block operator+(Block x, Block y) {
    Each([&](int i) { x[i] += y[i]; });
    return x;
  }
  friend Block operator-(Block x, Block y) {
    Each([&](int i) { x[i] -= y[i]; });
    return x;
  }
  friend Block operator*(Block x, Block y) {
    Each([&](int i) { x[i] *= y[i]; });
    return x;
  }
  // `x` wherever either is NaN.
  friend Block Greater(Block x, Block y) {
    Each([&](int i) { x[i] = x[i] < y[i] ? y[i] : x[i]; });
    return x;
  }

  Register registers[kRegisters];
};

// Covers the channels [first, end) with the widest registers that fit, by calling `visit.operator()<Block>(channel)`.
// If kMayRepeat, the last register overlaps the one before, instead of leaving a remainder to narrower ones.
template <class T, int kBytes, int kRegisters, bool kMayRepeat, class Visitor>
void ForEachRegister(int64_t first, int64_t end, const Visitor& visit) {
  using B = Block<T, kBytes, kRegisters>;
  const int64_t last = end - B::kLanes;
  for (; last >= 0 && (kMayRepeat ? first < end : first <= last); first += B::kLanes) {
    visit.template operator()<B>(std::min(first, last));
  }
  if constexpr (B::kLanes > 1) {
    if (first < end) ForEachRegister<T, kBytes / 2, kRegisters, kMayRepeat>(first, end, visit);
  }
}

// Covers [0, count) once, with blocks of consecutive elements.
template <class T, int kBytes, class Visitor>
void ForEachBlock(int64_t count, const Visitor& visit) {
  constexpr int kRegisters = 4;
  constexpr int64_t kSize = kRegisters * kBytes / sizeof(T);
  int64_t first = 0;
  for (; first + kSize <= count; first += kSize) visit.template operator()<Block<T, kBytes, kRegisters>>(first);
  ForEachRegister<T, kBytes, 1, false>(first, count, visit);
}

}  // namespace graphmill::kernels
