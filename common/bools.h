#pragma once

#include <algorithm>
#include <cstddef>

#include "common/dtype.h"

namespace graphmill {

// For elements that came as bytes from outside: makes any bool but 0 a 1. Kernels use a bool as an index.
inline void NormalizeBools(DType dtype, void* elements, size_t bytes) {
  auto* const first = static_cast<char*>(elements);
  if (dtype == DType::kBool) std::transform(first, first + bytes, first, [](char byte) { return byte != 0; });
}

}  // namespace graphmill
