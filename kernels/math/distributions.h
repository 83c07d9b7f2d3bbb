#pragma once

// Random numbers from Philox4x32-10, laid out as TensorFlow lays them out, so that a seed gives the same values.
//
// Results come in groups. A distribution fills one group of `Result` from the words of a RandomBits or its like, and
// the group numbered g starts at block g * kBlocksPerGroup, so groups can be made in any order and on any thread.

#include <array>
#include <numbers>

#include <Random123/philox.h>

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

// A block of four random words: a key, and a counter of 128 bits.
struct RandomPosition {
  GM_HOST_DEVICE RandomPosition After(uint64_t blocks) const {
    return {key, high + (low + blocks < low ? 1 : 0), low + blocks};
  }

  GM_HOST_DEVICE r123::Philox4x32::ctr_type Block() const {
    const auto half = [](uint64_t x, int which) { return static_cast<uint32_t>(x >> (32 * which)); };
    return r123::Philox4x32()({{half(low, 0), half(low, 1), half(high, 0), half(high, 1)}},
                              {{half(key, 0), half(key, 1)}});
  }

  uint64_t key, high, low;
};

// The words of one block after another.
class RandomBits {
 public:
  GM_HOST_DEVICE explicit RandomBits(const RandomPosition& first) : next_(first) {}

  GM_HOST_DEVICE uint32_t Next() {
    if (used_ == 4) {
      words_ = next_.Block();
      next_ = next_.After(1);
      used_ = 0;
    }
    return words_[used_++];
  }

 private:
  RandomPosition next_;
  r123::Philox4x32::ctr_type words_{};
  int used_ = 4;
};

// A group is as many results as one block has bits for.
template <class T>
using Group = std::array<T, sizeof(T) == 8 ? 2 : 4>;

// In [0, 1): the low bits of a word, or of two for a double, are the mantissa of T.
template <class T>
GM_HOST_DEVICE Computed<T> UnitInterval(auto& bits) {
  constexpr int kMantissa = std::same_as<T, Half>       ? 10
                            : std::same_as<T, BFloat16> ? 7
                            : std::same_as<T, float>    ? 23
                                                        : 52;
  using Word = std::conditional_t<(kMantissa > 32), int64_t, int32_t>;
  Word word = bits.Next();
  if constexpr (kMantissa > 32) word = word << 32 | bits.Next();
  constexpr Word kOne = Word{1} << kMantissa;
  return static_cast<Computed<T>>(word & (kOne - 1)) / kOne;
}

// Two independent normal numbers, by the Box-Muller transform.
template <class T>
GM_HOST_DEVICE std::array<T, 2> NormalPair(auto& bits) {
  const T unit = UnitInterval<T>(bits);
  const T radius = std::sqrt(-2 * std::log(unit < T{1e-7} ? T{1e-7} : unit));
  const auto angle = static_cast<T>(2 * std::numbers::pi * UnitInterval<T>(bits));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

template <class T>
struct Uniform {
  using Result = Computed<T>;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(auto& bits, Group<Result>& group) const {
    for (Result& x : group) x = UnitInterval<T>(bits);
  }
};

// Any value of an integer type of one or two words.
template <class T>
struct AnyInt {
  using Result = T;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(auto& bits, Group<T>& group) const {
    for (T& x : group) {
      x = bits.Next();
      if constexpr (sizeof(T) == 8) x |= uint64_t{bits.Next()} << 32;
    }
  }
};

// In [low, high), which must not be empty. It is slightly biased unless the range is a power of two.
template <class T>
struct UniformInt {
  using Result = T;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(auto& bits, Group<T>& group) const {
    AnyInt<T>()(bits, group);
    for (T& x : group) x = static_cast<T>(Wrapping(low) + Wrapping(x) % (Wrapping(high) - Wrapping(low)));
  }

  T low;
  T high;
};

template <class T>
struct Normal {
  using Result = Computed<T>;
  static constexpr uint64_t kBlocksPerGroup = 1;

  GM_HOST_DEVICE void operator()(auto& bits, Group<Result>& group) const {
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

  GM_HOST_DEVICE void operator()(auto& bits, Group<Result>& group) const {
    for (size_t filled = 0; filled < group.size();) {
      for (const Result x : NormalPair<Result>(bits)) {
        if (std::abs(x) < 2 && filled < group.size()) group[filled++] = x;
      }
    }
  }
};

template <class T>
using FloatDistributions = List<Uniform<T>, Normal<T>, TruncatedNormal<T>>;

}  // namespace graphmill::kernels::formula
