// The gradient cases of the elementwise functions beyond arithmetic.

#include "client/ops.h"
#include "tests/client/gradient_cases.h"

namespace graphmill {
namespace {

using Cases = std::vector<GradientCase>;
using X = const Values&;

Cases FunctionCases() {
  Cases cases;
  const std::vector<Shape> broadcast = {{2, 1, 3}, {2, 1}};
  for (const char* op : {"Expm1", "Log1p", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh"})
    AddRealAndComplex(cases, op, op, {{3}}, [op](X x) { return Op(op, {x[0] - 1}); });
  AddRealAndComplex(cases, "Acosh", "Acosh", {{3}}, [](X x) { return Acosh(x[0] + 1); });
  for (const char* op : {"Erf", "Erfc", "Lgamma", "Relu6", "Elu", "Selu", "Softplus", "Ceil", "Round", "Rint"})
    cases.push_back({op, {op}, {Tensor::Of<double>({5}, {-2.3, -0.4, 0.2, 1.7, 6.6})}, [op](X x) {
                       return Op(op, {x[0]}) * x[0];
                     }});
  for (const char* op : {"SqrtGrad", "RsqrtGrad", "ReciprocalGrad"})
    AddRealAndComplex(cases, op, op, {{3}, {3}}, [op](X x) { return Op(op, {x[0], x[1]}); });
  for (const char* op : {"Relu6Grad", "EluGrad", "SeluGrad", "LeakyReluGrad", "SoftplusGrad"})
    cases.push_back({op, {op}, Samples({{6}, {6}}), [op](X x) { return Op(op, {x[0], x[1] - 1}); }});
  for (const char* op : {"MulNoNan", "DivNoNan", "Xdivy", "Xlogy", "Xlog1py", "SquaredDifference"})
    AddRealAndComplex(cases, op, op, broadcast, [op](X x) { return Op(op, {x[0], x[1]}); });
  for (const char* op : {"Atan2", "TruncateMod", "TruncateDiv"})
    cases.push_back({op, {op}, Samples(broadcast), [op](X x) { return Op(op, {-3 * x[0], x[1]}); }});
  for (const char* op : {"IsNan", "IsInf", "IsFinite"})
    cases.push_back({op, {op}, Samples({{2}}), [op](X x) { return Where(Op(op, {x[0]}), x[0], -x[0]); }});
  AddRealAndComplex(cases, "Clip", "ClipByValue", {{9}, {}, {9}}, [](X x) { return Clip(x[0], x[1] * 0.6, x[2]); });
  cases.push_back({"LeakyRelu", {"LeakyRelu"}, Samples({{6}}), [](X x) { return LeakyRelu(x[0] - 1, -0.5); }});
  cases.push_back({"Complex", {"Complex"}, Samples(broadcast), [](X x) { return Complex(x[0], x[1]); }});
  cases.push_back({"ComplexParts", {"Real", "Imag", "ComplexAbs", "Angle"}, Samples({{3}}, complex128), [](X x) {
                     return Real(x[0]) * Angle(x[0]) + Imag(x[0]) * Abs(x[0]);
                   }});
  return cases;
}

const bool kAdded = AddGradientCases(FunctionCases);

}  // namespace
}  // namespace graphmill
