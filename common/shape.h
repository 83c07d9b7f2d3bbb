#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include <absl/container/inlined_vector.h>

#include "common/status.h"

namespace graphmill {

// Sizes, axes or strides: one number for each dimension.
using Ints = absl::InlinedVector<int64_t, 4>;

// The extent of a tensor. A tensor's own shape is always fully known; elsewhere the size of a dimension, or even the
// rank, may be unknown.
class Shape {
 public:
  static constexpr int64_t kUnknown = -1;
  static constexpr int kMaxRank = 254;

  Shape() = default;  // A scalar.
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  explicit Shape(Ints dims) : dims_(std::move(dims)) {}
  explicit Shape(std::span<const int64_t> dims) : dims_(dims.begin(), dims.end()) {}

  static Shape UnknownRank();
  static Shape UnknownDims(int rank) { return Shape(Ints(rank, kUnknown)); }

  bool has_rank() const { return has_rank_; }
  bool fully_known() const { return has_rank_ && std::ranges::find(dims_, kUnknown) == dims_.end(); }

  // These see no dimensions when the rank is unknown.
  int rank() const { return static_cast<int>(dims_.size()); }
  std::span<const int64_t> dims() const { return {dims_.data(), dims_.size()}; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }

  // kUnknown unless fully known. The shape must have passed Check().
  int64_t num_elements() const;

  // These keep an unknown rank unknown.
  Shape Slice(int begin, int end) const;
  Shape From(int begin) const { return Slice(begin, rank()); }
  Shape Inserting(int axis, int64_t size) const;
  Shape Removing(int axis) const;
  Shape Appending(const Shape& suffix) const;

  // Refuses a size below kUnknown, a rank above kMaxRank, and sizes whose product overflows.
  Status Check() const;

  // Whether some tensor could have both shapes.
  bool CompatibleWith(const Shape& other) const;

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.has_rank_ != b.has_rank_ || a.rank() != b.rank()) return false;
    for (int axis = 0; axis < a.rank(); ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  Ints dims_;
  bool has_rank_ = true;
};

// "[2,?,3]" or "<unknown>", as in TensorFlow's messages.
std::string ToString(const Shape& shape);

// All that the two say about one tensor, or an error if they disagree.
StatusOr<Shape> Merge(const Shape& a, const Shape& b);

// The shape with exactly `rank` dimensions, or an error that calls the tensor `what`.
StatusOr<Shape> WithRank(const Shape& shape, int rank, std::string_view what);

// The shape of an elementwise result, by NumPy's rules.
StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

// `axis` counted from the front, where a negative one counts from the back.
StatusOr<int> ResolveAxis(int64_t axis, int rank);

}  // namespace graphmill
