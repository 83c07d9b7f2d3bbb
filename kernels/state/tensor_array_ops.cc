// The ops on a TensorArray. Each takes a `flow`, a scalar whose only purpose is to put it after the writes it needs.

#include <atomic>
#include <numeric>

#include "kernels/array/join.h"
#include "kernels/scopes.h"
#include "kernels/state/families.h"
#include "kernels/state/storage.h"
#include "kernels/state/tensor_array.h"

namespace graphmill::kernels {
namespace {

StatusOr<TensorArray*> OpenArray(const KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorArray * array, c.resource<TensorArray>(0));
  if (array->closed()) return InvalidArgument("TensorArray ", array->name().name, " has already been closed.");
  return array;
}

// For a kernel whose first output comes out of the array.
template <Status (*kRead)(KernelContext&, TensorArray&)>
Status Reading(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorArray * array, OpenArray(c));
  if (const DType dtype = c.op().outputs[0].dtype; dtype != array->dtype()) {
    return InvalidArgument("TensorArray dtype is ", array->dtype(), " but Op requested dtype ", dtype, ".");
  }
  return kRead(c, *array);
}

// For a kernel that puts one of its inputs into the array, and passes the flow on.
template <int kValue, Status (*kWrite)(KernelContext&, TensorArray&, Tensor)>
Status Writing(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorArray * array, OpenArray(c));
  if (const DType dtype = c.input(kValue).dtype(); dtype != array->dtype()) {
    return InvalidArgument("TensorArray dtype is ", array->dtype(), " but Op is trying to write dtype ", dtype, ".");
  }
  c.set_output(0, c.TakeInput(3));
  return kWrite(c, *array, c.TakeInput(kValue).Frozen());
}

KernelFunction MakeArray(const KernelSetup& setup) {
  const auto& given = setup.attr<std::string>("tensor_array_name");
  const TensorArray::Options options{.dtype = setup.attr<DType>("dtype"),
                                     .element_shape = setup.attr<Shape>("element_shape"),
                                     .dynamic_size = setup.attr<bool>("dynamic_size"),
                                     .clear_after_read = setup.attr<bool>("clear_after_read"),
                                     .identical_element_shapes = setup.attr<bool>("identical_element_shapes")};
  return [options, &name = given.empty() ? setup.node_name : given](KernelContext& c) -> Status {
    static std::atomic<int64_t> serial = 0;
    GM_ASSIGN_OR_RETURN(const int64_t size, c.ScalarInt(0, "The size of a TensorArray"));
    if (size < 0) return InvalidArgument("The size of a TensorArray must be >= 0, but is ", size);
    const auto array =
        std::make_shared<TensorArray>(ResourceName{c.step().session().device, "", Cat(name, "_", serial++)}, options);
    c.set_output(0, HandleForStep(c.step(), array, options.dtype));
    c.set_output(1, Tensor::Scalar(0.0F));
    return array->GrowTo(size);
  };
}

Status GradientArray(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorArray * array, OpenArray(c));
  Shape prefix;
  if (c.num_inputs() > 2) {
    GM_RETURN_IF_ERROR(WithRank(c.shape(2), 1, "shape_to_prepend").status());
    prefix = Shape(c.ints(2));
    if (!prefix.fully_known()) return InvalidArgument("shape_to_prepend is not fully defined: ", prefix);
  }
  GM_ASSIGN_OR_RETURN(const auto gradient, array->Gradient(c.attr<std::string>("source"), prefix));
  c.set_output(0, HandleForStep(c.step(), gradient, array->dtype()));
  c.set_output(1, c.TakeInput(1));
  return OkStatus();
}

Status Write(KernelContext& c, TensorArray& array, Tensor value) {
  GM_ASSIGN_OR_RETURN(const int64_t index, c.ScalarInt(1, "The index"));
  return array.Write(index, std::move(value));
}

Status Scatter(KernelContext& c, TensorArray& array, Tensor value) {
  GM_RETURN_IF_ERROR(CheckOneRowEach(value.shape(), c.shape(1)));
  int64_t row = 0;
  for (const int64_t index : c.ints(1)) GM_RETURN_IF_ERROR(array.Write(index, value.Row(row++)));
  return OkStatus();
}

Status Split(KernelContext& c, TensorArray& array, Tensor value) {
  GM_ASSIGN_OR_RETURN(std::vector<Tensor> runs, SplitRows(value, c.input(2)));
  if (array.dynamic_size()) GM_RETURN_IF_ERROR(array.GrowTo(std::ssize(runs)));
  if (array.size() != runs.size()) {
    return InvalidArgument("TensorArray's size is not equal to the size of lengths (", array.size(), " vs. ",
                           runs.size(), "), and the TensorArray is not marked as dynamically resizeable");
  }
  array.NoteSplit();
  for (int64_t index = 0; index < array.size(); ++index) GM_RETURN_IF_ERROR(array.Write(index, std::move(runs[index])));
  return OkStatus();
}

Status Read(KernelContext& c, TensorArray& array) {
  GM_ASSIGN_OR_RETURN(const int64_t index, c.ScalarInt(1, "The index"));
  return SetOutput(c, 0, array.Read(index));
}

StatusOr<std::vector<Tensor>> ReadAll(TensorArray& array, const Ints& indices) {
  std::vector<Tensor> items(indices.size());
  for (size_t i = 0; i < items.size(); ++i) {
    GM_ASSIGN_OR_RETURN(items[i], array.Read(indices[i]));
  }
  return items;
}

// With no element to go by, the result's shape can only come from what the graph declares.
Status CheckShapeOfNothing(const Shape& shape, std::string_view what, std::string_view doing) {
  if (shape.fully_known()) return OkStatus();
  return Unimplemented("TensorArray has size zero, but ", what, " ", shape,
                       " is not fully defined. Currently only static shapes are supported when ", doing,
                       " zero-size TensorArrays.");
}

Status Gather(KernelContext& c, TensorArray& array) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(1), 1, "The indices").status());
  GM_RETURN_IF_ERROR(array.RefineElementShape(c.attr<Shape>("element_shape")));
  GM_ASSIGN_OR_RETURN(const std::vector<Tensor> items, ReadAll(array, c.ints(1)));
  if (items.empty()) GM_RETURN_IF_ERROR(CheckShapeOfNothing(array.element_shape(), "element shape", "packing"));
  GM_ASSIGN_OR_RETURN(const Shape shape,
                      Merge(array.element_shape(), items.empty() ? Shape::UnknownRank() : items[0].shape()));
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].shape() == shape) continue;
    return InvalidArgument("TensorArray has inconsistent shapes. Index 0 has shape: ", shape, " but index ", i,
                           " has shape: ", items[i].shape());
  }
  return SetOutput(c, 0, Stack(array.dtype(), shape, items));
}

Status Concat(KernelContext& c, TensorArray& array) {
  Ints indices(array.concat_size());
  std::iota(indices.begin(), indices.end(), 0);
  GM_ASSIGN_OR_RETURN(const std::vector<Tensor> items, ReadAll(array, indices));
  Shape row_shape = c.attr<Shape>("element_shape_except0");
  if (items.empty()) GM_RETURN_IF_ERROR(CheckShapeOfNothing(row_shape, "element_shape_except0", "concatenating"));
  const std::span<int64_t> lengths = c.AllocateOutput(1, {std::ssize(items)}).elements<int64_t>();
  for (size_t i = 0; i < items.size(); ++i) {
    GM_ASSIGN_OR_RETURN(const Shape shape, RowShapeForConcat(items[i], i));
    if (i == 0) {
      GM_ASSIGN_OR_RETURN(row_shape, Merge(row_shape, shape));
    } else if (shape != row_shape) {
      return InvalidArgument("TensorArray has inconsistent shapes. Index 0 has (excepting dimension 0) shape: ",
                             row_shape, " but index ", i, " has (excepting dimension 0) shape: ", shape);
    }
    lengths[i] = items[i].dim(0);
  }
  return SetOutput(c, 0, Concatenate(array.dtype(), row_shape, items, lengths));
}

Status Size(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const TensorArray* array, OpenArray(c));
  return SetInts(c, 0, {}, Ints{array->size()});
}

Status Close(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(TensorArray * array, c.resource<TensorArray>(0));
  array->Clear();
  return OkStatus();
}

Shapes HandleAndFlow(const ShapeContext&) { return {Shape{2}, Shape()}; }

StatusOr<Shape> GatheredShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, WithRank(c.shape(1), 1, "The indices"));
  return indices.Appending(c.attr<Shape>("element_shape"));
}

Shapes ConcatenatedShapes(const ShapeContext& c) {
  return {c.attr<Shape>("element_shape_except0").Inserting(0, Shape::kUnknown), Shape::UnknownDims(1)};
}

}  // namespace

void AddTensorArrayOps(OpRegistry& ops) {
  const auto add = [&](std::string_view signature) { return ops.Add(signature).OnGpu().Stateful(); };
  add("TensorArrayV3<dtype, element_shape: shape = unknown, dynamic_size: bool = false, clear_after_read: bool = true,"
      " identical_element_shapes: bool = false, tensor_array_name: string = ''>(size: int32)"
      " -> (handle: resource, flow: float)")
      .StaticShape(HandleAndFlow)
      .PreparedKernel(MakeArray);
  add("TensorArrayGradV3<source: string>(handle: resource, flow_in: float) -> (grad_handle: resource, flow_out: float)")
      .StaticShape(HandleAndFlow)
      .Kernel(GradientArray);
  add("TensorArrayGradWithShape<source: string>(handle: resource, flow_in: float, shape_to_prepend: int32)"
      " -> (grad_handle: resource, flow_out: float)")
      .StaticShape(HandleAndFlow)
      .Kernel(GradientArray);
  add("TensorArrayWriteV3<T>(handle: resource, index: int32, value: T, flow_in: float) -> (flow_out: float)")
      .StaticShape(ScalarOutputs)
      .Kernel(Writing<2, Write>);
  add("TensorArrayScatterV3<T>(handle: resource, indices: int32, value: T, flow_in: float) -> (flow_out: float)")
      .StaticShape(ScalarOutputs)
      .Kernel(Writing<2, Scatter>);
  add("TensorArraySplitV3<T>(handle: resource, value: T, lengths: int64, flow_in: float) -> (flow_out: float)")
      .StaticShape(ScalarOutputs)
      .Kernel(Writing<1, Split>);
  add("TensorArrayReadV3<dtype>(handle: resource, index: int32, flow_in: float) -> (value: dtype)")
      .StaticShape(UnknownOutputs)
      .Kernel(Reading<Read>);
  add("TensorArrayGatherV3<dtype, element_shape: shape = unknown>(handle: resource, indices: int32, flow_in: float)"
      " -> (value: dtype)")
      .StaticShape(GatheredShape)
      .Kernel(Reading<Gather>);
  add("TensorArrayConcatV3<dtype, element_shape_except0: shape = unknown>(handle: resource, flow_in: float)"
      " -> (value: dtype, lengths: int64)")
      .StaticShape(ConcatenatedShapes)
      .Kernel(Reading<Concat>);
  add("TensorArraySizeV3(handle: resource, flow_in: float) -> (size: int32)").StaticShape(ScalarOutputs).Kernel(Size);
  add("TensorArrayCloseV3(handle: resource) -> ()").StaticShape(ScalarOutputs).Kernel(Close);
}

}  // namespace graphmill::kernels
