#pragma once

#include <cstdint>

namespace graphmill {

// The two 16-bit floating-point types. They only store: arithmetic on them is done in float.

struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

  uint16_t bits;
};

}  // namespace graphmill
