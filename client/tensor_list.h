#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "client/structure.h"

namespace graphmill {

// A sequence of tensors that is itself a value: an op that changes a list gives a new one, and lists cross tasks. An
// element that was never set reads as zeros. The elements of a list of lists are handles, of DType::kVariant.
//
//   auto [rest, last] = TensorList::FromRows(x).PopBack();
//   Value rotated = TensorList(float32, last.shape()).PushBack(last).Extend(rest).Stack();
//
// In a graph, a list that has no further use is changed in place, so PushBack and PopBack take constant time, and so do
// their gradients. The gradient of Get, and any change in eager mode, takes time in proportion to the list's length.
class TensorList {
 public:
  // An empty list. Pushing beyond `max_size` is an error, unless that is -1.
  explicit TensorList(DType dtype, const Shape& element_shape = Shape::UnknownRank(), const Operand& max_size = -1,
                      Location where = Location());

  // The list that a handle holds, such as a gradient or an element of a list of lists.
  TensorList(Value handle, DType dtype, Shape element_shape = Shape::UnknownRank());

  // `size` elements, none of them set.
  static TensorList Reserve(DType dtype, const Operand& size, const Shape& element_shape = Shape::UnknownRank());
  // An element for each row. `element_shape` may be vaguer than theirs, to let others in.
  static TensorList FromRows(const Operand& rows, const std::optional<Shape>& element_shape = std::nullopt);
  // rows[i] at indices[i], among `size` elements or, for -1, as many as that takes.
  static TensorList FromScatter(const Operand& indices, const Operand& rows, const Operand& size = -1);
  // The first lengths[0] rows, then the next lengths[1], and so on.
  static TensorList FromSplit(const Operand& rows, const Operand& lengths);

  DType dtype() const { return dtype_; }
  const Shape& element_shape() const { return element_shape_; }
  const Value& handle() const { return handle_; }

  [[nodiscard]] TensorList PushBack(const Operand& value) const;
  [[nodiscard]] std::tuple<TensorList, Value> PopBack(Location where = Location()) const;
  // For gradients, these must keep the shape of an element that they replace. Scatter makes the list grow as needed.
  [[nodiscard]] TensorList Set(const Operand& index, const Operand& value) const;
  [[nodiscard]] TensorList Scatter(const Operand& indices, const Operand& rows) const;
  [[nodiscard]] TensorList Resize(const Operand& size) const;
  // `tail` must have been made with the same element shape.
  [[nodiscard]] TensorList Extend(const TensorList& tail, Location where = Location()) const;
  [[nodiscard]] TensorList ZerosLike(Location where = Location()) const;

  // Pushes rows[i] onto lists[i], in one op.
  static std::vector<TensorList> PushBackEach(const std::vector<TensorList>& lists, const Operand& rows);

  Value Get(const Operand& index) const;
  Value Gather(const Operand& indices) const;
  Value Stack(Location where = Location()) const;
  Value Concat(Location where = Location()) const;  // Along the elements' first axis.

  Value Size(Location where = Location()) const;
  // The shape that the list was made with, as a vector with -1 for an unknown size, or just -1 for an unknown rank.
  Value DeclaredShape(Location where = Location()) const;

  // See structure.h. A loop or branch must give back a list with the same dtype and element shape.
  void Flatten(Operands& parts) const { parts.emplace_back(handle_); }
  TensorList Rebuild(std::span<const Value>& rest) const { return WithHandle(internal::TakeFirst(rest)); }
  std::string Signature() const { return Cat(dtype_, element_shape_); }

 private:
  TensorList WithHandle(Value handle) const { return {std::move(handle), dtype_, element_shape_}; }
  Value Admit(const Operand& operand, bool has_rows) const;

  Value handle_;
  DType dtype_;
  Shape element_shape_;
};

}  // namespace graphmill
