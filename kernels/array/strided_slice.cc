#include "kernels/array/strided_slice.h"

#include <bit>
#include <optional>

namespace graphmill::kernels {
namespace {

bool Has(uint64_t mask, int64_t entry) { return entry < 64 && (mask >> entry & 1) != 0; }

// A bound that is left out means as far as the axis goes, and one beyond either end is moved to that end.
void NarrowAsPython(Layout& layout, int axis, std::optional<int64_t> begin, std::optional<int64_t> end, int64_t step) {
  const int64_t size = layout.shape[axis];
  if (size == Shape::kUnknown) return;
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto position = [&](int64_t bound) { return std::clamp(bound < 0 ? bound + size : bound, low, high); };
  const int64_t first = begin ? position(*begin) : step > 0 ? low : high;
  const int64_t distance = (end ? position(*end) : step > 0 ? high : low) - first;
  const int64_t direction = step > 0 ? 1 : -1;
  layout.Narrow(axis, first, distance * direction > 0 ? (distance - direction) / step + 1 : 0, step);
}

}  // namespace

SliceMasks::SliceMasks(const Attrs& attrs)
    : begin(attrs.Get<int64_t>("begin_mask")),
      end(attrs.Get<int64_t>("end_mask")),
      ellipsis(attrs.Get<int64_t>("ellipsis_mask")),
      new_axis(attrs.Get<int64_t>("new_axis_mask")),
      shrink_axis(attrs.Get<int64_t>("shrink_axis_mask")) {}

StatusOr<Layout> ResolveStridedSlice(const Shape& shape, const SliceMasks& masks, const Tensor& begin,
                                     const Tensor& end, const Tensor& strides) {
  if (begin.rank() != 1 || end.shape() != begin.shape() || strides.shape() != begin.shape()) {
    return InvalidArgument("Expected begin, end, and strides to be 1D equal size tensors, but they have shapes ",
                           begin.shape(), ", ", end.shape(), " and ", strides.shape());
  }
  if (masks.ellipsis != 0 && !std::has_single_bit(masks.ellipsis)) {
    return InvalidArgument("Multiple ellipses in slice spec not allowed");
  }
  const Ints begins = ToInts(begin);
  const Ints ends = ToInts(end);
  const Ints steps = ToInts(strides);
  int64_t indexed_axes = 0;
  for (int64_t i = 0; i < steps.size(); ++i) indexed_axes += Has(masks.ellipsis | masks.new_axis, i) ? 0 : 1;
  if (indexed_axes > shape.rank()) {
    return InvalidArgument(shape.rank() == 0 ? "Attempting to slice scalar input. " : "",
                           "Index out of range using input dim ", shape.rank(), "; input has only ", shape.rank(),
                           " dims");
  }

  Layout layout(shape);
  int axis = 0;        // Of the layout, which gains and loses axes on the way.
  int input_axis = 0;  // For messages.
  for (int64_t i = 0; i < steps.size(); ++i) {
    if (Has(masks.ellipsis, i)) {
      axis += shape.rank() - indexed_axes;
      input_axis += shape.rank() - indexed_axes;
    } else if (Has(masks.new_axis, i)) {
      layout.Repeat(axis++, 1);
    } else if (steps[i] == 0) {
      return InvalidArgument("strides[", input_axis, "] must be non-zero");
    } else if (Has(masks.shrink_axis, i)) {
      if (steps[i] < 0) return InvalidArgument("only stride 1 allowed on non-range indexing, not ", steps[i]);
      const int64_t size = layout.shape[axis];
      if (size != Shape::kUnknown && (begins[i] < -size || begins[i] >= size)) {
        return InvalidArgument("slice index ", begins[i], " of dimension ", input_axis, " out of bounds of ", shape);
      }
      layout.Select(axis, begins[i] < 0 && size > 0 ? begins[i] + size : begins[i]);
      ++input_axis;
    } else {
      NarrowAsPython(layout, axis++, Has(masks.begin, i) ? std::nullopt : std::optional(begins[i]),
                     Has(masks.end, i) ? std::nullopt : std::optional(ends[i]), steps[i]);
      ++input_axis;
    }
  }
  if (masks.new_axis != 0) GM_RETURN_IF_ERROR(layout.shape.Check());
  return layout;
}

}  // namespace graphmill::kernels
