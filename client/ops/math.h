#pragma once

#include "client/op.h"

namespace graphmill {

// Elementwise, for a Value, Variable or Operand on either side. No operand changes its dtype unless it is a literal.
namespace operators {

Value operator+(const Operand& x, const Operand& y);  // Joins strings too.
Value operator-(const Operand& x, const Operand& y);
Value operator*(const Operand& x, const Operand& y);
// True division: integers give float64, or float32 if they have at most 16 bits. See FloorDiv and TruncateDiv.
Value operator/(const Operand& x, const Operand& y);
Value operator%(const Operand& x, const Operand& y);  // Has the sign of y, as in Python.
Value operator-(const Operand& x);

Value operator==(const Operand& x, const Operand& y);
Value operator!=(const Operand& x, const Operand& y);
Value operator<(const Operand& x, const Operand& y);
Value operator<=(const Operand& x, const Operand& y);
Value operator>(const Operand& x, const Operand& y);
Value operator>=(const Operand& x, const Operand& y);

// Logical for bools, and bitwise for integers.
Value operator&(const Operand& x, const Operand& y);
Value operator|(const Operand& x, const Operand& y);
Value operator^(const Operand& x, const Operand& y);
Value operator~(const Operand& x);

}  // namespace operators

Value FloorDiv(const Operand& x, const Operand& y);
Value TruncateDiv(const Operand& x, const Operand& y);  // Rounds towards zero, as C++ does for integers.
Value Pow(const Operand& x, const Operand& y);
Value Maximum(const Operand& x, const Operand& y);
Value Minimum(const Operand& x, const Operand& y);
Value AddN(const Operands& terms, Location where = Location());  // All of one shape.

Value Sign(const Operand& x);
Value Floor(const Operand& x);
Value Square(const Operand& x);
Value Sqrt(const Operand& x);
Value Rsqrt(const Operand& x);
Value Reciprocal(const Operand& x);
Value Exp(const Operand& x);
Value Log(const Operand& x);
Value Sin(const Operand& x);
Value Cos(const Operand& x);
Value Tanh(const Operand& x);
Value Sigmoid(const Operand& x);
Value Relu(const Operand& x);

// These two add no op where it would change nothing. A cast from complex to real keeps the real part.
Value Conj(const Operand& x);
Value Cast(const Operand& x, DType dtype);

// Chooses elementwise, broadcasting all three.
Value Where(const Operand& condition, const Operand& if_true, const Operand& if_false);

// Reductions of the whole tensor, or along one axis or a list of them. With `keep_dims` those stay, with size 1.
Value Sum(const Operand& x);
Value Sum(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Mean(const Operand& x);
Value Mean(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Prod(const Operand& x);
Value Prod(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Max(const Operand& x);
Value Max(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Min(const Operand& x);
Value Min(const Operand& x, const Operand& axes, bool keep_dims = false);
Value All(const Operand& x);
Value All(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Any(const Operand& x);
Value Any(const Operand& x, const Operand& axes, bool keep_dims = false);
Value Norm(const Operand& x);  // Euclidean.
Value Norm(const Operand& x, const Operand& axes, bool keep_dims = false);

// Half the sum of all squares.
Value L2Loss(const Operand& x);

struct CumulativeOptions {
  bool exclusive = false;  // Leaves each element out of its own total.
  bool reverse = false;
};

Value Cumsum(const Operand& x, const Operand& axis = 0, const CumulativeOptions& options = {});
Value Cumprod(const Operand& x, const Operand& axis = 0, const CumulativeOptions& options = {});

// The position of the first best element, along an axis or else in the flattened tensor.
Value ArgMax(const Operand& x);
Value ArgMax(const Operand& x, const Operand& axis, DType dtype = int64);
Value ArgMin(const Operand& x);
Value ArgMin(const Operand& x, const Operand& axis, DType dtype = int64);

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

// Multiplies the matrices in the last two axes, and broadcasts the other axes.
Value MatMul(const Operand& a, const Operand& b, const MatMulOptions& options = {});

// Einstein's notation, with an explicit output and no spaces: "ii->i", "...ij,...jk->...ik".
Value Einsum(const std::string& equation, const Operand& x);
Value Einsum(const std::string& equation, const Operand& x, const Operand& y);

}  // namespace graphmill
