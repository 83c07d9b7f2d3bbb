#pragma once

// Random numbers from Philox4x32-10, laid out as TensorFlow lays them out, so that a seed gives the same values.
//
// Results come in groups. A distribution fills one group of `Result` from a RandomBits, and the group numbered g
// starts at block g * kBlocksPerGroup, so groups can be made in any order and on any thread.

#include <array>
#include <numbers>

#include <Random123/philox.h>

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

// A sequence of random words, four to a block.
class RandomBits {
 public:
  GM_HOST_DEVICE RandomBits(uint64_t key, uint64_t stream, uint64_t block)
      : key_(key), stream_(stream), block_(block) {}

  GM_HOST_DEVICE uint32_t Next() {
    if (used_ == 4) {
      words_ =
          r123::Philox4x32()({{Low(block_), High(block_), Low(stream_), High(stream_)}}, {{Low(key_), High(key_)}});
      ++block_;
      used_ = 0;
    }
    return words_[used_++];
  }

 private:
  GM_HOST_DEVICE static uint32_t Low(uint64_t x) { return static_cast<uint32_t>(x); }
  GM_HOST_DEVICE static uint32_t High(uint64_t x) { return static_cast<uint32_t>(x >> 32); }

  uint64_t key_;
  uint64_t stream_;
  uint64_t block_;
  r123::Philox4x32::ctr_type words_{};
  int used_ = 4;
};

// A group is as many results as one block has bits for.
template <class T>
using Group = std::array<T, sizeof(T) == 8 ? 2 : 4>;

// In [0, 1): the low bits of a word, or of two for a double, are the mantissa of T.
template <class T>
GM_HOST_DEVICE Computed<T> UnitInterval(RandomBits& bits) {
  constexpr int kMantissa = std::same_as<T, Half>       ? 10
                            : std::same_as<T, BFloat16> ? 7
                            : std::same_as<T, float>    ? 23
                                                        : 52;
  uint64_t word = bits.Next();
  if constexpr (kMantissa > 32) word = word << 32 | bits.Next();
  constexpr int64_t kOne = int64_t{1} << kMantissa;
  return static_cast<Computed<T>>(static_cast<int64_t>(word & (kOne - 1))) / kOne;
}

// Two independent normal numbers, by the Box-Muller transform.
template <class T>
GM_HOST_DEVICE std::array<T, 2> NormalPair(RandomBits& bits) {
  const T unit = UnitInterval<T>(bits);
  const T radius = std::sqrt(-2 * std::log(unit < T{1e-7} ? T{1e-7} : unit));
  const auto angle = static_cast<T>(2 * std::numbers::pi * UnitInterval<T>(bits));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

template <class T>
struct Uniform {
  using Result = Computed<T>;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(RandomBits& bits, Group<Result>& group) const {
    for (Result& x : group) x = UnitInterval<T>(bits);
  }
};

// In [low, high), which must not be empty. It is slightly biased unless the range is a power of two.
template <class T>
struct UniformInt {
  using Result = T;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(RandomBits& bits, Group<T>& group) const {
    for (T& x : group) {
      std::make_unsigned_t<T> word = bits.Next();
      if constexpr (sizeof(T) == 8) word |= uint64_t{bits.Next()} << 32;
      x = static_cast<T>(Wrapping(low) + word % (Wrapping(high) - Wrapping(low)));
    }
  }

  T low;
  T high;
};

template <class T>
struct Normal {
  using Result = Computed<T>;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(RandomBits& bits, Group<Result>& group) const {
    for (size_t filled = 0; filled < group.size();) {
      for (const Result x : NormalPair<Result>(bits)) group[filled++] = x;
    }
  }
};

// Draws again for a number that is two or more standard deviations out, so each result has 256 words set aside.
template <class T>
struct TruncatedNormal {
  using Result = Computed<T>;
  static constexpr uint64_t kBlocksPerGroup = std::tuple_size_v<Group<Result>> * 256 / 4;

  GM_HOST_DEVICE void operator()(RandomBits& bits, Group<Result>& group) const {
    for (size_t filled = 0; filled < group.size();) {
      for (const Result x : NormalPair<Result>(bits)) {
        if (std::abs(x) < 2 && filled < group.size()) group[filled++] = x;
      }
    }
  }
};

}  // namespace graphmill::kernels::formula
