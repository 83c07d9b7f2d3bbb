#include "client/ops/functions.h"

#include "client/ops/array.h"

namespace graphmill {
namespace {

bool IsComplex(const Operand& x) { return ComplexTypes::kSet.contains(x.dtype()); }

Value PartOf(const char* op, const Operand& x) {
  return Op(op, {x}, {{"Tout", x.dtype() == complex64 ? float32 : float64}});
}

}  // namespace

Value Ceil(const Operand& x) { return Op("Ceil", {x}); }
Value Round(const Operand& x) { return Op("Round", {x}); }
Value IsNan(const Operand& x) { return Op("IsNan", {x}); }
Value IsInf(const Operand& x) { return Op("IsInf", {x}); }
Value IsFinite(const Operand& x) { return Op("IsFinite", {x}); }
Value Expm1(const Operand& x) { return Op("Expm1", {x}); }
Value Log1p(const Operand& x) { return Op("Log1p", {x}); }
Value Tan(const Operand& x) { return Op("Tan", {x}); }
Value Asin(const Operand& x) { return Op("Asin", {x}); }
Value Acos(const Operand& x) { return Op("Acos", {x}); }
Value Atan(const Operand& x) { return Op("Atan", {x}); }
Value Sinh(const Operand& x) { return Op("Sinh", {x}); }
Value Cosh(const Operand& x) { return Op("Cosh", {x}); }
Value Asinh(const Operand& x) { return Op("Asinh", {x}); }
Value Acosh(const Operand& x) { return Op("Acosh", {x}); }
Value Atanh(const Operand& x) { return Op("Atanh", {x}); }
Value Erf(const Operand& x) { return Op("Erf", {x}); }
Value Erfc(const Operand& x) { return Op("Erfc", {x}); }
Value Lgamma(const Operand& x) { return Op("Lgamma", {x}); }
Value Relu6(const Operand& x) { return Op("Relu6", {x}); }
Value Elu(const Operand& x) { return Op("Elu", {x}); }
Value Selu(const Operand& x) { return Op("Selu", {x}); }
Value Softplus(const Operand& x) { return Op("Softplus", {x}); }
Value LeakyRelu(const Operand& x, float slope) { return Op("LeakyRelu", {x}, {{"alpha", slope}}); }

Value SquaredDifference(const Operand& x, const Operand& y) { return Op("SquaredDifference", {x, y}); }
Value TruncateMod(const Operand& x, const Operand& y) { return Op("TruncateMod", {x, y}); }
Value MulNoNan(const Operand& x, const Operand& y) { return Op("MulNoNan", {x, y}); }
Value DivNoNan(const Operand& x, const Operand& y) { return Op("DivNoNan", {x, y}); }
Value Xdivy(const Operand& x, const Operand& y) { return Op("Xdivy", {x, y}); }
Value Xlogy(const Operand& x, const Operand& y) { return Op("Xlogy", {x, y}); }
Value Xlog1py(const Operand& x, const Operand& y) { return Op("Xlog1py", {x, y}); }
Value LeftShift(const Operand& x, const Operand& y) { return Op("LeftShift", {x, y}); }
Value RightShift(const Operand& x, const Operand& y) { return Op("RightShift", {x, y}); }
Value Atan2(const Operand& y, const Operand& x) { return Op("Atan2", {y, x}); }
Value Clip(const Operand& x, const Operand& least, const Operand& most) { return Op("ClipByValue", {x, least, most}); }

Value Complex(const Operand& real, const Operand& imag) {
  const bool single = (real.is_literal() && !imag.is_literal() ? imag : real).dtype() == float32;
  const DType part = single ? float32 : float64;
  const CalledAt caller(real);
  return Op("Complex", {real.As(part), imag.As(part)}, {{"Tout", single ? complex64 : complex128}});
}

Value Real(const Operand& x) { return IsComplex(x) ? PartOf("Real", x) : x.As(); }
Value Imag(const Operand& x) { return IsComplex(x) ? PartOf("Imag", x) : ZerosLike(x); }
Value Angle(const Operand& x) {
  const CalledAt caller(x);
  return IsComplex(x) ? PartOf("Angle", x) : Atan2(0, x);
}

Value Abs(const Operand& x) { return IsComplex(x) ? PartOf("ComplexAbs", x) : Op("Abs", {x}); }

}  // namespace graphmill
