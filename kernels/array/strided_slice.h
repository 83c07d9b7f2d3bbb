#pragma once

#include <cstdint>

#include "common/attrs.h"
#include "kernels/array/layout.h"

namespace graphmill::kernels {

// The attributes that every op with a strided slice has. Bit i of each speaks of entry i of begin, end and strides.
struct SliceMasks {
  // For the signature of such an op.
  static constexpr char kAttrs[] =
      "begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, "
      "shrink_axis_mask: int = 0";

  explicit SliceMasks(const Attrs& attrs);

  uint64_t begin;
  uint64_t end;
  uint64_t ellipsis;
  uint64_t new_axis;
  uint64_t shrink_axis;
};

// The elements that Python's x[begin:end:strides] names in a tensor of `shape`, with new axes added and single indices
// dropped. Read them with Extract(), or write them with CopyBroadcast(). The three tensors hold integers, and need no
// checks beforehand. `shape` must have a rank, but its sizes may be unknown.
StatusOr<Layout> ResolveStridedSlice(const Shape& shape, const SliceMasks& masks, const Tensor& begin,
                                     const Tensor& end, const Tensor& strides);

}  // namespace graphmill::kernels
