// The ops that take a tensor apart into a list, and those that join a list into a tensor.

#include <optional>

#include "kernels/array/join.h"
#include "kernels/state/families.h"
#include "kernels/state/list.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

// A new list for the rows of the first input.
StatusOr<Variant*> NewListOfRows(KernelContext& c, int shape_input) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewList(c, shape_input));
  if (c.input(0).rank() == 0) return InvalidArgument("Tensor must be at least a vector, but saw shape: []");
  const Shape row = c.shape(0).From(1);
  if (list->element_shape.CompatibleWith(row)) return list;
  return InvalidArgument("Specified a list with shape ", list->element_shape, " from a tensor with shape ", row);
}

Status FromTensor(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewListOfRows(c, 1));
  const Tensor value = c.TakeInput(0).Frozen();
  GM_RETURN_IF_ERROR(list->Admit(value));
  GM_RETURN_IF_ERROR(Resize(*list, value.dim(0)));
  for (int64_t row = 0; row < value.dim(0); ++row) list->items[row] = value.Row(row);
  return OkStatus();
}

// The list grows as needed, unless it is `bounded`.
Status ScatterInto(Variant& list, const Tensor& value, const Tensor& indices, bool bounded) {
  GM_RETURN_IF_ERROR(CheckOneRowEach(value.shape(), indices.shape()));
  GM_RETURN_IF_ERROR(list.Admit(value));
  int64_t row = 0;
  for (const int64_t index : ToInts(indices)) {
    if (index < 0) return InvalidArgument("Indices in TensorListScatter must all be non-negative.");
    if (index >= std::ssize(list.items)) {
      if (bounded)
        return InvalidArgument("Trying to scatter at index ", index, " in list with size ", list.items.size());
      GM_RETURN_IF_ERROR(Resize(list, index + 1));
    }
    list.items[index] = value.Row(row++);
  }
  return OkStatus();
}

Status Scatter(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewListOfRows(c, 2));
  GM_ASSIGN_OR_RETURN(const int64_t size, c.ScalarInt(3, "num_elements"));
  if (size < -1) return InvalidArgument("TensorListScatter expects num_elements >= -1, found: ", size);
  if (size > 0) GM_RETURN_IF_ERROR(Resize(*list, size));
  return ScatterInto(*list, c.TakeInput(0).Frozen(), c.input(1), /*bounded=*/size >= 0);
}

Status ScatterIntoExisting(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c, c.input(1).dtype()));
  return ScatterInto(*list, c.TakeInput(1).Frozen(), c.input(2), /*bounded=*/false);
}

// What an element's shape says of its rows, for the ops that split or concatenate along them.
StatusOr<Shape> RowShape(const Shape& element) {
  if (element == Shape()) return InvalidArgument("Elements must be at least vectors here, but element_shape is []");
  return element.From(1);
}

Status Split(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewList(c, 1));
  GM_ASSIGN_OR_RETURN(const Shape row, RowShape(list->element_shape));
  const Tensor value = c.TakeInput(0).Frozen();
  GM_ASSIGN_OR_RETURN(list->items, SplitRows(value, c.input(2)));
  if (row.CompatibleWith(value.shape().From(1))) return list->Admit(value);
  return InvalidArgument("tensor shape ", value.shape(), " is not compatible with element_shape ", list->element_shape);
}

// Unset items count as zeros.
Status StackItems(KernelContext& c, const Variant& list, std::span<const Tensor> items, int shape_input) {
  GM_ASSIGN_OR_RETURN(const Shape declared, ElementShape(c, list, shape_input));
  GM_ASSIGN_OR_RETURN(const Shape shape, CommonShape(declared, items));
  if (shape.fully_known()) return SetOutput(c, 0, Stack(list.element_dtype, shape, items));
  return InvalidArgument("Tried to stack ", items.empty() ? "no elements" : "only uninitialized tensors",
                         " of a list with non-fully-defined element_shape: ", shape);
}

Status StackList(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c, c.op().outputs[0].dtype));
  if (const int64_t size = c.attr<int64_t>("num_elements"); size != -1 && size != std::ssize(list->items)) {
    return InvalidArgument("Operation expected a list with ", size, " elements but got a list with ",
                           list->items.size(), " elements.");
  }
  return StackItems(c, *list, list->items, 1);
}

Status Gather(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c, c.op().outputs[0].dtype));
  std::vector<Tensor> items;
  for (const int64_t index : c.ints(1)) {
    if (index < 0 || index >= std::ssize(list->items)) {
      return InvalidArgument("Trying to gather element ", index, " in a list with ", list->items.size(), " elements.");
    }
    items.push_back(list->items[index]);
  }
  return StackItems(c, *list, items, 2);
}

// All that the items have in common: the shape of their rows, and how many rows if that is the same throughout.
StatusOr<Shape> ShapeForConcat(const Shape& declared, std::span<const Tensor> items) {
  GM_ASSIGN_OR_RETURN(Shape row, RowShape(declared));
  const int64_t declared_length = declared.has_rank() ? declared[0] : Shape::kUnknown;
  std::optional<int64_t> length;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!items[i].defined()) continue;
    GM_ASSIGN_OR_RETURN(const Shape own, RowShapeForConcat(items[i], i));
    GM_ASSIGN_OR_RETURN(row, Merge(row, own));
    length = length.value_or(items[i].dim(0)) == items[i].dim(0) ? items[i].dim(0) : Shape::kUnknown;
  }
  if (row.fully_known()) return row.Inserting(0, std::max(declared_length, length.value_or(Shape::kUnknown)));
  return InvalidArgument("All except the first dimension must be fully defined when concatenating a list with no ",
                         "element set, but element_shape is ", declared);
}

Status Concat(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c, c.op().outputs[0].dtype));
  const std::span<const Tensor> items = list->items;
  GM_ASSIGN_OR_RETURN(const Shape declared, ElementShape(c, *list, 1));
  GM_ASSIGN_OR_RETURN(const Shape shape, ShapeForConcat(declared, items));
  const Ints leading_dims = c.ints(2);
  // They count for more than what the other items suggest, and for less than what is declared.
  const bool lengths_are_given = !leading_dims.empty() && (!declared.has_rank() || declared[0] == Shape::kUnknown);
  const std::span<int64_t> lengths = c.AllocateOutput(1, {std::ssize(items)}).elements<int64_t>();
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].defined()) {
      lengths[i] = items[i].dim(0);
    } else if (shape[0] != Shape::kUnknown && !lengths_are_given) {
      lengths[i] = shape[0];
    } else if (i < leading_dims.size()) {
      lengths[i] = leading_dims[i];
    } else {
      return InvalidArgument("List contains uninitialized tensor at index ", i, " but leading_dims has only ",
                             leading_dims.size(), " elements.");
    }
  }
  return SetOutput(c, 0, Concatenate(list->element_dtype, shape.From(1), items, lengths));
}

StatusOr<Shape> StackedShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape item, SpelledShape(c, 1));
  return item.Inserting(0, c.attr<int64_t>("num_elements"));
}

StatusOr<Shape> GatheredShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape item, SpelledShape(c, 2));
  return item.Inserting(0, c.shape(1).num_elements());
}

StatusOr<Shapes> ConcatenatedShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape item, SpelledShape(c, 1));
  GM_ASSIGN_OR_RETURN(const Shape row, RowShape(item));
  return Shapes{row.Inserting(0, Shape::kUnknown), Shape::UnknownDims(1)};
}

}  // namespace

void AddListTensorOps(OpRegistry& ops) {
  ops.Add(
         "TensorListFromTensor<element_dtype, shape_type: int32|int64>(tensor: element_dtype,"
         " element_shape: shape_type) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(FromTensor);
  ops.Add(
         "TensorListScatterV2<element_dtype, shape_type: int32|int64>(tensor: element_dtype, indices: int32,"
         " element_shape: shape_type, num_elements: int32) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(Scatter);
  ops.Add(
         "TensorListScatterIntoExistingList<element_dtype>(input_handle: variant, tensor: element_dtype,"
         " indices: int32) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(ScatterIntoExisting);
  ops.Add(
         "TensorListSplit<element_dtype, shape_type: int32|int64>(tensor: element_dtype, element_shape: shape_type,"
         " lengths: int64) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(Split);
  ops.Add(
         "TensorListStack<element_dtype, num_elements: int >= -1 = -1>(input_handle: variant, element_shape: int32)"
         " -> (tensor: element_dtype)")
      .OnGpu()
      .StaticShape(StackedShape)
      .Kernel(StackList);
  ops.Add(
         "TensorListGather<element_dtype>(input_handle: variant, indices: int32, element_shape: int32)"
         " -> (values: element_dtype)")
      .OnGpu()
      .StaticShape(GatheredShape)
      .Kernel(Gather);
  ops.Add(
         "TensorListConcatV2<element_dtype, shape_type: int32|int64>(input_handle: variant, element_shape: shape_type,"
         " leading_dims: int64) -> (tensor: element_dtype, lengths: int64)")
      .OnGpu()
      .StaticShape(ConcatenatedShapes)
      .Kernel(Concat);
}

}  // namespace graphmill::kernels
