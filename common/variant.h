#pragma once

#include <cstdint>
#include <vector>

#include "common/tensor.h"

namespace graphmill {

// An element of a variant tensor: a list of tensors, an optional tuple of them, or a dataset, whose one item is its
// handle. It is a value, like any other element, so an op changes a list in place only when the tensor that holds it
// is unique.
struct Variant {
  enum class Kind : uint8_t { kEmpty, kList, kNone, kSome, kDataset };

  // Variants may hold variants, and are copied, added and destroyed by recursion.
  static constexpr int kMaxNesting = 24;

  // Must be called for each tensor that goes into `items`. Refuses one that nests too deeply.
  Status Admit(const Tensor& item) {
    if (item.dtype() != DType::kVariant) return OkStatus();
    for (const Variant& inner : item.elements<Variant>()) {
      if (inner.nesting >= kMaxNesting) {
        return InvalidArgument("Lists and optionals may nest at most ", kMaxNesting, " deep");
      }
      nesting = std::max(nesting, inner.nesting + 1);
    }
    return OkStatus();
  }

  Kind kind = Kind::kEmpty;
  int nesting = 0;
  std::vector<Tensor> items;  // In a list, an element that was never set is undefined.

  // Of a list:
  DType element_dtype = DType::kInvalid;
  Shape element_shape = Shape::UnknownRank();
  int64_t max_size = -1;  // -1 for no bound.
};

}  // namespace graphmill
