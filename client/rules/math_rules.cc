// The gradients of elementwise ops and matrix products.

#include <array>

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

using InputRule = GradientRules::InputRule;

bool IsComplex(const Value& x) { return ComplexTypes::kSet.contains(x.dtype()); }

// The phase of a complex number turns with it, and the sign of a real one stays.
Gradient SignRule(const Call& f, const Value& dy) {
  const Value& x = f.input(0);
  const Value& phase = f.output();
  if (!IsComplex(x)) return {};
  const Value is_zero = x == 0;
  const Value modulus = Where(is_zero, 1, x * Conj(phase));
  return Where(is_zero, 0, (dy - Square(phase) * Conj(dy)) / (2 * modulus));
}

Gradient CastRule(const Call& f, const Value& dy) {
  constexpr DTypeSet kInexact = Union<FloatingTypes, ComplexTypes>::kSet;
  const DType source = f.input(0).dtype();
  if (!kInexact.contains(source) || !kInexact.contains(dy.dtype())) return {};
  return Cast(dy, source);
}

void AddUnaryRules(GradientRules& rules) {
  rules.Add("Neg", [](const Call&, const Value& dy) { return -dy; });
  rules.Add("Conj", [](const Call&, const Value& dy) { return Conj(dy); });
  rules.Add("Abs", [](const Call& f, const Value& dy) { return dy * Sign(f.input(0)); });
  rules.Add("Square", [](const Call& f, const Value& dy) { return dy * Conj(2 * f.input(0)); });
  rules.Add("Exp", [](const Call& f, const Value& dy) { return dy * Conj(f.output()); });
  rules.Add("Log", [](const Call& f, const Value& dy) { return dy / Conj(f.input(0)); });
  rules.Add("Sin", [](const Call& f, const Value& dy) { return dy * Conj(Cos(f.input(0))); });
  rules.Add("Cos", [](const Call& f, const Value& dy) { return -dy * Conj(Sin(f.input(0))); });
  rules.Add("Sign", SignRule);
  rules.Add("Cast", CastRule);
}

Value Unchanged(const Call& /*f*/, const Value& dy) { return dy; }

Value PowBaseRule(const Call& f, const Value& dy) {
  const Value& base = f.input(0);
  const Value& exponent = f.input(1);
  // At 0 to the power 0, the usual formula would multiply zero by infinity.
  const Value lowered = exponent - Cast((base != 0) | (exponent != 0), exponent.dtype());
  return dy * Conj(exponent * Pow(base, lowered));
}

// Zero where the base has no logarithm.
Value PowExponentRule(const Call& f, const Value& dy) {
  const Value& base = f.input(0);
  return dy * Conj(f.output() * Log(Where(IsComplex(base) ? base != 0 : base > 0, base, 1)));
}

void AddBinaryRules(GradientRules& rules) {
  for (const char* op : {"Add", "AddV2"}) AddBroadcasting(rules, op, Unchanged, Unchanged);
  AddBroadcasting(rules, "Sub", Unchanged, [](const Call&, const Value& dy) { return -dy; });
  AddBroadcasting(
      rules, "Mul", [](const Call& f, const Value& dy) { return dy * Conj(f.input(1)); },
      [](const Call& f, const Value& dy) { return dy * Conj(f.input(0)); });
  for (const char* op : {"Div", "RealDiv"}) {
    AddBroadcasting(
        rules, op, [](const Call& f, const Value& dy) { return dy / Conj(f.input(1)); },
        [](const Call& f, const Value& dy) { return -dy * Conj(f.output() / f.input(1)); });
  }
  AddBroadcasting(rules, "FloorMod", Unchanged,
                  [](const Call& f, const Value& dy) { return -dy * FloorDiv(f.input(0), f.input(1)); });
  AddBroadcasting(rules, "Pow", PowBaseRule, PowExponentRule);
  // A tie goes to the first operand.
  AddBroadcasting(
      rules, "Maximum", [](const Call& f, const Value& dy) { return Where(f.input(0) >= f.input(1), dy, 0); },
      [](const Call& f, const Value& dy) { return Where(f.input(0) >= f.input(1), 0, dy); });
  AddBroadcasting(
      rules, "Minimum", [](const Call& f, const Value& dy) { return Where(f.input(0) <= f.input(1), dy, 0); },
      [](const Call& f, const Value& dy) { return Where(f.input(0) <= f.input(1), 0, dy); });
  rules.AddJoint("AddN", [](const Call& f) { return std::vector<Gradient>(f.inputs().size(), f.gradient()); });
}

void AddChoiceRules(GradientRules& rules) {
  rules.Add(
      "SelectV2", nullptr, [](const Call& f, const Value& dy) { return SumToInput(Where(f.input(0), dy, 0), f, 1); },
      [](const Call& f, const Value& dy) { return SumToInput(Where(f.input(0), 0, dy), f, 2); });
  rules.Add(
      "Select", nullptr,
      [](const Call& f, const Value& dy) {
        return Op("Select", {f.input(0), dy, ZerosLike(dy)});
      },
      [](const Call& f, const Value& dy) {
        return Op("Select", {f.input(0), ZerosLike(dy), dy});
      });
}

// A factor of a matrix product, and whether the product takes its transpose.
struct Factor {
  Factor Flipped() const { return {matrix, !transposed}; }

  Value matrix;
  bool transposed = false;
};

// With y = AB, the gradient of A is dy B* and that of B is A* dy. MatMul transposes, and the batched ops take adjoints.
InputRule ProductRule(int input, bool batched) {
  return [=](const Call& f, const Value& dy) {
    const std::array<const char*, 2> flags =
        batched ? std::array{"adj_x", "adj_y"} : std::array{"transpose_a", "transpose_b"};
    const Value other = Cast(f.input(1 - input), dy.dtype());
    Factor left = {dy};
    Factor right = Factor{batched ? other : Conj(other), f.attr<bool>(flags[1 - input])}.Flipped();
    if (input == 1) std::swap(left, right);
    if (f.attr<bool>(flags[input])) std::tie(left, right) = std::pair(right.Flipped(), left.Flipped());
    const Value product = Op(batched ? "BatchMatMulV2" : "MatMul", {left.matrix, right.matrix},
                             {{flags[0], left.transposed}, {flags[1], right.transposed}});
    if (!batched) return product;
    const Shape partner = other.shape().Slice(0, other.rank() - 2).Appending({1, 1});
    return Cast(SumToShapeOf(product, f.input(input), partner), f.input(input).dtype());
  };
}

}  // namespace

void AddMathRules(GradientRules& rules) {
  AddUnaryRules(rules);
  AddBinaryRules(rules);
  AddChoiceRules(rules);
  rules.Add("MatMul", ProductRule(0, /*batched=*/false), ProductRule(1, /*batched=*/false));
  for (const char* op : {"BatchMatMulV2", "BatchMatMulV3"})
    rules.Add(op, ProductRule(0, /*batched=*/true), ProductRule(1, /*batched=*/true));
  rules.Add(
      "Cross",
      [](const Call& f, const Value& dy) {
        return Op("Cross", {f.input(1), dy});
      },
      [](const Call& f, const Value& dy) {
        return Op("Cross", {dy, f.input(0)});
      });

  // These are constant wherever they are continuous.
  for (const char* op : {"Floor", "FloorDiv", "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual",
                         "LogicalAnd", "LogicalOr", "LogicalNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Invert"}) {
    rules.Add(op);
  }
}

}  // namespace graphmill
