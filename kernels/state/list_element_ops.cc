// The ops that make, measure and join lists, and those that deal in one element of a list.

#include "kernels/math/arithmetic.h"
#include "kernels/state/families.h"
#include "kernels/state/list.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

Status Empty(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewList(c, 0));
  GM_ASSIGN_OR_RETURN(list->max_size, c.ScalarInt(1, "max_num_elements"));
  return OkStatus();
}

Status ResizeToInput(const KernelContext& c, Variant& list) {
  GM_ASSIGN_OR_RETURN(const int64_t size, c.ScalarInt(1, "The size of a list"));
  if (size < 0) return InvalidArgument(c.op().name, " expects size to be non-negative. Got: ", size);
  return Resize(list, size);
}

Status Reserve(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, NewList(c, 0));
  return ResizeToInput(c, *list);
}

Status ResizeList(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c));
  return ResizeToInput(c, *list);
}

Status Length(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c));
  return SetInts(c, 0, {}, Ints{std::ssize(list->items)});
}

Status SpellElementShape(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c));
  const Shape& shape = list->element_shape;
  return shape.has_rank() ? SetInts(c, 0, {shape.rank()}, shape.dims()) : SetInts(c, 0, {}, Ints{Shape::kUnknown});
}

// Checks that `item` may go into the list. `verb` says how, for the message.
Status Admit(Variant& list, const Tensor& item, const char* verb) {
  if (item.shape() != list.element_shape && !list.element_shape.CompatibleWith(item.shape())) {
    return InvalidArgument("Tried to ", verb, " a tensor with incompatible shape ", item.shape(),
                           " in a list of shape ", list.element_shape);
  }
  return list.Admit(item);
}

Status Append(Variant& list, Tensor item) {
  GM_RETURN_IF_ERROR(Admit(list, item, "append"));
  if (list.max_size != -1 && std::ssize(list.items) >= list.max_size) {
    return InvalidArgument("Tried to push item into a full list: it has max_num_elements = ", list.max_size);
  }
  list.items.push_back(std::move(item).Frozen());
  return OkStatus();
}

Status PushBack(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c, c.input(1).dtype()));
  return Append(*list, c.TakeInput(1));
}

Status PushBackBatch(KernelContext& c) {
  GM_RETURN_IF_ERROR(CheckOneRowEach(c.shape(1), c.shape(0)));
  const Tensor batch = c.TakeInput(1).Frozen();
  int64_t row = 0;
  for (Variant& list : c.set_output(0, c.TakeInput(0).Writable()).elements<Variant>()) {
    GM_RETURN_IF_ERROR(CheckList(list, batch.dtype()));
    GM_RETURN_IF_ERROR(Append(list, batch.Row(row++)));
  }
  return OkStatus();
}

// What an unset item reads as. If the declared shapes do not settle it, `others` may.
StatusOr<Tensor> ZerosForUnset(const KernelContext& c, const Variant& list, int shape_input,
                               std::span<const Tensor> others) {
  GM_ASSIGN_OR_RETURN(Shape shape, ElementShape(c, list, shape_input));
  if (!shape.fully_known()) {
    GM_ASSIGN_OR_RETURN(shape, CommonShape(shape, others));
  }
  if (shape.fully_known()) return Tensor::Zeros(list.element_dtype, shape);
  return InvalidArgument("Trying to read an uninitialized tensor but element_shape is not fully defined: ", shape);
}

Status PopBack(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c, c.op().outputs[1].dtype));
  if (list->items.empty()) return InvalidArgument("Trying to pop from an empty list.");
  const bool was_set = c.set_output(1, std::move(list->items.back())).defined();
  list->items.pop_back();
  return was_set ? OkStatus() : SetOutput(c, 1, ZerosForUnset(c, *list, 1, {}));
}

// The second input. As in TensorFlow, any tensor with one element will do.
StatusOr<int64_t> Index(const KernelContext& c) {
  if (c.input(1).size() == 1) return c.input(1).item<int32_t>();
  return InvalidArgument("The index must be a scalar, but has shape ", c.shape(1));
}

Status GetItem(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Variant* list, InputList(c, c.op().outputs[0].dtype));
  GM_ASSIGN_OR_RETURN(const int64_t index, Index(c));
  if (index < 0 || index >= std::ssize(list->items)) {
    return InvalidArgument("Trying to access element ", index, " in a list with ", list->items.size(), " elements.");
  }
  if (c.set_output(0, list->items[index]).defined()) return OkStatus();
  return SetOutput(c, 0, ZerosForUnset(c, *list, 2, list->items));
}

Status SetItem(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c, c.input(2).dtype()));
  GM_ASSIGN_OR_RETURN(const int64_t index, Index(c));
  GM_RETURN_IF_ERROR(Admit(*list, c.input(2), "set"));
  if (index < 0 || index >= std::ssize(list->items)) {
    if (index < 0 || !c.attr<bool>("resize_if_index_out_of_bounds")) {
      return InvalidArgument("Trying to modify element ", index, " in a list with ", list->items.size(), " elements.");
    }
    GM_RETURN_IF_ERROR(Resize(*list, index + 1));
  }
  list->items[index] = c.TakeInput(2).Frozen();
  return OkStatus();
}

// Adds a list of the length and element shape that the last two inputs give, in which only one item is set.
Status AddItem(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Variant * list, ListToChange(c, c.input(2).dtype()));
  GM_ASSIGN_OR_RETURN(list->element_shape, ElementShape(c, *list, 3));
  GM_ASSIGN_OR_RETURN(const int64_t length, c.ScalarInt(4, "The size of a list"));
  GM_ASSIGN_OR_RETURN(const int64_t index, Index(c));
  if (length != std::ssize(list->items) || index < 0 || index >= length) {
    return InvalidArgument("Trying to add element ", index, " of ", length, " to a list with ", list->items.size(),
                           " elements.");
  }
  GM_RETURN_IF_ERROR(Admit(*list, c.input(2), "set"));
  list->max_size = -1;
  Tensor& item = list->items[index];
  if (item.defined()) {
    GM_ASSIGN_OR_RETURN(item, Add(std::move(item), c.input(2)));
  } else {
    item = c.TakeInput(2).Frozen();
  }
  return OkStatus();
}

StatusOr<Shape> ConcatListsShape(const ShapeContext& c) { return Merge(c.shape(0), c.shape(1)); }

Status ConcatLists(KernelContext& c) {
  const DType dtype = c.attr<DType>("element_dtype");
  const Tensor tails = c.TakeInput(1);
  const Variant* tail = tails.data<Variant>();
  for (Variant& list : c.set_output(0, c.TakeInput(0).Writable()).elements<Variant>()) {
    GM_RETURN_IF_ERROR(CheckList(list, dtype));
    GM_RETURN_IF_ERROR(CheckList(*tail, dtype));
    if (list.element_shape != tail->element_shape) {
      return InvalidArgument("The lists' element shapes are not identical: ", list.element_shape, " vs. ",
                             tail->element_shape);
    }
    GM_RETURN_IF_ERROR(CheckRoomFor(std::ssize(list.items) + std::ssize(tail->items)));
    list.items.insert(list.items.end(), tail->items.begin(), tail->items.end());
    list.nesting = std::max(list.nesting, tail++->nesting);
  }
  return OkStatus();
}

StatusOr<Shapes> PoppedShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape item, SpelledShape(c, 1));
  return Shapes{Shape(), item};
}

}  // namespace

void AddListElementOps(OpRegistry& ops) {
  ops.Add(
         "EmptyTensorList<element_dtype, shape_type: int32|int64>(element_shape: shape_type, max_num_elements: int32)"
         " -> (handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(Empty);
  ops.Add(
         "TensorListReserve<element_dtype, shape_type: int32|int64>(element_shape: shape_type, num_elements: int32)"
         " -> (handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(Reserve);
  ops.Add("TensorListResize(input_handle: variant, size: int32) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(ResizeList);
  ops.Add("TensorListLength(input_handle: variant) -> (length: int32)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(Length);
  ops.Add("TensorListElementShape<shape_type: int32|int64>(input_handle: variant) -> (element_shape: shape_type)")
      .OnGpu()
      .StaticShape(UnknownOutputs)
      .Kernel(SpellElementShape);
  ops.Add("TensorListPushBack<element_dtype>(input_handle: variant, tensor: element_dtype) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(PushBack);
  ops.Add(
         "TensorListPushBackBatch<element_dtype>(input_handles: variant, tensor: element_dtype)"
         " -> (output_handles: variant)")
      .OnGpu()
      .StaticShape(SameAsFirstInput)
      .Kernel(PushBackBatch);
  ops.Add(
         "TensorListPopBack<element_dtype>(input_handle: variant, element_shape: int32)"
         " -> (output_handle: variant, tensor: element_dtype)")
      .OnGpu()
      .StaticShape(PoppedShapes)
      .Kernel(PopBack);
  ops.Add(
         "TensorListGetItem<element_dtype, Tshape: int32|int64 = int32>(input_handle: variant, index: int32,"
         " element_shape: Tshape) -> (item: element_dtype)")
      .OnGpu()
      .StaticShape([](const ShapeContext& c) { return SpelledShape(c, 2); })
      .Kernel(GetItem);
  ops.Add(
         "TensorListSetItem<element_dtype, resize_if_index_out_of_bounds: bool = false>(input_handle: variant,"
         " index: int32, item: element_dtype) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(SetItem);
  ops.Add(
         "_TensorListAddItem<element_dtype, shape_type: int32|int64>(input_handle: variant, index: int32,"
         " item: element_dtype, element_shape: shape_type, num_elements: int32) -> (output_handle: variant)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel(AddItem);
  ops.Add("TensorListConcatLists<element_dtype>(input_a: variant, input_b: variant) -> (output: variant)")
      .OnGpu()
      .Shape(ConcatListsShape)
      .Kernel(ConcatLists);
}

}  // namespace graphmill::kernels
