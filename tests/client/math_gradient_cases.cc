// The gradient cases of the elementwise functions beyond arithmetic, and of running totals, segments and Einsum.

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
  for (const char* op :
       {"Erf", "Erfc", "Lgamma", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "Ceil", "Round", "Rint"})
    cases.push_back({op, {op}, {Tensor::Of<double>({5}, {-2.3, -0.4, 0.2, 1.7, 6.6})}, [op](X x) {
                       return Op(op, {x[0]}) * x[0];
                     }});
  for (const char* op : {"SqrtGrad", "RsqrtGrad", "ReciprocalGrad"})
    AddRealAndComplex(cases, op, op, {{3}, {3}}, [op](X x) { return Op(op, {x[0], x[1]}); });
  for (const char* op : {"Relu6Grad", "EluGrad", "SeluGrad", "LeakyReluGrad", "SoftplusGrad", "SoftsignGrad"})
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

Cases TotalCases() {
  Cases cases = {{"L2Loss", {"L2Loss"}, Samples({{2, 2}}), [](X x) { return L2Loss(x[0]); }}};
  AddRealAndComplex(cases, "Norm", "EuclideanNorm", {{2, 3}}, [](X x) { return Norm(x[0], -1) * Norm(x[0]); });
  for (const CumulativeOptions options : {CumulativeOptions{}, {true, false}, {false, true}, {true, true}}) {
    const std::string form = Cat(+options.exclusive, +options.reverse);
    AddRealAndComplex(cases, "Cumsum" + form, "Cumsum", {{3, 2}}, [=](X x) { return Cumsum(x[0], 0, options); });
    const auto product = [=](X x) { return Cumprod(x[0], -1, options); };
    AddRealAndComplex(cases, "Cumprod" + form, "Cumprod", {{2, 3}}, product);
    cases.push_back(
        {"CumprodOfZeros" + form, {"Cumprod"}, {Tensor::Of<double>({5}, {2, 0, 3, 0, 4})}, product, /*twice=*/false});
  }
  return cases;
}

Cases SegmentCases() {
  Cases cases;
  for (const char* op : {"SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin"})
    cases.push_back({Cat("Sorted", op), {op}, Samples({{4, 2}}, {{0, 2, 2, 2}}), [op](X x) {
                       return Op(op, {x[0], x[1]});
                     }});
  for (const char* op : {"UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin"})
    cases.push_back({op, {op}, Samples({{4, 2}}, {{1, -1, 0, 1}}), [op](X x) { return Op(op, {x[0], x[1], 2}); }});
  const std::vector<Tensor> inputs = Samples({{4, 2}}, {{3, 0, 3, 1}, {0, 2, 2, 2}});
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    const std::string counted = op + "WithNumSegments";
    cases.push_back({op, {op, op + "Grad"}, inputs, [op](X x) { return Op(op, {x[0], x[1], x[2]}); }});
    cases.push_back({counted, {counted, op + "GradV2"}, inputs, [counted](X x) {
                       return Op(counted, {x[0], x[1], x[2], 4}, {{"sparse_gradient", true}});
                     }});
  }
  return cases;
}

Cases EinsumCases() {
  const std::pair<std::string, std::vector<Shape>> sums[] = {{"ij,jk->ki", {{2, 3}, {3, 2}}},
                                                             {"iij->i", {{2, 2, 3}}},
                                                             {"i->ii", {{2}}},
                                                             {"a...b->...", {{2, 2, 2}}},
                                                             {"i...j,...jk->...ik", {{2, 1, 2}, {2, 2, 2, 1}}},
                                                             {"...i,ij->...j", {{2, 2}, {2, 3}}},
                                                             {"ab,c->", {{2, 2}, {3}}},
                                                             {",...a->...", {{}, {2, 2}}}};
  Cases cases;
  for (const auto& [equation, shapes] : sums) {
    AddRealAndComplex(cases, Cat("Einsum", cases.size()), "Einsum", shapes, [equation = equation](X x) {
      return x.size() == 1 ? Einsum(equation, x[0]) : Einsum(equation, x[0], x[1]);
    });
  }
  return cases;
}

const bool kAdded = AddGradientCases(FunctionCases) && AddGradientCases(TotalCases) && AddGradientCases(SegmentCases) &&
                    AddGradientCases(EinsumCases);

}  // namespace
}  // namespace graphmill
