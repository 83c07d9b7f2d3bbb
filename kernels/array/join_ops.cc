#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/join.h"
#include "kernels/array/strided_copy.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// A shape, and the axis along which it is joined from parts.
struct Seam {
  Shape shape;
  int axis = 0;
};

// Joins the first `count` inputs into the output that `seam` describes.
Status JoinInputs(KernelContext& c, int count, const StatusOr<Seam>& seam) {
  if (!seam.ok()) return seam.status();
  GM_RETURN_IF_ERROR(seam->shape.Check());
  if (count == 1) {
    c.set_output(0, c.TakeInput(0).Reshaped(seam->shape));
  } else {
    JoinColumns(
        count, [&](int64_t i) -> const Tensor& { return c.input(i); }, Extent(seam->shape, 0, seam->axis),
        c.AllocateOutput(0, seam->shape));
  }
  return OkStatus();
}

StatusOr<Shape> JoinedShape(StatusOr<Seam> seam) {
  if (!seam.ok()) return seam.status();
  return std::move(seam->shape);
}

StatusOr<Seam> Packed(const ShapeContext& c, int64_t given_axis) {
  Shape item = c.shape(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.shape(i) == item) continue;
    if (!item.CompatibleWith(c.shape(i))) {
      return InvalidArgument("Shapes of all inputs must match: values[0].shape = ", item, " != values[", i,
                             "].shape = ", c.shape(i));
    }
    item = *Merge(item, c.shape(i));
  }
  if (!item.has_rank()) return Seam{item};
  GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, item.rank() + 1));
  return Seam{item.Inserting(axis, c.num_inputs()), axis};
}

KernelFunction MakePack(const KernelSetup& setup) {
  return
      [axis = setup.attr<int64_t>("axis")](KernelContext& c) { return JoinInputs(c, c.num_inputs(), Packed(c, axis)); };
}

// Extends `seam` by part number `index`.
Status Extend(Seam& seam, const Shape& part, int index) {
  Shape& shape = seam.shape;
  int64_t& length = shape[seam.axis];
  if (part.has_rank() && part.rank() != shape.rank()) {
    return InvalidArgument("Ranks of all input tensors should match, but shape[", index, "] = ", part,
                           " does not have rank ", shape.rank());
  }
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (axis == seam.axis || part[axis] == shape[axis] || part[axis] == Shape::kUnknown) continue;
    if (shape[axis] != Shape::kUnknown) {
      return InvalidArgument("Dimension ", axis, " in both shapes must be equal, but shape[", index, "] = ", part,
                             " follows one of size ", shape[axis]);
    }
    shape[axis] = part[axis];
  }
  if (!part.has_rank() || part[seam.axis] == Shape::kUnknown) {
    length = Shape::kUnknown;
  } else if (length != Shape::kUnknown && __builtin_add_overflow(length, part[seam.axis], &length)) {
    return InvalidArgument("Concatenating shape[", index, "] = ", part, " would overflow");
  }
  return OkStatus();
}

// The concatenation of no parts, each of `rank`, along the axis that `given_axis` holds.
StatusOr<Seam> EmptySeam(int rank, const Tensor& given_axis) {
  if (rank == 0) return InvalidArgument("Can't concatenate scalars (use tf.stack instead)");
  GM_ASSIGN_OR_RETURN(const int64_t given, OnlyInt(given_axis, "axis"));
  GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
  Seam seam{Shape::UnknownDims(rank), axis};
  seam.shape[axis] = 0;
  return seam;
}

StatusOr<Seam> Concatenated(const ShapeContext& c) {
  const int count = c.num_inputs() - 1;
  int ranked = 0;
  while (ranked < count && !c.shape(ranked).has_rank()) ++ranked;
  if (ranked == count) return Seam{Shape::UnknownRank()};
  if (c.value(count) == nullptr) return Seam{Shape::UnknownDims(c.shape(ranked).rank())};
  StatusOr<Seam> seam = EmptySeam(c.shape(ranked).rank(), *c.value(count));
  for (int i = 0; i < count && seam.ok(); ++i) GM_RETURN_IF_ERROR(Extend(*seam, c.shape(i), i));
  return seam;
}

StatusOr<Shapes> ConcatOffsetShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(0), 0, "concat_dim").status());
  Shapes shapes;
  for (int i = 1; i < c.num_inputs(); ++i) {
    GM_ASSIGN_OR_RETURN(shapes.emplace_back(), WithRank(c.shape(i), 1, "shape"));
  }
  return shapes;
}

// Where each part starts in the concatenation of parts of the given shapes.
Status ConcatOffset(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape first, ToShape(c.input(1)));
  GM_ASSIGN_OR_RETURN(Seam seam, EmptySeam(first.rank(), c.input(0)));
  Ints offset(first.rank());
  for (int i = 0; i < c.num_outputs(); ++i) {
    offset[seam.axis] = seam.shape[seam.axis];
    GM_RETURN_IF_ERROR(SetInts(c, i, {first.rank()}, offset));
    GM_ASSIGN_OR_RETURN(const Shape part, ToShape(c.input(i + 1)));
    GM_RETURN_IF_ERROR(Extend(seam, part, i));
  }
  return OkStatus();
}

// How a tensor comes apart along `axis`: each part has `shape`, but for its length there if `lengths` gives one.
struct Parts {
  explicit Parts(Shape whole) : shape(std::move(whole)) {}

  const Shape& ShapeOf(int part) {
    if (!lengths.empty()) shape[axis] = lengths[part];
    return shape;
  }

  Shape shape;
  int axis = 0;
  Ints lengths;
};

// An op that takes input number `input` apart. `cut` checks the other inputs and edits parts that start out whole.
void AddSplitting(OpRegistry& ops, std::string_view signature, int input, Status (*cut)(const ShapeContext&, Parts&)) {
  ops.Add(signature)
      .OnGpu()
      .StaticShape([input, cut](const ShapeContext& c) -> StatusOr<Shapes> {
        Parts parts(c.shape(input));
        if (parts.shape.has_rank()) GM_RETURN_IF_ERROR(cut(c, parts));
        Shapes shapes;
        for (int i = 0; i < c.num_outputs(); ++i) shapes.push_back(parts.ShapeOf(i));
        return shapes;
      })
      .Kernel([input, cut](KernelContext& c) {
        const Tensor& whole = c.input(input);
        Parts parts(whole.shape());
        GM_RETURN_IF_ERROR(cut(c, parts));
        const int count = c.num_outputs();
        const int64_t rows = Extent(whole.shape(), 0, parts.axis);
        if (rows == 1 || count == 1) {
          for (int64_t i = 0, offset = 0; i < count; ++i) {
            offset += c.set_output(i, ExtractRun(whole, offset, parts.ShapeOf(i), count)).size();
          }
        } else {
          for (int i = 0; i < count; ++i) c.AllocateOutput(i, parts.ShapeOf(i));
          SplitColumns(whole, rows, count, [&](int64_t i) -> Tensor& { return c.output(i); });
        }
        return OkStatus();
      });
}

Status Unpack(const ShapeContext& c, Parts& parts) {
  GM_ASSIGN_OR_RETURN(parts.axis, ResolveAxis(c.attr<int64_t>("axis"), parts.shape.rank()));
  if (const int64_t whole = parts.shape[parts.axis]; whole != c.num_outputs() && whole != Shape::kUnknown) {
    return InvalidArgument("Input shape axis ", parts.axis, " must equal ", c.num_outputs(), ", got shape ",
                           parts.shape);
  }
  parts.shape = parts.shape.Removing(parts.axis);
  return OkStatus();
}

// Takes the axis from an input. While that is not known, neither is any size.
Status ReadAxis(const ShapeContext& c, int input, Parts& parts) {
  if (parts.shape.rank() == 0) return InvalidArgument("Can't split scalars");
  if (c.value(input) == nullptr) {
    parts.shape = Shape::UnknownDims(parts.shape.rank());
    return OkStatus();
  }
  GM_ASSIGN_OR_RETURN(const int64_t axis, OnlyInt(*c.value(input), "split_dim"));
  GM_ASSIGN_OR_RETURN(parts.axis, ResolveAxis(axis, parts.shape.rank()));
  return OkStatus();
}

Status SplitEvenly(const ShapeContext& c, Parts& parts) {
  if (c.shape(0).rank() > 0) return WithRank(c.shape(0), 0, "split_dim").status();
  GM_RETURN_IF_ERROR(ReadAxis(c, 0, parts));
  int64_t& length = parts.shape[parts.axis];
  if (length == Shape::kUnknown) return OkStatus();
  if (length % c.num_outputs() != 0) {
    return InvalidArgument("Number of ways to split should evenly divide the split dimension, but got split_dim ",
                           parts.axis, " (size = ", length, ") and num_split ", c.num_outputs());
  }
  length /= c.num_outputs();
  return OkStatus();
}

Status SplitBySizes(const ShapeContext& c, Parts& parts) {
  GM_RETURN_IF_ERROR(ReadAxis(c, 2, parts));
  const int64_t whole = std::exchange(parts.shape[parts.axis], Shape::kUnknown);
  if (c.value(1) == nullptr || c.value(2) == nullptr) return OkStatus();
  if (c.shape(1) != Shape{c.num_outputs()}) {
    return InvalidArgument("size_splits must be a vector of length ", c.num_outputs(), ", but has shape ", c.shape(1));
  }
  parts.lengths = ToInts(*c.value(1));
  int64_t* open = nullptr;
  int64_t total = 0;
  for (int64_t& length : parts.lengths) {
    if (length == -1) {
      if (std::exchange(open, &length) != nullptr) return InvalidArgument("There can only be one -1 in size_splits");
    } else if (length < 0 || __builtin_add_overflow(total, length, &total)) {
      return InvalidArgument("Split size ", length, " must be >= 0 and no larger than the input");
    }
  }
  if (whole == Shape::kUnknown) return OkStatus();
  if (open != nullptr ? total > whole : total != whole) {
    return InvalidArgument("size_splits add up to ", total, ", which does not match axis ", parts.axis, " of ",
                           c.shape(0));
  }
  if (open != nullptr) *open = whole - total;
  return OkStatus();
}

}  // namespace

void AddJoinOps(OpRegistry& ops) {
  ops.Add("Pack<N: int >= 1, T, axis: int = 0>(values: N*T) -> (output: T)")
      .OnGpu()
      .StaticShape([](const ShapeContext& c) { return JoinedShape(Packed(c, c.attr<int64_t>("axis"))); })
      .PreparedKernel(MakePack);
  ops.Add("ConcatV2<N: int >= 2, T, Tidx: int32|int64 = int32>(values: N*T, axis: Tidx) -> (output: T)")
      .OnGpu()
      .StaticShape([](const ShapeContext& c) { return JoinedShape(Concatenated(c)); })
      .Kernel([](KernelContext& c) { return JoinInputs(c, c.num_inputs() - 1, Concatenated(c)); });
  ops.Add(
         "ConcatOffset<N: int >= 2, shape_type: int32|int64 = int32>(concat_dim: int32, shape: N*shape_type) -> "
         "(offset: N*shape_type)")
      .OnGpu()
      .Shape(ConcatOffsetShapes)
      .Kernel(ConcatOffset);

  AddSplitting(ops, "Unpack<num: int >= 0, T, axis: int = 0>(value: T) -> (output: num*T)", 0, Unpack);
  AddSplitting(ops, "Split<num_split: int >= 1, T>(split_dim: int32, value: T) -> (output: num_split*T)", 1,
               SplitEvenly);
  AddSplitting(ops,
               "SplitV<num_split: int >= 1, T, Tlen: int8|int32|int64 = int64>(value: T, size_splits: Tlen, "
               "split_dim: int32) -> (output: num_split*T)",
               0, SplitBySizes);
}

}  // namespace graphmill::kernels
