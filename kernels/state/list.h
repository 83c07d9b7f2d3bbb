#pragma once

#include <span>

#include "common/variant.h"
#include "kernels/context.h"

// What the ops on lists share. A list is a value: an op that changes one gives a new list, which reuses the old one's
// memory if nothing else holds it. So a loop that pushes or sets n items takes O(n).

namespace graphmill::kernels {

// Checks that `variant` is a list, with elements of type `dtype` unless that is kInvalid.
inline Status CheckList(const Variant& variant, DType dtype) {
  if (variant.kind != Variant::Kind::kList) return InvalidArgument("Input handle is not a list");
  if (dtype == variant.element_dtype || dtype == DType::kInvalid) return OkStatus();
  return InvalidArgument("Invalid data types; op elements ", dtype, " but list elements ", variant.element_dtype);
}

// The list that is the first input, checked in the same way.
inline StatusOr<const Variant*> InputList(const KernelContext& c, DType dtype = DType::kInvalid) {
  const Tensor& input = c.input(0);
  if (input.rank() != 0) return InvalidArgument("Input list must be a scalar, but has shape ", input.shape());
  GM_RETURN_IF_ERROR(CheckList(input.item<Variant>(), dtype));
  return &input.item<Variant>();
}

// The same list as the first output, for the caller to change.
inline StatusOr<Variant*> ListToChange(KernelContext& c, DType dtype = DType::kInvalid) {
  GM_RETURN_IF_ERROR(InputList(c, dtype).status());
  return &c.set_output(0, c.TakeInput(0).Writable()).item<Variant>();
}

// An empty list as the first output, with the shape that input `shape_input` spells.
StatusOr<Variant*> NewList(KernelContext& c, int shape_input);

// The shape that a tensor spells: a vector of sizes with -1 for unknown, or the scalar -1 for an unknown rank.
StatusOr<Shape> SpelledShape(const Tensor& spelling);

// The same for a shape function, which may not know the value yet.
StatusOr<Shape> SpelledShape(const ShapeContext& c, int input);

// All that the list and the op's input `shape_input` say about an element.
StatusOr<Shape> ElementShape(const KernelContext& c, const Variant& list, int shape_input);

// `shape` merged with that of each item that is set.
StatusOr<Shape> CommonShape(Shape shape, std::span<const Tensor> items);

// New items are unset.
Status Resize(Variant& list, int64_t size);

}  // namespace graphmill::kernels
