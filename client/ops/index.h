#pragma once

#include <optional>
#include <vector>

#include "client/op.h"

namespace graphmill {

// Python's begin:end:step, where each is an integer or a scalar value, or is left out.
struct Span {
  std::optional<Operand> begin = {};
  std::optional<Operand> end = {};
  std::optional<Operand> step = {};
};

// What goes between a value's brackets.
//
//   x[i]            x[Span{1, 3}]     x[{kAll, -1}]     x[{kEllipsis, kNewAxis, Span{.step = -1}}]
//   x[i] in NumPy   x[1:3]            x[:, -1]          x[..., None, ::-1]
class Index {
 public:
  enum class Kind { kPosition, kSpan, kEllipsis, kNewAxis };

  // NOLINTBEGIN(*-explicit-constructor)
  template <std::integral T>
  Index(T position, Location where = Location()) : Index(Kind::kPosition, {Operand(position)}, where) {}
  Index(const Value& position, Location where = Location()) : Index(Kind::kPosition, {position}, where) {}
  Index(Span span, Location where = Location()) : Index(Kind::kSpan, std::move(span), where) {}
  Index(Kind mark, Location where = Location()) : Index(mark, {}, where) {}
  Index(std::initializer_list<Index> axes, Location where = Location());
  // NOLINTEND(*-explicit-constructor)

  // For the library itself. Runs an op that takes `target`, then the slice as StridedSlice does, then any `value`.
  Value Apply(std::string_view op, const Value& target, const Value& value = {}) const;
  // All that is known of that slice of a tensor, which may be more than the op can tell.
  Shape ShapeWithin(Shape whole) const;
  Location where() const { return where_; }

 private:
  struct Entry {
    Kind kind;
    Span span;  // A position is its `begin`.
  };

  Index(Kind kind, Span span, Location where);
  Attrs Masks() const;

  std::vector<Entry> entries_;
  Location where_;
};

inline constexpr Index::Kind kAll = Index::Kind::kSpan;
inline constexpr Index::Kind kEllipsis = Index::Kind::kEllipsis;
inline constexpr Index::Kind kNewAxis = Index::Kind::kNewAxis;

}  // namespace graphmill
