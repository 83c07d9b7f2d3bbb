#include "client/ops/math.h"

#include <numeric>

#include "client/ops/array.h"

namespace graphmill {
namespace {

DType CommonDType(const Operand& x, const Operand& y) {
  return !x.is_literal() ? x.dtype() : !y.is_literal() ? y.dtype() : Operand({x, y}).dtype();
}

Value LogicalOrBitwise(const char* logical, const char* bitwise, const Operand& x, const Operand& y) {
  return Op(CommonDType(x, y) == bool_ ? logical : bitwise, {x, y});
}

Value Reduce(const char* op, const Operand& x, const Operand& axes, bool keep_dims) {
  return Op(op, {x, axes}, {{"keep_dims", keep_dims}});
}

Value ReduceAll(const char* op, const Operand& x) {
  const CalledAt caller(x);
  const Value value = x.As();
  if (!value.shape().has_rank()) return Op(op, {value, Range(RankOf(value))}).SetShape({});
  std::vector<int> axes(value.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return Op(op, {value, axes});
}

Value Accumulate(const char* op, const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return Op(op, {x, axis}, {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

Value FlatPosition(const char* op, const Operand& x) {
  const CalledAt caller(x);
  return Op(op, {Reshape(x, {-1}), 0});
}

}  // namespace

namespace operators {

Value operator+(const Operand& x, const Operand& y) { return Op(x.dtype() == string_ ? "Add" : "AddV2", {x, y}); }
Value operator-(const Operand& x, const Operand& y) { return Op("Sub", {x, y}); }
Value operator*(const Operand& x, const Operand& y) { return Op("Mul", {x, y}); }
Value operator%(const Operand& x, const Operand& y) { return Op("FloorMod", {x, y}); }
Value operator-(const Operand& x) { return Op("Neg", {x}); }

Value operator/(const Operand& x, const Operand& y) {
  const DType dtype = CommonDType(x, y);
  if (!IntegerTypes::kSet.contains(dtype)) return Op("RealDiv", {x, y});
  const CalledAt caller(x);
  const DType real = SizeOf(dtype) <= 2 ? float32 : float64;
  const auto widened = [&](const Operand& side) {
    return side.is_literal() ? side.As(real) : Cast(Constant(side, dtype), real);
  };
  return Op("RealDiv", {widened(x), widened(y)});
}

Value operator==(const Operand& x, const Operand& y) { return Op("Equal", {x, y}); }
Value operator!=(const Operand& x, const Operand& y) { return Op("NotEqual", {x, y}); }
Value operator<(const Operand& x, const Operand& y) { return Op("Less", {x, y}); }
Value operator<=(const Operand& x, const Operand& y) { return Op("LessEqual", {x, y}); }
Value operator>(const Operand& x, const Operand& y) { return Op("Greater", {x, y}); }
Value operator>=(const Operand& x, const Operand& y) { return Op("GreaterEqual", {x, y}); }

Value operator&(const Operand& x, const Operand& y) { return LogicalOrBitwise("LogicalAnd", "BitwiseAnd", x, y); }
Value operator|(const Operand& x, const Operand& y) { return LogicalOrBitwise("LogicalOr", "BitwiseOr", x, y); }
Value operator^(const Operand& x, const Operand& y) { return LogicalOrBitwise("NotEqual", "BitwiseXor", x, y); }
Value operator~(const Operand& x) { return Op(x.dtype() == bool_ ? "LogicalNot" : "Invert", {x}); }

}  // namespace operators

Value FloorDiv(const Operand& x, const Operand& y) { return Op("FloorDiv", {x, y}); }
Value TruncateDiv(const Operand& x, const Operand& y) { return Op("TruncateDiv", {x, y}); }
Value Pow(const Operand& x, const Operand& y) { return Op("Pow", {x, y}); }
Value Maximum(const Operand& x, const Operand& y) { return Op("Maximum", {x, y}); }
Value Minimum(const Operand& x, const Operand& y) { return Op("Minimum", {x, y}); }
Value AddN(const Operands& terms, Location where) { return Op("AddN", terms, {}, where); }

Value Sign(const Operand& x) { return Op("Sign", {x}); }
Value Floor(const Operand& x) { return Op("Floor", {x}); }
Value Square(const Operand& x) { return Op("Square", {x}); }
Value Sqrt(const Operand& x) { return Op("Sqrt", {x}); }
Value Rsqrt(const Operand& x) { return Op("Rsqrt", {x}); }
Value Reciprocal(const Operand& x) { return Op("Reciprocal", {x}); }
Value Exp(const Operand& x) { return Op("Exp", {x}); }
Value Log(const Operand& x) { return Op("Log", {x}); }
Value Sin(const Operand& x) { return Op("Sin", {x}); }
Value Cos(const Operand& x) { return Op("Cos", {x}); }
Value Tanh(const Operand& x) { return Op("Tanh", {x}); }
Value Sigmoid(const Operand& x) { return Op("Sigmoid", {x}); }
Value Relu(const Operand& x) { return Op("Relu", {x}); }

Value Conj(const Operand& x) { return ComplexTypes::kSet.contains(x.dtype()) ? Op("Conj", {x}) : x.As(); }
Value Cast(const Operand& x, DType dtype) { return x.dtype() == dtype ? x.As() : Op("Cast", {x}, {{"DstT", dtype}}); }

Value Where(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  return Op("SelectV2", {condition, if_true, if_false});
}

Value Sum(const Operand& x) { return ReduceAll("Sum", x); }
Value Sum(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Sum", x, axes, keep_dims); }
Value Mean(const Operand& x) { return ReduceAll("Mean", x); }
Value Mean(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Mean", x, axes, keep_dims); }
Value Prod(const Operand& x) { return ReduceAll("Prod", x); }
Value Prod(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Prod", x, axes, keep_dims); }
Value Max(const Operand& x) { return ReduceAll("Max", x); }
Value Max(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Max", x, axes, keep_dims); }
Value Min(const Operand& x) { return ReduceAll("Min", x); }
Value Min(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Min", x, axes, keep_dims); }
Value All(const Operand& x) { return ReduceAll("All", x); }
Value All(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("All", x, axes, keep_dims); }
Value Any(const Operand& x) { return ReduceAll("Any", x); }
Value Any(const Operand& x, const Operand& axes, bool keep_dims) { return Reduce("Any", x, axes, keep_dims); }
Value Norm(const Operand& x) { return ReduceAll("EuclideanNorm", x); }
Value Norm(const Operand& x, const Operand& axes, bool keep_dims) {
  return Reduce("EuclideanNorm", x, axes, keep_dims);
}
Value L2Loss(const Operand& x) { return Op("L2Loss", {x}); }

Value Cumsum(const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return Accumulate("Cumsum", x, axis, options);
}
Value Cumprod(const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return Accumulate("Cumprod", x, axis, options);
}

Value ArgMax(const Operand& x) { return FlatPosition("ArgMax", x); }
Value ArgMax(const Operand& x, const Operand& axis, DType dtype) {
  return Op("ArgMax", {x, axis}, {{"output_type", dtype}});
}
Value ArgMin(const Operand& x) { return FlatPosition("ArgMin", x); }
Value ArgMin(const Operand& x, const Operand& axis, DType dtype) {
  return Op("ArgMin", {x, axis}, {{"output_type", dtype}});
}

Value MatMul(const Operand& a, const Operand& b, const MatMulOptions& options) {
  const CalledAt caller(a);
  const DType dtype = CommonDType(a, b);
  const Value x = a.As(dtype);
  const Value y = b.As(dtype);
  if (x.rank() == 2 && y.rank() == 2)
    return Op("MatMul", {x, y}, {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}});
  // The batched op conjugates what it transposes.
  return Op("BatchMatMulV2", {options.transpose_a ? Conj(x) : x, options.transpose_b ? Conj(y) : y},
            {{"adj_x", options.transpose_a}, {"adj_y", options.transpose_b}});
}

Value Einsum(const std::string& equation, const Operand& x) { return Op("Einsum", {x}, {{"equation", equation}}); }
Value Einsum(const std::string& equation, const Operand& x, const Operand& y) {
  return Op("Einsum", {x, y}, {{"equation", equation}});
}

}  // namespace graphmill
