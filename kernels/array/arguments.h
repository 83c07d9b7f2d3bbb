#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/context.h"

// Reading the small integer inputs that steer an op. Errors call the input `what`.

namespace graphmill::kernels {

// Fails if the input is known not to be a vector.
inline Status CheckVector(const ShapeContext& c, int input, std::string_view what) {
  return c.shape(input).rank() == 1 ? OkStatus() : WithRank(c.shape(input), 1, what).status();
}

// Fails if the input is known to have fewer axes.
Status CheckRankAtLeast(const ShapeContext& c, int input, int rank, std::string_view what);

// Whether the first input has a rank, and the `count` inputs after it have values.
inline bool ArgumentsKnown(const ShapeContext& c, int count) {
  for (int i = 1; i <= count; ++i) {
    if (c.value(i) == nullptr) return false;
  }
  return c.shape(0).has_rank();
}

// A scalar that is not negative, or Shape::kUnknown while it is not known.
StatusOr<int64_t> SizeArgument(const ShapeContext& c, int input, std::string_view what);

// The only element, whatever the rank: older graphs give an axis as a vector of one.
StatusOr<int64_t> OnlyInt(const Tensor& tensor, std::string_view what);

// A shape of unknown sizes, with an axis for each element of a vector of shape `sizes`.
Shape ShapeOfLength(const Shape& sizes);

// The valid shape whose sizes a vector holds, or what is known of it while the graph is built.
StatusOr<Shape> ShapeArgument(const ShapeContext& c, int input, std::string_view what);
// The same from a known tensor, of any rank.
StatusOr<Shape> ToShape(const Tensor& sizes);

// The shape that a tensor of shape `input` gets from `sizes`, one of which may be -1 for whatever fits.
StatusOr<Shape> ResolveReshape(const Shape& input, const Tensor& sizes);

// Ends a kernel with a result that may have failed.
inline Status SetOutput(KernelContext& c, int index, StatusOr<Tensor> result) {
  if (!result.ok()) return std::move(result).status();
  c.set_output(index, *std::move(result));
  return OkStatus();
}

// Gives an int32 or int64 output.
Status SetInts(KernelContext& c, int output, const Shape& shape, std::span<const int64_t> values);

// The rank of the first input and nothing more, for when the values that decide the sizes are not known yet.
inline Shape SameRankAsFirstInput(const ShapeContext& c) {
  return c.shape(0).has_rank() ? Shape::UnknownDims(c.shape(0).rank()) : Shape::UnknownRank();
}

}  // namespace graphmill::kernels
