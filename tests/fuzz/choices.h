#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/signature.h"

namespace graphmill::fuzz {

inline constexpr int64_t kExtremeIntegers[] = {
    -1,        -2,       255, 256, 65536, INT32_MAX, INT32_MIN, int64_t{1} << 31, int64_t{1} << 32, int64_t{1} << 62,
    INT64_MAX, INT64_MIN};
inline constexpr double kExtremeFloats[] = {-0.0, 1e-40, 0.5, -1e9, 3e9, 1e19, 3e38, INFINITY, -INFINITY, NAN};

// Reads a fuzzer's bytes as decisions. A zero, and so the end of the bytes, always gives the plainest.
//
// Ops want arguments that agree with each other, so dtypes and shapes tend to repeat the last that was chosen.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : rest_(bytes) {}

  bool exhausted() const { return rest_.empty(); }
  size_t bytes_left() const { return rest_.size(); }

  // `bound` is at most 65,536.
  size_t Below(size_t bound) {
    const size_t low = Byte();
    return (bound <= 256 ? low : low + 256 * Byte()) % bound;
  }
  bool OneIn(size_t odds) { return Below(odds) == odds - 1; }
  template <class Range>
  auto AnyOf(const Range& range) {
    return range[Below(std::size(range))];
  }

  DType AnyDType(DTypeSet allowed);
  Shape AnyShape();
  // Handles are null, and variants empty.
  Tensor AnyTensor(DType dtype);
  // Of the right kinds, and as a rule within the signature's bounds.
  Attrs AnyAttrs(const kernels::Signature& signature);

 private:
  size_t Byte();
  int64_t AnyInteger();
  double AnyFloat();
  std::string AnyText();
  Shape AnyPartialShape();
  template <class T>
  T AnyValue(const kernels::AttrSpec& spec);

  std::string_view rest_;
  DType last_dtype_ = DType::kFloat;
  Shape last_shape_;
};

}  // namespace graphmill::fuzz
