#pragma once

#include <cstdint>
#include <cstring>

namespace graphmill::kernels {

// Consecutive elements that a loop keeps in kRegisters vector registers of kBytes each.
template <class T, int kBytes, int kRegisters>
struct Block {
  using Register [[gnu::vector_size(kBytes)]] = T;
  static constexpr int64_t kLanes = kBytes / sizeof(T);
  static constexpr int64_t kSize = kLanes * kRegisters;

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
  static Block Load(const T* from) {
    Block block;
    Each([&](int i) {
      Register loaded;
      std::memcpy(&loaded, from + i * kLanes, kBytes);
      block[i] = loaded;
    });
    return block;
  }
  void Store(T* to) const {
    Each([&](int i) {
      const Register stored = registers[i];
      std::memcpy(to + i * kLanes, &stored, kBytes);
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

// Covers [0, count) with the largest blocks that fit, by calling `visit.operator()<Block>(first)` for each.
template <class T, int kRegisterBytes, class Visitor>
void ForEachBlock(int64_t count, const Visitor& visit) {
  int64_t first = 0;
  const auto cover_with = [&]<class B>(B /*kind*/) {
    for (; first + B::kSize <= count; first += B::kSize) visit.template operator()<B>(first);
  };
  cover_with(Block<T, kRegisterBytes, 4>());
  cover_with(Block<T, kRegisterBytes, 2>());
  cover_with(Block<T, kRegisterBytes, 1>());
  if constexpr (kRegisterBytes > 32) cover_with(Block<T, 32, 1>());
  if constexpr (kRegisterBytes > 16) cover_with(Block<T, 16, 1>());
  cover_with(Block<T, sizeof(T), 1>());
}

}  // namespace graphmill::kernels
