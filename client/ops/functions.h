#pragma once

// Elementwise functions beyond the everyday ones of math.h.

#include "client/op.h"

namespace graphmill {

Value Ceil(const Operand& x);
Value Round(const Operand& x);  // A half goes to the even neighbour.
Value IsNan(const Operand& x);
Value IsInf(const Operand& x);
Value IsFinite(const Operand& x);

// Each bound is a scalar or has the shape of x.
Value Clip(const Operand& x, const Operand& least, const Operand& most);

Value Expm1(const Operand& x);
Value Log1p(const Operand& x);
Value Tan(const Operand& x);
Value Asin(const Operand& x);
Value Acos(const Operand& x);
Value Atan(const Operand& x);
Value Atan2(const Operand& y, const Operand& x);
Value Sinh(const Operand& x);
Value Cosh(const Operand& x);
Value Asinh(const Operand& x);
Value Acosh(const Operand& x);
Value Atanh(const Operand& x);
Value Erf(const Operand& x);
Value Erfc(const Operand& x);
Value Lgamma(const Operand& x);

Value Relu6(const Operand& x);
Value Elu(const Operand& x);
Value Selu(const Operand& x);
Value Softplus(const Operand& x);
Value LeakyRelu(const Operand& x, float slope = 0.2F);

Value SquaredDifference(const Operand& x, const Operand& y);
Value TruncateMod(const Operand& x, const Operand& y);  // Has the sign of x, as in C++.
Value LeftShift(const Operand& x, const Operand& y);
Value RightShift(const Operand& x, const Operand& y);

// These give 0 where y is 0.
Value MulNoNan(const Operand& x, const Operand& y);
Value DivNoNan(const Operand& x, const Operand& y);
// x / y, x log(y) and x log(1 + y), but 0 where x is 0.
Value Xdivy(const Operand& x, const Operand& y);
Value Xlogy(const Operand& x, const Operand& y);
Value Xlog1py(const Operand& x, const Operand& y);

// The last four take real numbers too.
Value Complex(const Operand& real, const Operand& imag);
Value Real(const Operand& x);
Value Imag(const Operand& x);
Value Angle(const Operand& x);
Value Abs(const Operand& x);

}  // namespace graphmill
