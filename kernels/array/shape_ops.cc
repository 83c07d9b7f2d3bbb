#include <bitset>

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/strided_copy.h"
#include "kernels/array/zeros.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

Shapes OneSizeForEachAxis(const ShapeContext& c) {
  Shapes shapes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    shapes.push_back({c.shape(i).has_rank() ? c.shape(i).rank() : Shape::kUnknown});
  }
  return shapes;
}

Status GiveShapes(KernelContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    GM_RETURN_IF_ERROR(SetInts(c, i, {c.input(i).rank()}, c.input(i).shape().dims()));
  }
  return OkStatus();
}

StatusOr<Shape> ReshapedShape(const ShapeContext& c) {
  if (c.value(1) == nullptr) return ShapeOfLength(c.shape(1));
  return ResolveReshape(c.shape(0), *c.value(1));
}

StatusOr<Shape> ExpandedShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return input;
  if (input.rank() == Shape::kMaxRank) return input.Inserting(0, 1).Check();
  if (c.value(1) == nullptr) return Shape::UnknownDims(input.rank() + 1);
  GM_ASSIGN_OR_RETURN(const int64_t dim, OnlyInt(*c.value(1), "dim"));
  GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(dim, input.rank() + 1));
  return input.Inserting(axis, 1);
}

StatusOr<Shape> SqueezedShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  const auto& dims = c.attr<std::vector<int64_t>>("squeeze_dims");
  if (!input.has_rank() || (dims.empty() && !input.fully_known())) return Shape::UnknownRank();
  std::bitset<Shape::kMaxRank> named;
  for (const int64_t dim : dims) {
    GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(dim, input.rank()));
    if (input[axis] != 1 && input[axis] != Shape::kUnknown) {
      return InvalidArgument("Can not squeeze dim[", axis, "], expected a dimension of 1, got ", input[axis]);
    }
    named[axis] = true;
  }
  Ints kept;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (dims.empty() ? input[axis] != 1 : !named[axis]) kept.push_back(input[axis]);
  }
  return Shape(std::move(kept));
}

// An op that gives its first input another shape.
void AddReshaping(OpRegistry& ops, std::string_view signature, StatusOr<Shape> (*new_shape)(const ShapeContext&)) {
  ops.Add(signature).OnGpu().StaticShape(new_shape).Kernel([new_shape](KernelContext& c) {
    const StatusOr<Shape> shape = new_shape(c);
    if (!shape.ok()) return shape.status();
    c.set_output(0, c.CanOverwrite(0) ? c.TakeInput(0).Reshaped(*shape) : c.input(0).Reshaped(*shape));
    return OkStatus();
  });
}

Shapes VectorOutputs(const ShapeContext& c) { return Shapes(c.num_outputs(), Shape::UnknownDims(1)); }

Status BroadcastArgs(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape a, ShapeArgument(c, 0, "s0"));
  GM_ASSIGN_OR_RETURN(const Shape b, ShapeArgument(c, 1, "s1"));
  GM_ASSIGN_OR_RETURN(const Shape shape, Broadcast(a, b));
  return SetInts(c, 0, {shape.rank()}, shape.dims());
}

// For each operand of a broadcast, the axes of the result that its gradient is summed over.
Status BroadcastGradientArgs(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape a, ShapeArgument(c, 0, "s0"));
  GM_ASSIGN_OR_RETURN(const Shape b, ShapeArgument(c, 1, "s1"));
  if (a != b) GM_RETURN_IF_ERROR(Broadcast(a, b).status());
  const int rank = a == b ? 0 : std::max(a.rank(), b.rank());
  for (int operand = 0; operand < 2; ++operand) {
    const Shape& shape = operand == 0 ? a : b;
    const int added = rank - shape.rank();
    Ints axes;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
    }
    GM_RETURN_IF_ERROR(SetInts(c, operand, {std::ssize(axes)}, axes));
  }
  return OkStatus();
}

Status InvertPermutation(KernelContext& c) {
  const Ints order = c.ints(0);
  const int64_t count = std::ssize(order);
  Ints inverse(count, -1);
  for (int64_t i = 0; i < count; ++i) {
    if (order[i] < 0 || order[i] >= count) return InvalidArgument(order[i], " is not between 0 and ", count);
    if (std::exchange(inverse[order[i]], i) >= 0) return InvalidArgument(order[i], " is duplicated in the input.");
  }
  return SetInts(c, 0, {count}, inverse);
}

// Older graphs give one size as a scalar, and the value as a vector of one.
StatusOr<Shape> FilledShape(const ShapeContext& c) {
  if (c.shape(1).fully_known() && c.shape(1).num_elements() != 1) return WithRank(c.shape(1), 0, "value");
  if (c.shape(0).rank() > 1) return WithRank(c.shape(0), 1, "dims");
  if (c.value(0) == nullptr) return ShapeOfLength(c.shape(0));
  return ToShape(*c.value(0));
}

Status FillOutput(KernelContext& c, const Shape& shape, const Tensor& value) {
  Fill(value, c.AllocateOutput(0, shape), Layout(shape));
  return OkStatus();
}

KernelFunction MakeOnesLike(const KernelSetup& setup) {
  Tensor one;
  PlainTypes::Visit(setup.attr<DType>("T"), [&]<class T>() { one = Tensor::Scalar(static_cast<T>(1)); });
  return [one](KernelContext& c) { return FillOutput(c, c.shape(0), one); };
}

}  // namespace

void AddShapeOps(OpRegistry& ops) {
  for (const char* signature : {
           "Shape<T, out_type: int32|int64 = int32>(input: T) -> (output: out_type)",
           "ShapeN<N: int >= 1, T, out_type: int32|int64 = int32>(input: N*T) -> (output: N*out_type)",
       }) {
    ops.Add(signature).OnGpu().StaticShape(OneSizeForEachAxis).Kernel(GiveShapes);
  }
  ops.Add("Size<T, out_type: int32|int64 = int32>(input: T) -> (output: out_type)")
      .OnGpu()
      .StaticShape(ScalarOutputs)
      .Kernel([](KernelContext& c) { return SetInts(c, 0, {}, Ints{c.input(0).size()}); });
  ops.Add("Rank<T>(input: T) -> (output: int32)").OnGpu().StaticShape(ScalarOutputs).Kernel([](KernelContext& c) {
    return SetInts(c, 0, {}, Ints{c.input(0).rank()});
  });

  AddReshaping(ops, "Reshape<T, Tshape: int32|int64 = int32>(tensor: T, shape: Tshape) -> (output: T)", ReshapedShape);
  AddReshaping(ops, "ExpandDims<T, Tdim: int32|int64 = int32>(input: T, dim: Tdim) -> (output: T)", ExpandedShape);
  AddReshaping(ops, "Squeeze<T, squeeze_dims: list(int) = []>(input: T) -> (output: T)", SqueezedShape);

  ops.Add("BroadcastArgs<T: int32|int64 = int32>(s0: T, s1: T) -> (r0: T)")
      .OnGpu()
      .StaticShape(VectorOutputs)
      .Kernel(BroadcastArgs);
  ops.Add("BroadcastGradientArgs<T: int32|int64 = int32>(s0: T, s1: T) -> (r0: T, r1: T)")
      .OnGpu()
      .StaticShape(VectorOutputs)
      .Kernel(BroadcastGradientArgs);
  ops.Add("InvertPermutation<T: int32|int64 = int32>(x: T) -> (y: T)")
      .OnGpu()
      .Shape([](const ShapeContext& c) { return WithRank(c.shape(0), 1, "x"); })
      .Kernel(InvertPermutation);

  ops.Add("Fill<T, index_type: int32|int64 = int32>(dims: index_type, value: T) -> (output: T)")
      .OnGpu()
      .StaticShape(FilledShape)
      .Kernel([](KernelContext& c) {
        GM_ASSIGN_OR_RETURN(const Shape shape, FilledShape(c));
        return FillOutput(c, shape, c.input(1));
      });
  ops.Add("ZerosLike<T>(x: T) -> (y: T)").OnGpu().StaticShape(SameAsFirstInput).Kernel([](KernelContext& c) {
    c.set_output(0, ZerosLike(c.input(0)));
    return OkStatus();
  });
  ops.Add("OnesLike<T: plain>(x: T) -> (y: T)").OnGpu().StaticShape(SameAsFirstInput).PreparedKernel(MakeOnesLike);
}

}  // namespace graphmill::kernels
