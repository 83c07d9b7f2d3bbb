#include "client/rules/shapes.h"

#include <numeric>

#include "client/ops.h"

namespace graphmill {
namespace {

// The axes of the result along which a size of 1 was stretched, unless that shows only when the graph runs.
std::optional<std::vector<int>> StretchedAxes(const Shape& shape, const Shape& partner) {
  if (!shape.has_rank() || !partner.has_rank()) return std::nullopt;
  const int rank = std::max(shape.rank(), partner.rank());
  std::vector<int> axes;
  for (int back = std::min(shape.rank(), partner.rank()); back > 0; --back) {
    if (partner[partner.rank() - back] == 1) continue;
    const int64_t size = shape[shape.rank() - back];
    if (size == Shape::kUnknown) return std::nullopt;
    if (size == 1) axes.push_back(rank - back);
  }
  return axes;
}

}  // namespace

Value SumToShapeOf(const Value& dy, const Value& x, const Shape& partner) {
  if (partner == Shape()) return dy;
  if (x.shape() == Shape()) return Sum(dy);
  const std::optional<std::vector<int>> stretched = StretchedAxes(x.shape(), partner);
  if (!stretched) {
    const Value shape = ShapeOf(x);
    return Reshape(Sum(dy, Op("BroadcastGradientArgs", {shape, ShapeOf(dy)})), shape);
  }
  const Value kept = stretched->empty() ? dy : Sum(dy, *stretched, /*keep_dims=*/true);
  std::vector<int> added(std::max(partner.rank() - x.rank(), 0));
  std::iota(added.begin(), added.end(), 0);
  return added.empty() ? kept : Sum(kept, added);
}

Value SumToInput(const Value& dy, const Call& f, int input) {
  Shape partner;
  for (const Value& other : f.inputs()) {
    if (!other.is(f.input(input))) partner = ValueOrThrow(Broadcast(partner, other.shape()));
  }
  return SumToShapeOf(dy, f.input(input), partner);
}

void AddBroadcasting(GradientRules& rules, const char* op, OperandRule left, OperandRule right) {
  const auto summed = [](OperandRule rule, int input) -> GradientRules::InputRule {
    return [=](const Call& f, const Value& dy) { return SumToInput(rule(f, dy), f, input); };
  };
  rules.Add(op, summed(left, 0), summed(right, 1));
}

Attrs KernelAttrs(const Call& f) {
  Attrs attrs;
  for (const auto& [name, value] : f.attrs()) {
    if (!name.starts_with('_')) attrs.Set(name, value);
  }
  return attrs;
}

Value ReshapeLike(const Value& dy, const Value& x) {
  const Shape& shape = x.shape();
  if (shape.fully_known() && shape == dy.shape()) return dy;
  // Reshape works out one unknown size, unless another is zero.
  const bool tells_enough =
      std::ranges::count(shape.dims(), Shape::kUnknown) == 1 && std::ranges::count(shape.dims(), 0) == 0;
  return tells_enough ? Reshape(dy, shape) : Reshape(dy, ShapeOf(x));
}

Value AfterRowOfZeros(const Value& rows) {
  return Concat({Zeros(Concat({{1}, ShapeOf(rows)[Span{1}]}), rows.dtype()), rows});
}

bool IsKnownNonNegative(const Value& integers) {
  const std::optional<Tensor> known = KnownValue(integers);
  return known && std::ranges::all_of(ToInts(*known), [](int64_t integer) { return integer >= 0; });
}

Value FromFront(const Value& axes, const Value& rank) {
  return IsKnownNonNegative(axes) ? axes : axes % Cast(rank, axes.dtype());
}

}  // namespace graphmill
