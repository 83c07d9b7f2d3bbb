#include "kernels/array/padded_stack.h"

#include "kernels/array/strided_copy.h"

namespace graphmill::kernels {

StatusOr<Tensor> StackPadded(Shape item_shape, std::span<const Tensor> items, const Tensor& padding) {
  for (int axis = 0; axis < item_shape.rank(); ++axis) {
    int64_t& size = item_shape[axis];
    size = std::max<int64_t>(size, 0);
    for (const Tensor& item : items) size = std::max(size, item.dim(axis));
  }
  const Shape shape = item_shape.Inserting(0, std::ssize(items));
  GM_RETURN_IF_ERROR(shape.Check());
  Tensor stack(padding.dtype(), shape);
  const Layout whole(shape);
  Fill(padding, stack, whole);
  for (int64_t row = 0; row < items.size(); ++row) {
    Layout corner = whole;
    corner.Select(0, row);
    corner.shape = items[row].shape();
    CopyStrided(items[row], Layout(corner.shape), stack, corner);
  }
  return stack;
}

}  // namespace graphmill::kernels
