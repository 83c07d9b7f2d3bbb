#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

// `reduced` has the shape of the reduction's result, and gets one that broadcasts against its input.
Value Aligned(const Call& f, Value reduced) {
  if (f.attr<bool>("keep_dims") || reduced.shape() == Shape()) return reduced;
  const Value& x = f.input(0);
  if (const std::optional<Tensor> known = KnownValue(f.input(1));
      known && (x.shape().has_rank() || known->size() == 1)) {
    Ints axes = ToInts(*known);
    for (int64_t& axis : axes) axis += axis < 0 ? x.rank() : 0;
    std::ranges::sort(axes);
    for (const int64_t axis : axes) reduced = ExpandDims(reduced, axis);
    return reduced;
  }
  const Value shape = ShapeOf(x);
  const Value rank = SizeOf(shape);
  const Value axes = Cast(FromFront(f.input(1), rank), int32);
  return Reshape(reduced, DynamicStitch({Range(rank), axes}, {shape, OnesLike(axes)}));
}

Value SumRule(const Call& f, const Value& dy) { return BroadcastTo(Aligned(f, dy), ShapeOf(f.input(0))); }

Value MeanRule(const Call& f, const Value& dy) {
  const Value& x = f.input(0);
  const Value count = x.shape().fully_known() && dy.shape().fully_known()
                          ? Constant(x.shape().num_elements() / std::max<int64_t>(dy.shape().num_elements(), 1))
                          : FloorDiv(SizeOf(x, int64), Maximum(SizeOf(dy, int64), 1));
  // A count may be too large for a half.
  const DType wide = SizeOf(dy.dtype()) < SizeOf(float32) ? float32 : dy.dtype();
  return SumRule(f, Cast(Cast(dy, wide) / Cast(count, wide), dy.dtype()));
}

// Ties share the gradient evenly.
Value ExtremeRule(const Call& f, const Value& dy) {
  const Value chosen = Cast(f.input(0) == Aligned(f, f.output()), dy.dtype());
  return chosen * (Aligned(f, dy) / Sum(chosen, f.input(1), /*keep_dims=*/true));
}

// Each element's gradient is the product of the others. Zeros cannot be divided out, so they are multiplied apart.
Value ProdRule(const Call& f, const Value& dy) {
  const Value& x = f.input(0);
  const Value& axes = f.input(1);
  const auto sum_of_others = [&](const Value& terms) { return Sum(terms, axes, /*keep_dims=*/true) - terms; };
  const Value is_zero = x == 0;
  const Value nonzeros = Where(is_zero, 1, x);
  const Value other_zeros = sum_of_others(Cast(is_zero, int32));
  // A lone other zero is kept as itself, for the sake of second derivatives.
  const Value lone_zero = Where(other_zeros == 1, sum_of_others(Where(is_zero, x, 0)), 0);
  const Value others = Prod(nonzeros, axes, /*keep_dims=*/true) / nonzeros * Where(other_zeros == 0, 1, lone_zero);
  return Aligned(f, dy) * Conj(others);
}

}  // namespace

void AddReductionRules(GradientRules& rules) {
  rules.Add("Sum", SumRule);
  rules.Add("Mean", MeanRule);
  rules.Add("Prod", ProdRule);
  for (const char* op : {"Max", "Min"}) rules.Add(op, ExtremeRule);
  for (const char* op : {"All", "Any", "ArgMax", "ArgMin"}) rules.Add(op);
}

}  // namespace graphmill
