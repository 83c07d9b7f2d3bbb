#include "client/operand.h"

#include "client/internal/context.h"
#include "client/op.h"
#include "common/tensor_text.h"
#include "kernels/array/join.h"
#include "kernels/math/elementwise.h"

namespace graphmill {
namespace {

// A literal may become a type of its own kind or of a later one, but for bools and strings.
enum class Kind { kOther, kInteger, kFloating, kComplex };

Kind KindOf(DType dtype) {
  if (IntegerTypes::kSet.contains(dtype)) return Kind::kInteger;
  if (FloatingTypes::kSet.contains(dtype)) return Kind::kFloating;
  return ComplexTypes::kSet.contains(dtype) ? Kind::kComplex : Kind::kOther;
}

// By way of doubles, so that a sign that wraps shows too.
bool HaveSameValues(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(kernels::CastTo(float64, a).elements<double>(),
                            kernels::CastTo(float64, b).elements<double>());
}

StatusOr<Tensor> Convert(const Tensor& literal, DType wanted) {
  if (wanted == DType::kInvalid || wanted == literal.dtype()) return literal;
  if (literal.size() == 0) return Tensor(wanted, literal.shape());
  if (KindOf(literal.dtype()) != Kind::kOther && KindOf(literal.dtype()) <= KindOf(wanted)) {
    Tensor converted = kernels::CastTo(wanted, literal);
    if (KindOf(wanted) != Kind::kInteger || HaveSameValues(literal, converted)) return converted;
  }
  return InvalidArgument("Cannot convert the ", literal.dtype(), " ", TensorText(literal), " to ", wanted);
}

}  // namespace

Operand::Operand(const Shape& shape, Location where) : is_literal_(true), where_(where) {
  if (!shape.has_rank()) internal::Fail(InvalidArgument("A shape of unknown rank cannot be a tensor"), where);
  StatusOr<Tensor> narrow = FromInts(int32, {shape.rank()}, shape.dims());
  tensor_ = narrow.ok() ? *std::move(narrow) : *FromInts(int64, {shape.rank()}, shape.dims());
}

Operand::Operand(std::vector<Operand> items, Location where)
    : items_(std::move(items)), is_literal_(std::ranges::all_of(items_, &Operand::is_literal)), where_(where) {
  if (items_.empty()) tensor_ = Tensor(int32, {0});
}

DType Operand::dtype() const {
  if (items_.empty()) return tensor_.defined() ? tensor_.dtype() : value_.dtype();
  DType widest = DType::kInvalid;
  for (const Operand& item : items_) {
    const DType own = item.dtype();
    if (!item.is_literal_) return own;
    if (widest == DType::kInvalid || std::pair(KindOf(own), SizeOf(own)) > std::pair(KindOf(widest), SizeOf(widest)))
      widest = own;
  }
  return widest;
}

Value Operand::As(DType wanted) const {
  if (is_literal_ || tensor_.defined()) {
    Tensor tensor = is_literal_ ? AsTensor(wanted) : tensor_.Clone();  // The caller may go on to change its own.
    const DType dtype = tensor.dtype();
    if (!IsEager()) return Op("Const", {}, {{"value", std::move(tensor)}, {"dtype", dtype}}, where_);
    return Value(
        std::make_shared<internal::ValueData>(internal::ValueData{.dtype = dtype, .tensor = std::move(tensor)}));
  }
  if (items_.empty()) return value_;
  const CalledAt caller(where_);
  return Op("Pack", items_);
}

Tensor Operand::AsTensor(DType wanted) const {
  if (tensor_.defined() && !is_literal_) return tensor_;
  if (items_.empty() && !is_literal_) return value_.tensor();
  if (items_.empty()) {
    StatusOr<Tensor> converted = Convert(tensor_, wanted);
    if (!converted.ok()) internal::Fail(converted.status(), where_);
    return *std::move(converted);
  }
  const DType common = is_literal_ && wanted != DType::kInvalid ? wanted : dtype();
  std::vector<Tensor> rows;
  rows.reserve(items_.size());
  for (const Operand& item : items_) {
    const Tensor& row = rows.emplace_back(item.AsTensor(common));
    if (row.dtype() == common && row.shape() == rows[0].shape()) continue;
    internal::Fail(InvalidArgument("The items of a list must be alike, but there is a ", common, rows[0].shape(),
                                   " and a ", row.dtype(), row.shape()),
                   where_);
  }
  return ValueOrThrow(kernels::Stack(common, rows[0].shape(), rows));
}

}  // namespace graphmill
