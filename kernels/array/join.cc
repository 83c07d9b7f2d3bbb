#include "kernels/array/join.h"

#include "common/parallel.h"
#include "kernels/array/strided_copy.h"

namespace graphmill::kernels {
namespace {

// A rectangle that one part has in common with the whole.
struct Patch {
  int64_t part;
  int64_t part_offset;
  int64_t whole_offset;
  int64_t rows;
  int64_t width;
  int64_t part_width;
  int64_t whole_width;
};

// Covers `whole` with patches. Narrow parts take turns on a band of rows that stays in the cache.
void ForEachPatch(const Tensor& whole, int64_t rows, int64_t count, absl::FunctionRef<int64_t(int64_t)> part_size,
                  absl::FunctionRef<void(const Patch&)> visit) {
  constexpr int64_t kBandBytes = 32 << 10;
  constexpr int64_t kLeastBandRows = 16;
  if (whole.size() == 0) return;
  const int64_t width = whole.size() / rows;
  const auto cover = [&](int64_t top, int64_t bottom, int64_t left, int64_t right) {
    for (int64_t part = 0, start = 0; part < count && start < right; ++part) {
      const int64_t part_width = part_size(part) / rows;
      const int64_t first = std::max(start, left);
      const int64_t last = std::min(start + part_width, right);
      if (first < last) {
        visit({part, top * part_width + first - start, top * width + first, bottom - top, last - first, part_width,
               width});
      }
      start += part_width;
    }
  };
  if (whole.bytes() <= kBandBytes || whole.device() != nullptr) return cover(0, rows, 0, width);
  const double nanos = static_cast<double>(whole.bytes()) * kNanosPerByte;
  if (rows <= kLeastBandRows) {
    ParallelFor(width, nanos / width, [&](int64_t left, int64_t right) { cover(0, rows, left, right); });
    return;
  }
  const int64_t band = std::max(kLeastBandRows, kBandBytes / (whole.bytes() / rows));
  ParallelFor(rows, nanos / rows, [&](int64_t begin, int64_t end) {
    for (int64_t top = begin; top < end; top += band) cover(top, std::min(top + band, end), 0, width);
  });
}

void CopyIn(const Tensor& part, const Patch& patch, Tensor& whole) {
  CopyMatrix(part, patch.part_offset, whole, patch.whole_offset, {patch.rows, patch.part_width, patch.whole_width},
             patch.width);
}

// `shape` is that of the result, and `item_shape` gives the one that each item must have.
StatusOr<Tensor> JoinItems(DType dtype, const Shape& shape, std::span<const Tensor> items,
                           absl::FunctionRef<const Shape&(int64_t)> item_shape,
                           absl::FunctionRef<int64_t(int64_t)> item_size) {
  GM_RETURN_IF_ERROR(shape.Check());
  if (!shape.fully_known()) return InvalidArgument("Cannot join tensors into one of unknown shape ", shape);
  constexpr int64_t kShortItemBytes = 1024;
  bool has_gaps = false;
  Device* device = nullptr;
  for (int64_t i = 0; i < items.size(); ++i) {
    if (!items[i].defined()) {
      has_gaps = true;
    } else if (items[i].dtype() != dtype || items[i].shape() != item_shape(i)) {
      return InvalidArgument("Cannot join element ", i, ", which is ", items[i].dtype(), " of shape ", items[i].shape(),
                             " rather than ", dtype, " of shape ", item_shape(i));
    } else if (device == nullptr) {
      device = items[i].device();
    }
  }
  Tensor whole = has_gaps ? Tensor::Zeros(dtype, shape, device) : Tensor(dtype, shape, device);
  // An item is one run of the whole, so a short one is not worth cutting up.
  if (whole.bytes() <= std::ssize(items) * kShortItemBytes) {
    for (int64_t i = 0, offset = 0; i < items.size(); offset += item_size(i++)) {
      if (items[i].defined()) CopyElements(items[i], 0, whole, offset, items[i].size());
    }
    return whole;
  }
  ForEachPatch(whole, 1, std::ssize(items), item_size, [&](const Patch& patch) {
    if (items[patch.part].defined()) CopyIn(items[patch.part], patch, whole);
  });
  return whole;
}

}  // namespace

StatusOr<Tensor> Stack(DType dtype, const Shape& item_shape, std::span<const Tensor> items) {
  GM_RETURN_IF_ERROR(item_shape.Check());
  const int64_t item_size = item_shape.num_elements();
  return JoinItems(
      dtype, item_shape.Inserting(0, std::ssize(items)), items, [&](int64_t) -> const Shape& { return item_shape; },
      [&](int64_t) { return item_size; });
}

StatusOr<Tensor> Concatenate(DType dtype, const Shape& row_shape, std::span<const Tensor> items,
                             std::span<const int64_t> lengths) {
  assert(items.size() == lengths.size());
  GM_RETURN_IF_ERROR(row_shape.Check());
  int64_t rows = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || __builtin_add_overflow(rows, length, &rows)) {
      return InvalidArgument("Cannot concatenate an element of length ", length);
    }
  }
  const int64_t row_size = row_shape.num_elements();
  Shape expected = row_shape.Inserting(0, 0);
  const auto item_shape = [&](int64_t i) -> const Shape& {
    expected[0] = lengths[i];
    return expected;
  };
  return JoinItems(dtype, row_shape.Inserting(0, rows), items, item_shape,
                   [&](int64_t i) { return lengths[i] * row_size; });
}

void JoinColumns(int64_t count, absl::FunctionRef<const Tensor&(int64_t)> part, int64_t rows, Tensor& whole) {
  ForEachPatch(
      whole, rows, count, [&](int64_t i) { return part(i).size(); },
      [&](const Patch& patch) { CopyIn(part(patch.part), patch, whole); });
}

void SplitColumns(const Tensor& whole, int64_t rows, int64_t count, absl::FunctionRef<Tensor&(int64_t)> part) {
  ForEachPatch(
      whole, rows, count, [&](int64_t i) { return part(i).size(); },
      [&](const Patch& patch) {
        CopyMatrix(whole, patch.whole_offset, part(patch.part), patch.part_offset,
                   {patch.rows, patch.whole_width, patch.part_width}, patch.width);
      });
}

}  // namespace graphmill::kernels
