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

// Gives each element of its argument the result of the op "Sum" or "Prod" on the element's group.
using OverGroup = std::function<Value(const std::string& op, const Value& terms)>;

// Zeros cannot be divided out, so they are multiplied apart.
Value ProductOfOthers(const Value& x, const OverGroup& over_group) {
  const auto sum_of_others = [&](const Value& terms) { return over_group("Sum", terms) - terms; };
  const Value is_zero = x == 0;
  const Value nonzeros = Where(is_zero, 1, x);
  const Value other_zeros = sum_of_others(Cast(is_zero, int32));
  // A lone other zero is kept as itself, for the sake of second derivatives.
  const Value lone_zero = Where(other_zeros == 1, sum_of_others(Where(is_zero, x, 0)), 0);
  return over_group("Prod", nonzeros) / nonzeros * Where(other_zeros == 0, 1, lone_zero);
}

Value ProdRule(const Call& f, const Value& dy) {
  const auto over_axes = [&](const std::string& op, const Value& terms) {
    return Op(op, {terms, f.input(1)}, {{"keep_dims", true}});
  };
  return Aligned(f, dy) * Conj(ProductOfOthers(f.input(0), over_axes));
}

Value NormRule(const Call& f, const Value& dy) {
  return f.input(0) * Aligned(f, Cast(Real(dy), dy.dtype()) / f.output());
}

Value CumsumRule(const Call& f, const Value& dy) {
  return Cumsum(dy, f.input(1), {f.attr<bool>("exclusive"), !f.attr<bool>("reverse")});
}

// Each product is divided by the element. For the first zero, they are made again without it; later ones change
// nothing.
Value CumprodRule(const Call& f, const Value& dy) {
  const Value& x = f.input(0);
  const Value is_zero = x == 0;
  const Value is_first =
      is_zero & (Cumsum(Cast(is_zero, int32), f.input(1), {.reverse = f.attr<bool>("reverse")}) == 1);
  const Value without = Op("Cumprod", {Where(is_first, 1, x), f.input(1)}, f.attrs());
  return Where(is_first, CumsumRule(f, dy * Conj(without)), DivNoNan(CumsumRule(f, dy * Conj(f.output())), Conj(x)));
}

bool IsSorted(const Call& f) { return f.inputs().size() == 2; }

// Gives each row of the input its segment's row of `reduced`, or zeros if it has none.
Value Spread(const Call& f, const Value& reduced) {
  const Value& ids = f.input(1);
  if (IsSorted(f) || IsKnownNonNegative(ids)) return Gather(reduced, ids);
  return Gather(AfterRowOfZeros(reduced), Maximum(Cast(ids, int64) + 1, 0));
}

Value BySegment(const Call& f, const std::string& op, const Value& terms) {
  return IsSorted(f) ? Op("Segment" + op, {terms, f.input(1)})
                     : Op("UnsortedSegment" + op, {terms, f.input(1), f.input(2)});
}

// Each segment's gradient is shared evenly among those of its elements that `chosen` marks with 1.
Value Shared(const Call& f, const Value& dy, const Value& chosen) {
  return Spread(f, DivNoNan(dy, BySegment(f, "Sum", chosen)));
}

Value SegmentExtremeRule(const Call& f, const Value& dy) {
  const Value chosen = Cast(f.input(0) == Spread(f, f.output()), dy.dtype());
  return chosen * Shared(f, dy, chosen);
}

Value SegmentProdRule(const Call& f, const Value& dy) {
  const auto over_segment = [&](const std::string& op, const Value& terms) {
    return Spread(f, BySegment(f, op, terms));
  };
  return Spread(f, dy) * Conj(ProductOfOthers(f.input(0), over_segment));
}

// The op is linear, and its gradient ops are its transpose.
void AddSparseSegmentRules(GradientRules& rules, const std::string& op) {
  for (const char* form : {"", "WithNumSegments"}) {
    rules.Add(op + form, [op](const Call& f, const Value& dy) -> Gradient {
      const Value shape = ShapeOf(f.input(0));
      const Operands inputs = {dy, f.input(1), f.input(2), shape[0]};
      if (!f.attr<bool>("sparse_gradient")) return Op(op + "Grad", inputs);
      const Values slices = Ops(op + "GradV2", inputs);
      return IndexedSlices{slices[0], slices[1], shape};
    });
  }
  for (const char* form : {"Grad", "GradV2"}) {
    rules.Add(op + form, [op](const Call& f, const Value& dz) {
      const Value dense = f.outputs().size() == 1 ? dz : UnsortedSegmentSum(dz, f.output(1), f.input(3));
      return Op(op + "WithNumSegments", {dense, f.input(1), f.input(2), ShapeOf(f.input(0))[0]});
    });
  }
}

void AddSegmentRules(GradientRules& rules) {
  for (const std::string family : {"Segment", "UnsortedSegment"}) {
    rules.Add(family + "Sum", Spread);
    rules.Add(family + "Prod", SegmentProdRule);
    for (const char* op : {"Max", "Min"}) rules.Add(family + op, SegmentExtremeRule);
  }
  rules.Add("SegmentMean",
            [](const Call& f, const Value& dy) { return Shared(f, dy, Ones(ShapeOf(f.input(0)), dy.dtype())); });
  for (const char* op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"})
    AddSparseSegmentRules(rules, op);
}

}  // namespace

void AddReductionRules(GradientRules& rules) {
  rules.Add("Sum", SumRule);
  rules.Add("Mean", MeanRule);
  rules.Add("Prod", ProdRule);
  rules.Add("EuclideanNorm", NormRule);
  rules.Add("L2Loss", [](const Call& f, const Value& dy) { return dy * f.input(0); });
  rules.Add("Cumsum", CumsumRule);
  rules.Add("Cumprod", CumprodRule);
  AddSegmentRules(rules);
  for (const char* op : {"Max", "Min"}) rules.Add(op, ExtremeRule);
  for (const char* op : {"All", "Any", "ArgMax", "ArgMin"}) rules.Add(op);
}

}  // namespace graphmill
