#pragma once

#include <bit>

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

// In the order of the values, with the two zeros equal and NaN above all.
template <class T>
GM_HOST_DEVICE uint64_t OrderedKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(value + 0.0);
    const uint64_t flipped = kSign | -(bits >> 63);  // All the bits of a negative number.
    return std::isnan(value) ? ~uint64_t{0} : bits ^ flipped;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// Whether `value` belongs after `element` of a sorted row.
template <class T>
GM_HOST_DEVICE bool GoesAfter(T value, T element, bool after_equal) {
  return after_equal ? !(value < element) : element < value;
}

}  // namespace graphmill::kernels::formula
