// The gradients of activations, and of the elementwise functions beyond arithmetic.

#include <numbers>

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

using Slope = Value (*)(const Value& x);

// Its asymptotic series holds from about 8 up. Steps of 1 lead there, after a reflection for what lies below 1/2.
Value Digamma(const Value& x) {
  constexpr int kSteps = 8;
  const Value reflected = x < 0.5;
  const Value start = Where(reflected, 1 - x, x);
  const Value far = start + kSteps;
  const Value inverse_square = Reciprocal(Square(far));
  Value series = Constant(0, x.dtype());
  for (const double term : {1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series + term) * inverse_square;
  Value sum = Log(far) - 0.5 / far - series;
  for (int step = 0; step < kSteps; ++step) sum = sum - Reciprocal(start + step);
  return Where(reflected, sum - std::numbers::pi / Tan(std::numbers::pi * Where(reflected, x, 0.25)), sum);
}

Value ErfSlope(const Value& x) { return 2 * std::numbers::inv_sqrtpi * Exp(-Square(x)); }
Value AsinSlope(const Value& x) { return Rsqrt(1 - Square(x)); }

void AddSmoothRules(GradientRules& rules) {
  const std::pair<const char*, Slope> slopes[] = {
      {"Expm1", [](const Value& x) { return Exp(x); }},
      {"Log1p", [](const Value& x) { return Reciprocal(1 + x); }},
      {"Tan", [](const Value& x) { return Reciprocal(Square(Cos(x))); }},
      {"Asin", AsinSlope},
      {"Acos", [](const Value& x) { return -AsinSlope(x); }},
      {"Atan", [](const Value& x) { return Reciprocal(1 + Square(x)); }},
      {"Sinh", [](const Value& x) { return Cosh(x); }},
      {"Cosh", [](const Value& x) { return Sinh(x); }},
      {"Atanh", [](const Value& x) { return Reciprocal(1 - Square(x)); }},
      {"Erf", ErfSlope},
      {"Erfc", [](const Value& x) { return -ErfSlope(x); }},
      {"Lgamma", Digamma},
  };
  for (const auto& [op, slope] : slopes)
    rules.Add(op, [slope = slope](const Call& f, const Value& dy) { return dy * Conj(slope(f.input(0))); });
  rules.Add("Asinh", [](const Call& f, const Value& dy) { return dy / Conj(Cosh(f.output())); });
  rules.Add("Acosh", [](const Call& f, const Value& dy) { return dy / Conj(Sinh(f.output())); });
}

// The gradient of such a function is an op of its own, which gives dy * g(y) for the result y, or if it `conjugates`
// dy * Conj(g(y)). `curvature` is the derivative of g.
void AddByResult(GradientRules& rules, const std::string& op, bool conjugates, Slope curvature) {
  rules.Add(op, [=](const Call& f, const Value& dy) {
    return Op(op + "Grad", {conjugates ? f.output() : Conj(f.output()), dy});
  });
  const auto of_result = [=](const Call& f, const Value& dz) {
    const Value product = f.input(1) * Conj(dz);
    return (conjugates ? product : Conj(product)) * Conj(curvature(f.input(0)));
  };
  rules.Add(op + "Grad", of_result, [](const Call& f, const Value& dz) { return Op(f.op(), {Conj(f.input(0)), dz}); });
}

void AddRulesByResult(GradientRules& rules) {
  AddByResult(rules, "Tanh", /*conjugates=*/false, [](const Value& y) { return -2 * y; });
  AddByResult(rules, "Sigmoid", /*conjugates=*/false, [](const Value& y) { return 1 - 2 * y; });
  AddByResult(rules, "Sqrt", /*conjugates=*/true, [](const Value& y) { return -0.5 / Square(y); });
  AddByResult(rules, "Rsqrt", /*conjugates=*/true, [](const Value& y) { return -1.5 * Square(y); });
  AddByResult(rules, "Reciprocal", /*conjugates=*/true, [](const Value& y) { return -2 * y; });
}

void AddRectifierRules(GradientRules& rules) {
  for (const char* op : {"Relu", "Relu6", "Elu", "Selu"})
    rules.Add(op, [](const Call& f, const Value& dy) { return Op(f.op() + "Grad", {dy, f.output()}); });
  for (const char* op : {"LeakyRelu", "Softplus", "Softsign"})
    rules.Add(op, [](const Call& f, const Value& dy) { return Op(f.op() + "Grad", {dy, f.input(0)}, f.attrs()); });

  const auto same_op = [](const Call& f, const Value& dz) { return Op(f.op(), {dz, f.input(1)}, f.attrs()); };
  for (const char* op : {"ReluGrad", "Relu6Grad", "LeakyReluGrad"}) rules.Add(op, same_op);
  for (const char* op : {"EluGrad", "SeluGrad"})
    rules.Add(op, same_op, [](const Call& f, const Value& dz) { return Where(f.input(1) < 0, dz * f.input(0), 0); });
  rules.Add("SoftplusGrad", same_op, [](const Call& f, const Value& dz) {
    return Op("SigmoidGrad", {Sigmoid(f.input(1)), dz * f.input(0)});
  });
  rules.Add("SoftsignGrad", same_op, [](const Call& f, const Value& dz) {
    return -2 * dz * f.output() * Sign(f.input(1)) / (1 + Abs(f.input(1)));
  });
}

// Where such an op gives 0 for a first input of 0, that input has no gradient either.
Value WithUnitFactor(const Call& f, const Value& dy) {
  return dy * Conj(Op(f.op(), {Cast(f.input(0) != 0, dy.dtype()), f.input(1)}));
}

Value OverSquaredRadius(const Call& f, const Value& dy) { return dy / (Square(f.input(0)) + Square(f.input(1))); }
Value TwiceTheDifference(const Call& f, const Value& dy) { return (dy + Conj(dy)) * (f.input(0) - f.input(1)); }

void AddBinaryRules(GradientRules& rules) {
  AddBroadcasting(
      rules, "MulNoNan", [](const Call& f, const Value& dy) { return MulNoNan(dy, Conj(f.input(1))); },
      [](const Call& f, const Value& dy) { return MulNoNan(Conj(f.input(0)), dy); });
  AddBroadcasting(
      rules, "DivNoNan", [](const Call& f, const Value& dy) { return DivNoNan(dy, Conj(f.input(1))); },
      [](const Call& f, const Value& dy) { return -dy * Conj(DivNoNan(f.output(), f.input(1))); });
  AddBroadcasting(rules, "Xdivy", WithUnitFactor,
                  [](const Call& f, const Value& dy) { return -dy * Conj(Xdivy(f.output(), f.input(1))); });
  AddBroadcasting(rules, "Xlogy", WithUnitFactor,
                  [](const Call& f, const Value& dy) { return dy * Conj(Xdivy(f.input(0), f.input(1))); });
  AddBroadcasting(rules, "Xlog1py", WithUnitFactor,
                  [](const Call& f, const Value& dy) { return dy * Conj(Xdivy(f.input(0), 1 + f.input(1))); });
  AddBroadcasting(
      rules, "Atan2", [](const Call& f, const Value& dy) { return OverSquaredRadius(f, dy) * f.input(1); },
      [](const Call& f, const Value& dy) { return OverSquaredRadius(f, dy) * -f.input(0); });
  AddBroadcasting(rules, "SquaredDifference", TwiceTheDifference,
                  [](const Call& f, const Value& dy) { return -TwiceTheDifference(f, dy); });
  AddBroadcasting(
      rules, "TruncateMod", [](const Call&, const Value& dy) { return dy; },
      [](const Call& f, const Value& dy) { return -dy * TruncateDiv(f.input(0), f.input(1)); });
}

// The gradient goes to the input that was chosen. A tie goes to the value, and the lower bound has the last word.
std::vector<Gradient> ClipRule(const Call& f) {
  const auto share = [&](int input, Value (*part)(const Operand&)) {
    const Value x = part(f.input(0));
    const Value most = part(f.input(2));
    const Value raised = Minimum(x, most) < part(f.input(1));
    return Where(input == 1 ? raised : ~raised & (input == 2 ? x > most : x <= most), part(f.gradient()), 0);
  };
  std::vector<Gradient> gradients(3);
  for (int input = 0; input < 3; ++input) {
    if (!f.wants(input)) continue;
    const Value real = share(input, Real);
    const Value whole = real.dtype() == f.output().dtype() ? real : Complex(real, share(input, Imag));
    gradients[input] = input == 0 ? whole : SumToInput(whole, f, input);
  }
  return gradients;
}

void AddComplexRules(GradientRules& rules) {
  AddBroadcasting(
      rules, "Complex", [](const Call&, const Value& dy) { return Real(dy); },
      [](const Call&, const Value& dy) { return Imag(dy); });
  rules.Add("Real", [](const Call&, const Value& dy) { return Complex(dy, 0); });
  rules.Add("Imag", [](const Call&, const Value& dy) { return Complex(0, dy); });
  rules.Add("ComplexAbs", [](const Call& f, const Value& dy) { return Complex(dy, 0) * Sign(f.input(0)); });
  rules.Add("Angle", [](const Call& f, const Value& dy) { return Complex(0, dy) / Conj(f.input(0)); });
}

}  // namespace

void AddFunctionRules(GradientRules& rules) {
  AddSmoothRules(rules);
  AddRulesByResult(rules);
  AddRectifierRules(rules);
  AddBinaryRules(rules);
  AddComplexRules(rules);
  rules.AddJoint("ClipByValue", ClipRule);
  for (const char* op : {"Ceil", "Round", "Rint", "TruncateDiv", "IsNan", "IsInf", "IsFinite"}) rules.Add(op);
}

}  // namespace graphmill
