#include "kernels/state/list.h"

#include "kernels/state/storage.h"

namespace graphmill::kernels {

StatusOr<Variant*> NewList(KernelContext& c, int shape_input) {
  auto& list = c.AllocateOutput(0, {}).item<Variant>();
  list.kind = Variant::Kind::kList;
  list.element_dtype = c.attr<DType>("element_dtype");
  GM_ASSIGN_OR_RETURN(list.element_shape, SpelledShape(c.input(shape_input)));
  return &list;
}

StatusOr<Shape> SpelledShape(const Tensor& spelling) {
  Shape shape(ToInts(spelling));
  if (spelling.rank() == 0 && shape[0] == Shape::kUnknown) return Shape::UnknownRank();
  if (spelling.rank() != 1) {
    return InvalidArgument("An element_shape must be a vector, or the scalar -1, but it has shape ", spelling.shape());
  }
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

StatusOr<Shape> SpelledShape(const ShapeContext& c, int input) {
  return c.value(input) != nullptr ? SpelledShape(*c.value(input)) : Shape::UnknownRank();
}

StatusOr<Shape> ElementShape(const KernelContext& c, const Variant& list, int shape_input) {
  GM_ASSIGN_OR_RETURN(const Shape given, SpelledShape(c.input(shape_input)));
  GM_ASSIGN_OR_RETURN(Shape merged, Merge(given, list.element_shape));
  GM_RETURN_IF_ERROR(merged.Check());
  return merged;
}

StatusOr<Shape> CommonShape(Shape shape, std::span<const Tensor> items) {
  for (const Tensor& item : items) {
    if (!item.defined() || item.shape() == shape) continue;
    if (const Status merged = Merge(shape, item.shape()).status(); !merged.ok()) {
      return Prefixed("The list has elements of unequal shapes", merged);
    }
    shape = item.shape();
  }
  return shape;
}

Status Resize(Variant& list, int64_t size) {
  if (size > list.items.capacity()) GM_RETURN_IF_ERROR(CheckRoomFor(size));
  list.items.resize(size);
  return OkStatus();
}

}  // namespace graphmill::kernels
