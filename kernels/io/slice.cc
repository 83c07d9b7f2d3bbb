#include "kernels/io/slice.h"

#include <bit>
#include <vector>

#include <absl/numeric/int128.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "kernels/array/strided_copy.h"

namespace graphmill::kernels {
namespace {

using tensorflow::TensorSliceProto;

Layout LayoutWithin(const Box& outer, const Box& inner) {
  Layout layout(outer.shape);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    layout.Narrow(axis, inner.start[axis] - outer.start[axis], inner.shape[axis]);
  }
  return layout;
}

Status ParseExtent(absl::string_view text, TensorSliceProto::Extent& extent) {
  if (text == "-") return OkStatus();
  const std::vector<absl::string_view> numbers = absl::StrSplit(text, ',');
  int64_t start = 0;
  int64_t length = 0;
  if (numbers.size() != 2 || !absl::SimpleAtoi(numbers[0], &start) || !absl::SimpleAtoi(numbers[1], &length)) {
    return InvalidArgument("Expected a pair of numbers or '-' but got '", text, "'");
  }
  if (start < 0 || length <= 0) {
    return InvalidArgument("Expected non-negative start and positive length but got '", text, "'");
  }
  extent.set_start(start);
  extent.set_length(length);
  return OkStatus();
}

// A code that sorts as the numbers do: in n bytes, n ones, a zero, and the number with its highest bits first.
void AppendOrdered(uint64_t number, std::string& key) {
  const int bytes = static_cast<int>(std::bit_width(number)) / 7 + 1;
  const absl::uint128 code = absl::uint128((1 << bytes) - 1) << (7 * bytes) | number;
  for (int byte = bytes - 1; byte >= 0; --byte) key += static_cast<char>(code >> (8 * byte));
}

}  // namespace

StatusOr<Box> BoxOf(const TensorSliceProto& slice, const Shape& whole) {
  // The codes are TensorFlow's.
  if (slice.extent_size() != whole.rank()) {
    return Internal("Mismatching ranks: the slice has ", slice.extent_size(), " axes, and the shape is ", whole);
  }
  Box box = Box::AllOf(whole);
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const TensorSliceProto::Extent& extent = slice.extent(axis);
    box.start[axis] = extent.start();
    if (extent.has_length()) box.shape[axis] = extent.length();
    if (extent.start() < 0 || box.shape[axis] < 0 || box.shape[axis] > whole[axis] - extent.start()) {
      return Internal("Extent in dimension ", axis, " out of bounds: the shape is ", whole);
    }
  }
  return box;
}

std::optional<Box> Overlap(const Box& a, const Box& b) {
  Box shared = a;
  for (int axis = 0; axis < a.shape.rank(); ++axis) {
    shared.start[axis] = std::max(a.start[axis], b.start[axis]);
    shared.shape[axis] = std::min(a.start[axis] + a.shape[axis], b.start[axis] + b.shape[axis]) - shared.start[axis];
    if (shared.shape[axis] <= 0) return std::nullopt;
  }
  return shared;
}

void CopyOverlap(const Tensor& from, const Box& from_box, Tensor& to, const Box& to_box) {
  if (const std::optional<Box> shared = Overlap(from_box, to_box)) {
    CopyStrided(from, LayoutWithin(from_box, *shared), to, LayoutWithin(to_box, *shared));
  }
}

StatusOr<SliceSpec> SliceSpec::Parse(std::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(ToAbsl(text), ' ');
  if (words.size() < 2) return InvalidArgument("Need least two elements in shape_and_slice specification: ", text);
  Ints dims(words.size() - 1);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!absl::SimpleAtoi(words[axis], &dims[axis]) || dims[axis] < 0) {
      return InvalidArgument("'", words[axis], "' is not a size in shape_and_slice specification: ", text);
    }
  }
  SliceSpec spec{Shape(std::move(dims))};
  GM_RETURN_IF_ERROR(spec.whole.Check());
  for (const absl::string_view extent : absl::StrSplit(words.back(), ':', absl::SkipEmpty())) {
    GM_RETURN_IF_ERROR(ParseExtent(extent, *spec.slice.add_extent()));
  }
  GM_ASSIGN_OR_RETURN(spec.box, BoxOf(spec.slice, spec.whole));
  return spec;
}

std::string SliceKey(std::string_view tensor, const TensorSliceProto& slice) {
  constexpr char kWholeAxis = 0x7f;  // The ordered code of -1.
  std::string key(1, '\0');
  for (const char c : tensor) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
  // The rank, after the number of bytes that it takes.
  key += slice.extent().empty() ? std::string{'\0'} : std::string{'\1', static_cast<char>(slice.extent_size())};
  for (const TensorSliceProto::Extent& extent : slice.extent()) {
    AppendOrdered(extent.start(), key);
    if (extent.has_length()) {
      AppendOrdered(extent.length(), key);
    } else {
      key += kWholeAxis;
    }
  }
  return key;
}

}  // namespace graphmill::kernels
