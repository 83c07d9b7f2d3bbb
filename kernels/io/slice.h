#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/tensor.h"
#include "protos/bundle.pb.h"

// The parts in which a partitioned variable is saved and restored.

namespace graphmill::kernels {

// The elements of a larger tensor that fill `shape` from position `start` on.
struct Box {
  static Box AllOf(const Shape& shape) { return {Ints(shape.rank()), shape}; }

  friend bool operator==(const Box&, const Box&) = default;

  Ints start;
  Shape shape;
};

// Fails unless the slice lies within `whole`.
StatusOr<Box> BoxOf(const tensorflow::TensorSliceProto& slice, const Shape& whole);

// Empty if the two share no element.
std::optional<Box> Overlap(const Box& a, const Box& b);

// Copies what two tensors share, each of which holds a box of the same larger one.
void CopyOverlap(const Tensor& from, const Box& from_box, Tensor& to, const Box& to_box);

// An element of `shape_and_slices`: "10 4 6,2:-" is rows 6 and 7, with all columns, of a 10 by 4 tensor.
struct SliceSpec {
  static StatusOr<SliceSpec> Parse(std::string_view text);

  Shape whole;
  tensorflow::TensorSliceProto slice;
  Box box;
};

// The key of a slice's own entry in the index. The slice must have passed BoxOf().
std::string SliceKey(std::string_view tensor, const tensorflow::TensorSliceProto& slice);

}  // namespace graphmill::kernels
