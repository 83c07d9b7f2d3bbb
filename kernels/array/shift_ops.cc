// The ops that keep a tensor's shape and move runs of its elements along an axis.

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

StatusOr<Shape> RolledShape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 1, "input"));
  if (c.shape(1).rank() > 1 || c.shape(2).rank() > 1 || !c.shape(1).CompatibleWith(c.shape(2))) {
    return InvalidArgument("shift and axis must be scalars or vectors of the same size, not ", c.shape(1), " and ",
                           c.shape(2));
  }
  return c.shape(0);
}

// Each shifted axis from `axis` on cuts the copy in two. The depth of the recursion is at most the rank.
void CopyRolled(const Tensor& from, const Layout& source, Tensor& to, const Layout& target, const Ints& shifts,
                int axis) {
  while (axis < source.rank() && shifts[axis] == 0) ++axis;
  if (axis == source.rank()) return CopyStrided(from, source, to, target);
  const auto copy = [&](int64_t source_begin, int64_t target_begin, int64_t size) {
    Layout read = source;
    Layout written = target;
    read.Narrow(axis, source_begin, size);
    written.Narrow(axis, target_begin, size);
    CopyRolled(from, read, to, written, shifts, axis + 1);
  };
  const int64_t kept = source.shape[axis] - shifts[axis];
  copy(0, shifts[axis], kept);
  copy(kept, 0, shifts[axis]);
}

Status Roll(KernelContext& c) {
  const Layout whole(c.shape(0));
  const Ints amounts = c.ints(1);
  const Ints axes = c.ints(2);
  const bool is_empty = c.input(0).size() == 0;
  Ints shifts(whole.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i], whole.rank()));
    const int64_t size = is_empty ? 1 : whole.shape[axis];
    shifts[axis] = (shifts[axis] + amounts[i] % size + size) % size;
  }
  CopyRolled(c.input(0), whole, c.output(0), whole, shifts, 0);
  return OkStatus();
}

StatusOr<Shape> ReversedSequenceShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape lengths, WithRank(c.shape(1), 1, "seq_lengths"));
  const int64_t batch_axis = c.attr<int64_t>("batch_dim");
  if (batch_axis == c.attr<int64_t>("seq_dim")) return InvalidArgument("batch_dim == seq_dim == ", batch_axis);
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return input;
  for (const char* name : {"batch_dim", "seq_dim"}) {
    if (c.attr<int64_t>(name) >= input.rank()) {
      return InvalidArgument(name, " must be < input rank, but is ", c.attr<int64_t>(name), " for shape ", input);
    }
  }
  if (!lengths.CompatibleWith({input[batch_axis]})) {
    return InvalidArgument("Length of seq_lengths != input.dims(", batch_axis, "): ", lengths[0], " vs. ",
                           input[batch_axis]);
  }
  return input;
}

Status ReverseSequence(KernelContext& c) {
  const Tensor& input = c.input(0);
  const int batch_axis = c.attr<int64_t>("batch_dim");
  const int axis = c.attr<int64_t>("seq_dim");
  const int64_t longest = input.dim(axis);
  const Ints lengths = c.ints(1);
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 0 || lengths[i] > longest) {
      return InvalidArgument("seq_lengths[", i, "] = ", lengths[i], " is not in [0, ", longest, "]");
    }
  }
  if (input.size() == 0) return SetOutput(c, 0, input);
  // Rows are what lies beyond both axes. Each comes from itself, or from its mirror image within a sequence.
  const int depth = std::max(axis, batch_axis) + 1;
  const Layout grid(input.shape().Slice(0, depth));
  const int64_t run = grid.shape[depth - 1];
  const int other = std::min(axis, batch_axis);
  const int64_t runs_each = grid.strides[other] / run;
  const int64_t stride = grid.strides[axis];
  Tensor rows(DType::kInt64, grid.shape);
  ParallelFor(rows.size() / run, static_cast<double>(run + 2), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t outer = line / runs_each % grid.shape[other];
      int64_t* sources = rows.data<int64_t>() + line * run;
      for (int64_t inner = 0; inner < run; ++inner) {
        const int64_t position = other == axis ? outer : inner;
        const int64_t length = lengths[other == axis ? inner : outer];
        sources[inner] = line * run + inner + (position < length) * (length - 1 - 2 * position) * stride;
      }
    }
  });
  return SetOutput(c, 0, TakeRows(input, rows.elements<int64_t>(), input.shape().From(depth)).Reshaped(input.shape()));
}

}  // namespace

void AddShiftOps(OpRegistry& ops) {
  ops.Add("Roll<T, Tshift: int32|int64, Taxis: int32|int64>(input: T, shift: Tshift, axis: Taxis) -> (output: T)")
      .OnGpu()
      .Shape(RolledShape)
      .Kernel(Roll);
  ops.Add(
         "ReverseSequence<seq_dim: int >= 0, batch_dim: int >= 0 = 0, T: plain|string, Tlen: int32|int64 = int64>("
         "input: T, seq_lengths: Tlen) -> (output: T)")
      .OnGpu()
      .Shape(ReversedSequenceShape)
      .Kernel(ReverseSequence);
}

}  // namespace graphmill::kernels
