#include "common/shape.h"

namespace graphmill {

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

int64_t Shape::num_elements() const {
  if (!fully_known()) return kUnknown;
  int64_t count = 1;
  for (const int64_t size : dims_) count *= size;
  return count;
}

Shape Shape::Slice(int begin, int end) const { return has_rank_ ? Shape(dims().subspan(begin, end - begin)) : *this; }

Shape Shape::Inserting(int axis, int64_t size) const {
  Shape result = *this;
  if (has_rank_) result.dims_.insert(result.dims_.begin() + axis, size);
  return result;
}

Shape Shape::Removing(int axis) const {
  Shape result = *this;
  if (has_rank_) result.dims_.erase(result.dims_.begin() + axis);
  return result;
}

Shape Shape::Appending(const Shape& suffix) const {
  if (!has_rank_ || !suffix.has_rank_) return UnknownRank();
  Shape result = *this;
  result.dims_.insert(result.dims_.end(), suffix.dims_.begin(), suffix.dims_.end());
  return result;
}

Status Shape::Check() const {
  if (rank() > kMaxRank) return InvalidArgument("A shape has ", rank(), " dimensions, but the limit is ", kMaxRank);
  int64_t product = 1;
  for (const int64_t size : dims_) {
    if (size < kUnknown) return InvalidArgument("Shape ", *this, " has a negative dimension, ", size);
    // Zeros are skipped so that the strides of an empty tensor cannot overflow either.
    if (size > 0 && __builtin_mul_overflow(product, size, &product)) {
      return InvalidArgument("Shape ", *this, " is too large: its number of elements would overflow");
    }
  }
  return OkStatus();
}

bool Shape::CompatibleWith(const Shape& other) const {
  const auto agree = [](int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; };
  return !has_rank_ || !other.has_rank_ || std::ranges::equal(dims_, other.dims_, agree);
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  std::string text = "[";
  for (int axis = 0; axis < shape.rank(); ++axis) {
    absl::StrAppend(&text, axis > 0 ? "," : "", shape[axis] == Shape::kUnknown ? "?" : Cat(shape[axis]));
  }
  return text + "]";
}

StatusOr<Shape> Merge(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.rank() != b.rank()) return InvalidArgument("Incompatible ranks during merge: ", a.rank(), " vs. ", b.rank());
  if (!a.CompatibleWith(b)) return InvalidArgument("Incompatible shapes during merge: ", a, " vs. ", b);
  Shape merged = a;
  for (int axis = 0; axis < a.rank(); ++axis) merged[axis] = std::max(a[axis], b[axis]);
  return merged;
}

StatusOr<Shape> WithRank(const Shape& shape, int rank, std::string_view what) {
  if (!shape.has_rank()) return Shape::UnknownDims(rank);
  if (shape.rank() == rank) return shape;
  const std::string wanted = rank == 0 ? "a scalar" : rank == 1 ? "a vector" : Cat("of rank ", rank);
  return InvalidArgument(what, " must be ", wanted, ", but has shape ", shape);
}

StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& size = result[result.rank() - shorter.rank() + axis];
    const int64_t other = shorter[axis];
    if (other == 1 || other == size) continue;
    if (size == 1 || size == Shape::kUnknown) {
      size = other;
    } else if (other != Shape::kUnknown) {
      return InvalidArgument("Incompatible shapes: ", a, " vs. ", b);
    }
  }
  return result;
}

StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return InvalidArgument("axis = ", axis, " not in [", -rank, ", ", rank, ")");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace graphmill
