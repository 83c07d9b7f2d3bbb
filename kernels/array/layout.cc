#include "kernels/array/layout.h"

namespace graphmill::kernels {

void Layout::Select(int axis, int64_t index) {
  offset += index * strides[axis];
  shape = shape.Removing(axis);
  strides.erase(strides.begin() + axis);
}

void Layout::Repeat(int axis, int64_t count) {
  shape = shape.Inserting(axis, count);
  strides.insert(strides.begin() + axis, 0);
}

void Layout::Permute(std::span<const int64_t> order) {
  const Layout before = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    shape[axis] = before.shape[order[axis]];
    strides[axis] = before.strides[order[axis]];
  }
}

Status Layout::BroadcastTo(const Shape& wanted) {
  const int added = wanted.rank() - rank();
  bool possible = added >= 0;
  Ints wanted_strides(wanted.rank());
  for (int axis = 0; possible && axis < rank(); ++axis) {
    if (shape[axis] == 1 || shape[axis] == Shape::kUnknown) continue;
    possible = shape[axis] == wanted[added + axis];
    wanted_strides[added + axis] = strides[axis];
  }
  if (!possible) return InvalidArgument("Incompatible shapes: ", shape, " cannot be broadcast to ", wanted);
  shape = wanted;
  strides = std::move(wanted_strides);
  return OkStatus();
}

}  // namespace graphmill::kernels
