#include <bitset>

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/strided_copy.h"
#include "kernels/array/strided_slice.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// The values of a vector that has one for each axis of the first input.
StatusOr<Ints> IntForEachAxis(const ShapeContext& c, int input, std::string_view what) {
  const int rank = c.shape(0).rank();
  if (c.shape(input).rank() != 1 || c.shape(input)[0] != rank) {
    return InvalidArgument("Expected ", what, " to be a vector of length ", rank, ", but it has shape ",
                           c.shape(input));
  }
  return ToInts(*c.value(input));
}

// An op whose result is its first input in another layout. `edit` checks the other inputs and changes the layout, which
// may have unknown sizes. `vague_shape` serves while those inputs are not known.
OpBuilder AddView(OpRegistry& ops, std::string_view signature, Status (*edit)(const ShapeContext&, Layout&),
                  Shape (*vague_shape)(const ShapeContext&)) {
  return ops.Add(signature)
      .OnGpu()
      .StaticShape([=](const ShapeContext& c) -> StatusOr<Shape> {
        if (!ArgumentsKnown(c, c.num_inputs() - 1)) return vague_shape(c);
        Layout layout(c.shape(0));
        GM_RETURN_IF_ERROR(edit(c, layout));
        return layout.shape;
      })
      .Kernel([edit](KernelContext& c) {
        Layout layout(c.input(0).shape());
        GM_RETURN_IF_ERROR(edit(c, layout));
        c.set_output(0, Extract(c.input(0), layout));
        return OkStatus();
      });
}

Status Slice(const ShapeContext& c, Layout& layout) {
  GM_ASSIGN_OR_RETURN(const Ints begin, IntForEachAxis(c, 1, "begin"));
  GM_ASSIGN_OR_RETURN(const Ints size, IntForEachAxis(c, 2, "size"));
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const bool known = layout.shape[axis] != Shape::kUnknown;
    const int64_t whole = known ? layout.shape[axis] : std::numeric_limits<int64_t>::max();
    if (begin[axis] < 0 || begin[axis] > whole) {
      return InvalidArgument("Expected begin[", axis, "] in [0, ", whole, "], but got ", begin[axis]);
    }
    const int64_t rest = whole - begin[axis];
    if (size[axis] < -1 || size[axis] > rest) {
      return InvalidArgument("Expected size[", axis, "] in [0, ", rest, "], but got ", size[axis]);
    }
    layout.Narrow(axis, begin[axis], size[axis] == -1 && known ? rest : size[axis]);
  }
  return OkStatus();
}

Status Transpose(const ShapeContext& c, Layout& layout) {
  GM_ASSIGN_OR_RETURN(Ints order, IntForEachAxis(c, 1, "perm"));
  std::bitset<Shape::kMaxRank> seen;
  for (int64_t& axis : order) {
    GM_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, layout.rank()));
    seen[axis] = true;
  }
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (!seen[axis]) return InvalidArgument(axis, " is missing from {", Join(order, ","), "}.");
  }
  layout.Permute(order);
  return OkStatus();
}

Status Reverse(const ShapeContext& c, Layout& layout) {
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "axis"));
  if (layout.rank() == 0 || Extent(layout.shape, 0, layout.rank()) == 0) return OkStatus();
  std::bitset<Shape::kMaxRank> seen;
  for (const int64_t given : ToInts(*c.value(1))) {
    GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, layout.rank()));
    if (seen[axis]) return InvalidArgument("axis ", axis, " specified more than once.");
    seen[axis] = true;
    layout.Reverse(axis);
  }
  return OkStatus();
}

Status BroadcastTo(const ShapeContext& c, Layout& layout) {
  GM_ASSIGN_OR_RETURN(const Shape shape, ShapeArgument(c, 1, "shape"));
  return layout.BroadcastTo(shape);
}

StatusOr<Shape> StridedSliceShape(const ShapeContext& c) {
  const SliceMasks masks(c.op().attrs);
  if (ArgumentsKnown(c, 3)) {
    GM_ASSIGN_OR_RETURN(Layout layout, ResolveStridedSlice(c.shape(0), masks, *c.value(1), *c.value(2), *c.value(3)));
    return std::move(layout.shape);
  }
  // The rank follows from the masks and the number of entries, so any valid entries will do.
  const Shape entries = ShapeOfLength(c.shape(1));
  if (!c.shape(0).has_rank() || !entries.has_rank()) return Shape::UnknownRank();
  GM_ASSIGN_OR_RETURN(const Tensor ones, FromInts(DType::kInt64, {entries.rank()}, Ints(entries.rank(), 1)));
  GM_ASSIGN_OR_RETURN(Layout layout, ResolveStridedSlice(SameRankAsFirstInput(c), masks, ones, ones, ones));
  return std::move(layout.shape);
}

KernelFunction MakeStridedSlice(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.op.attrs)](KernelContext& c) {
    const StatusOr<Layout> slice = ResolveStridedSlice(c.shape(0), masks, c.input(1), c.input(2), c.input(3));
    if (slice.ok()) c.set_output(0, Extract(c.input(0), *slice));
    return slice.status();
  };
}

KernelFunction MakeStridedSliceGrad(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.op.attrs)](KernelContext& c) {
    const Shape& shape = c.output_shape(0);
    const Tensor& dy = c.input(4);
    GM_ASSIGN_OR_RETURN(const Layout slice, ResolveStridedSlice(shape, masks, c.input(1), c.input(2), c.input(3)));
    if (dy.shape() != slice.shape) return InvalidArgument("shape of dy was ", dy.shape(), " instead of ", slice.shape);
    return CopyBroadcast(dy, c.set_output(0, Tensor::Zeros(dy.dtype(), shape, c.device())), slice);
  };
}

StatusOr<Shape> TiledShape(const ShapeContext& c) {
  if (!ArgumentsKnown(c, 1)) return SameRankAsFirstInput(c);
  GM_ASSIGN_OR_RETURN(const Ints multiples, IntForEachAxis(c, 1, "multiples"));
  Shape shape = c.shape(0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (multiples[axis] < 0) return InvalidArgument("Expected multiples[", axis, "] >= 0, but got ", multiples[axis]);
    if (shape[axis] != Shape::kUnknown && __builtin_mul_overflow(shape[axis], multiples[axis], &shape[axis])) {
      return InvalidArgument("Repeating axis ", axis, " of ", c.shape(0), " ", multiples[axis],
                             " times would overflow");
    }
  }
  return shape;
}

Status Tile(KernelContext& c) {
  const Shape& shape = c.output_shape(0);
  if (shape.num_elements() == 0) {
    c.output(0);
    return OkStatus();
  }
  Layout layout(c.shape(0));
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != layout.shape[axis]) layout.Repeat(axis, shape[axis] / layout.shape[axis]);
  }
  c.set_output(0, Extract(c.input(0), layout).Reshaped(shape));
  return OkStatus();
}

Status ConjugateTranspose(KernelContext& c) {
  Layout layout(c.shape(0));
  GM_RETURN_IF_ERROR(Transpose(c, layout));
  Tensor& y = c.set_output(0, Extract(c.input(0), layout));
  if (ComplexTypes::kSet.contains(y.dtype())) y = Map<formula::Conj>(std::move(y)).Compute();
  return OkStatus();
}

}  // namespace

void AddLayoutOps(OpRegistry& ops) {
  AddView(ops, "Slice<T, Index: int32|int64>(input: T, begin: Index, size: Index) -> (output: T)", Slice,
          SameRankAsFirstInput);
  AddView(ops, "Transpose<T, Tperm: int32|int64 = int32>(x: T, perm: Tperm) -> (y: T)", Transpose,
          SameRankAsFirstInput);
  AddView(ops, "ConjugateTranspose<T, Tperm: int32|int64 = int32>(x: T, perm: Tperm) -> (y: T)", Transpose,
          SameRankAsFirstInput)
      .Kernel(ConjugateTranspose);
  AddView(ops, "ReverseV2<Tidx: int32|int64 = int32, T: plain|string>(tensor: T, axis: Tidx) -> (output: T)", Reverse,
          SameAsFirstInput);
  AddView(ops, "BroadcastTo<T, Tidx: int32|int64 = int32>(input: T, shape: Tidx) -> (output: T)", BroadcastTo,
          [](const ShapeContext& c) { return ShapeArgument(c, 1, "shape").value_or(Shape::UnknownRank()); });

  ops.Add(Cat("StridedSlice<T, Index: int16|int32|int64, ", SliceMasks::kAttrs,
              ">(input: T, begin: Index, end: Index, strides: Index) -> (output: T)"))
      .OnGpu()
      .StaticShape(StridedSliceShape)
      .PreparedKernel(MakeStridedSlice);
  ops.Add(Cat("StridedSliceGrad<T, Index: int32|int64, ", SliceMasks::kAttrs,
              ">(shape: Index, begin: Index, end: Index, strides: Index, dy: T) -> (output: T)"))
      .OnGpu()
      .Shape([](const ShapeContext& c) { return ShapeArgument(c, 0, "shape"); })
      .PreparedKernel(MakeStridedSliceGrad);

  ops.Add("Tile<T, Tmultiples: int32|int64 = int32>(input: T, multiples: Tmultiples) -> (output: T)")
      .OnGpu()
      .Shape(TiledShape)
      .Kernel(Tile);
}

}  // namespace graphmill::kernels
