#include "client/tensor_list.h"

#include "client/op.h"

namespace graphmill {
namespace {

Operand Spelled(const Shape& shape) { return shape.has_rank() ? Operand(shape) : Operand(-1); }

Attrs Holding(DType dtype) { return {{"element_dtype", dtype}}; }

Shape RowShape(const Value& rows, const CalledAt& caller) {
  if (rows.shape() != Shape()) return rows.shape().From(1);
  caller.Fail(InvalidArgument("Tensor must be at least a vector, but saw shape: []"));
}

void CheckFits(const Shape& shape, const Shape& element_shape, const CalledAt& caller) {
  if (shape.CompatibleWith(element_shape)) return;
  caller.Fail(
      InvalidArgument("Tried to put a tensor with incompatible shape ", shape, " in a list of shape ", element_shape));
}

}  // namespace

TensorList::TensorList(DType dtype, const Shape& element_shape, const Operand& max_size, Location where)
    : dtype_(dtype), element_shape_(element_shape) {
  const CalledAt caller(where);
  handle_ = Op("EmptyTensorList", {Spelled(element_shape), max_size}, Holding(dtype));
}

TensorList::TensorList(Value handle, DType dtype, Shape element_shape)
    : handle_(std::move(handle)), dtype_(dtype), element_shape_(std::move(element_shape)) {
  if (handle_.dtype() != DType::kVariant || !handle_.shape().CompatibleWith({}))
    throw Error(InvalidArgument("A list's handle is a scalar variant, but this is ", handle_.dtype(), handle_.shape()));
}

TensorList TensorList::Reserve(DType dtype, const Operand& size, const Shape& element_shape) {
  const CalledAt caller(size);
  return {Op("TensorListReserve", {Spelled(element_shape), size}, Holding(dtype)), dtype, element_shape};
}

TensorList TensorList::FromRows(const Operand& rows, const std::optional<Shape>& element_shape) {
  const CalledAt caller(rows);
  const Value value = rows.As();
  const Shape row = RowShape(value, caller);
  const Shape& shape = element_shape ? *element_shape : row;
  CheckFits(row, shape, caller);
  return {Op("TensorListFromTensor", {value, Spelled(shape)}), value.dtype(), shape};
}

TensorList TensorList::FromScatter(const Operand& indices, const Operand& rows, const Operand& size) {
  const CalledAt caller(indices);
  const Value value = rows.As();
  const Shape shape = RowShape(value, caller);
  return {Op("TensorListScatterV2", {value, indices, Spelled(shape), size}), value.dtype(), shape};
}

TensorList TensorList::FromSplit(const Operand& rows, const Operand& lengths) {
  const CalledAt caller(rows);
  const Value value = rows.As();
  const Shape shape = RowShape(value, caller).Inserting(0, Shape::kUnknown);
  const Value counts = Op("Cast", {lengths}, {{"DstT", int64}});
  return {Op("TensorListSplit", {value, Spelled(shape), counts}), value.dtype(), shape};
}

// The operand as an element of this list, or as rows that each are one.
Value TensorList::Admit(const Operand& operand, bool has_rows) const {
  const CalledAt caller(operand);
  Value value = Constant(operand, dtype_);
  CheckFits(has_rows ? RowShape(value, caller) : value.shape(), element_shape_, caller);
  return value;
}

TensorList TensorList::PushBack(const Operand& value) const {
  const CalledAt caller(value);
  return WithHandle(Op("TensorListPushBack", {handle_, Admit(value, /*has_rows=*/false)}));
}

std::tuple<TensorList, Value> TensorList::PopBack(Location where) const {
  const CalledAt caller(where);
  const Values popped = Ops("TensorListPopBack", {handle_, Spelled(element_shape_)}, Holding(dtype_));
  return {WithHandle(popped[0]), popped[1]};
}

TensorList TensorList::Set(const Operand& index, const Operand& value) const {
  const CalledAt caller(index);
  return WithHandle(Op("TensorListSetItem", {handle_, index, Admit(value, /*has_rows=*/false)}));
}

TensorList TensorList::Scatter(const Operand& indices, const Operand& rows) const {
  const CalledAt caller(indices);
  return WithHandle(Op("TensorListScatterIntoExistingList", {handle_, Admit(rows, /*has_rows=*/true), indices}));
}

TensorList TensorList::Resize(const Operand& size) const {
  const CalledAt caller(size);
  return WithHandle(Op("TensorListResize", {handle_, size}));
}

TensorList TensorList::Extend(const TensorList& tail, Location where) const {
  const CalledAt caller(where);
  return WithHandle(Op("TensorListConcatLists", {handle_, tail.handle_}, Holding(dtype_)));
}

TensorList TensorList::ZerosLike(Location where) const {
  const CalledAt caller(where);
  return WithHandle(Op("ZerosLike", {handle_}));
}

std::vector<TensorList> TensorList::PushBackEach(const std::vector<TensorList>& lists, const Operand& rows) {
  const CalledAt caller(rows);
  if (lists.empty()) return {};
  const Value batch = Op("Pack", internal::Flatten(lists, rows.where()));
  const Value longer = Op("TensorListPushBackBatch", {batch, lists[0].Admit(rows, /*has_rows=*/true)});
  return internal::Rebuild(lists, Ops("Unpack", {longer}, {{"num", std::ssize(lists)}}));
}

Value TensorList::Get(const Operand& index) const {
  const CalledAt caller(index);
  return Op("TensorListGetItem", {handle_, index, Spelled(element_shape_)}, Holding(dtype_));
}

Value TensorList::Gather(const Operand& indices) const {
  const CalledAt caller(indices);
  return Op("TensorListGather", {handle_, indices, Spelled(element_shape_)}, Holding(dtype_));
}

Value TensorList::Stack(Location where) const {
  const CalledAt caller(where);
  return Op("TensorListStack", {handle_, Spelled(element_shape_)}, Holding(dtype_));
}

Value TensorList::Concat(Location where) const {
  const CalledAt caller(where);
  return Op("TensorListConcatV2", {handle_, Spelled(element_shape_), std::vector<int64_t>()}, Holding(dtype_));
}

Value TensorList::Size(Location where) const {
  const CalledAt caller(where);
  return Op("TensorListLength", {handle_});
}

Value TensorList::DeclaredShape(Location where) const {
  const CalledAt caller(where);
  return Op("TensorListElementShape", {handle_}, {{"shape_type", int32}});
}

}  // namespace graphmill
