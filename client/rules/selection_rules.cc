// The gradients of ops that pick elements by their values, or put elements in chosen places.

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

// 0, 1, 2, ... in the shape of x.
Value SerialNumbers(const Value& x) { return Reshape(Range(SizeOf(x)), ShapeOf(x)); }

Value TopKRule(const Call& f, const Value& dy) {
  const Value shape = ShapeOf(f.input(0), int64);
  const Value rows = shape[Span{.end = -1}];
  const Value starts = ExpandDims(Reshape(Range(Prod(rows)), rows) * shape[-1], -1);
  return Reshape(UnsortedSegmentSum(dy, starts + Cast(f.output(1), int64), Prod(shape)), shape);
}

std::vector<Gradient> PartitionRule(const Call& f) {
  const int count = static_cast<int>(f.outputs().size());
  const Values rows = DynamicPartition(SerialNumbers(f.input(1)), f.input(1), count);
  Operands parts;
  for (int i = 0; i < count; ++i) parts.emplace_back(f.gradient(i));
  return {ReshapeLike(DynamicStitch(Operands(rows.begin(), rows.end()), parts), f.input(0))};
}

Value IsHot(const Call& f) {
  return Op("OneHot", {f.input(0), f.input(1), true, false}, {{"axis", f.attr<int64_t>("axis")}});
}

// Gathers and scatters at the positions of a TensorScatter op, and ignores the bad ones if it does.
class Places {
 public:
  explicit Places(const Call& f, int input = 1)
      : positions_(f.input(input).dtype() == int32 ? f.input(input) : Cast(f.input(input), int64)),
        policy_{{"bad_indices_policy", f.attr<std::string>("bad_indices_policy")}} {}

  Value Read(const Value& x) const { return Op("GatherNd", {x, positions_}, policy_); }
  Value Replace(const Value& x, const Value& updates) const { return Scatter("TensorScatterUpdate", x, updates); }
  Value Add(const Value& x, const Value& updates) const { return Scatter("TensorScatterAdd", x, updates); }

 private:
  Value Scatter(const char* op, const Value& x, const Value& updates) const {
    return Op(op, {x, positions_, updates}, policy_);
  }

  Value positions_;
  Attrs policy_;
};

Value ReplacedRule(const Call& f, const Value& dy) { return Places(f).Replace(dy, ZeroGradient(f.input(2))); }

// An update that a later one replaced has no gradient. Scattering serial numbers shows which they are.
Value ReplacementRule(const Call& f, const Value& dy) {
  const Places places(f);
  const Value serials = SerialNumbers(f.input(2));
  return Where(places.Read(places.Replace(Zeros(ShapeOf(dy), int32), serials)) == serials, places.Read(dy), 0);
}

// All that tie for a place share its gradient equally.
std::vector<Gradient> ExtremeRule(const Call& f) {
  const Places places(f);
  const Value dy = f.gradient();
  const Value kept = Cast(f.input(0) == f.output(), dy.dtype());
  const Value won = Cast(f.input(2) == places.Read(f.output()), dy.dtype());
  const Value share = dy / Maximum(places.Add(kept, won), 1);
  return {share * kept, {}, places.Read(share) * won};
}

void AddScatterRules(GradientRules& rules) {
  const auto same = [](const Call&, const Value& dy) { return dy; };
  rules.Add("ScatterNd", nullptr, [](const Call& f, const Value& dy) { return Places(f, 0).Read(dy); });
  rules.Add("TensorScatterUpdate", ReplacedRule, nullptr, ReplacementRule);
  rules.Add("TensorScatterAdd", same, nullptr, [](const Call& f, const Value& dy) { return Places(f).Read(dy); });
  rules.Add("TensorScatterSub", same, nullptr, [](const Call& f, const Value& dy) { return -Places(f).Read(dy); });
  for (const char* op : {"TensorScatterMin", "TensorScatterMax"}) rules.AddJoint(op, ExtremeRule);
}

}  // namespace

void AddSelectionRules(GradientRules& rules) {
  rules.Add("TopKV2", TopKRule);
  rules.Add("ListDiff",
            [](const Call& f, const Value& dy) { return UnsortedSegmentSum(dy, f.output(1), SizeOf(f.input(0))); });
  rules.AddJoint("DynamicPartition", PartitionRule);
  rules.Add(
      "OneHot", nullptr, nullptr, [](const Call& f, const Value& dy) { return Sum(Where(IsHot(f), dy, 0)); },
      [](const Call& f, const Value& dy) { return Sum(Where(IsHot(f), 0, dy)); });
  AddScatterRules(rules);
}

}  // namespace graphmill
