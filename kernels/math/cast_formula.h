#pragma once

#include <limits>

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

// Converts as C++ does, except that a complex number gives its real part and that nothing is undefined.
template <class To>
struct Cast : Formula {
  template <class From>
  GM_HOST_DEVICE To operator()(From x) const {
    if constexpr (Complex<From> && !Complex<To>) {
      return (*this)(x.real());
    } else if constexpr (Complex<To> && !Complex<From>) {
      return {static_cast<typename To::value_type>(x), 0};
    } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
      return ToInteger(x);
    } else {
      return static_cast<To>(x);
    }
  }

 private:
  // Out of range, this gives on every processor what TensorFlow gives on x86: the number goes through int32 or
  // int64, where NaN and whatever is too large become the lowest value, and then wraps.
  template <class From>
  GM_HOST_DEVICE static To ToInteger(From x) {
    if constexpr (std::same_as<To, uint64_t>) {
      if (x >= 0 && x < From{0x1p64}) return static_cast<To>(x);
    }
    using Via = std::conditional_t<(std::numeric_limits<To>::digits < 32), int32_t, int64_t>;
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<Via>::lowest());
    return static_cast<To>(static_cast<Via>(std::abs(x) < -kLowest ? x : kLowest));
  }
};

}  // namespace graphmill::kernels::formula
