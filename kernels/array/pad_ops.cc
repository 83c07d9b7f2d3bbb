// The ops that put margins around a tensor.

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// A tensor within margins, which are the op's second input.
struct Frame {
  Shape inner;
  Shape outer;
  Ints paddings;

  int64_t before(int axis) const { return paddings[2 * axis]; }
  int64_t after(int axis) const { return paddings[2 * axis + 1]; }
};

enum class Given { kInner, kOuter };

// 1 if a mirror leaves out the element at the edge, and 0 if it repeats it.
int64_t SkippedEdge(const ShapeContext& c) { return c.attr<std::string>("mode") == "REFLECT" ? 1 : 0; }

// The first input is the `given` side of the frame. It must have a rank, and the second a value.
StatusOr<Frame> ReadFrame(const ShapeContext& c, Given given) {
  if (c.num_inputs() > 2) GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "constant_values").status());
  if (const Shape wanted{c.shape(0).rank(), 2}; c.shape(1) != wanted) {
    return InvalidArgument("paddings must be a matrix of shape ", wanted, ", but has shape ", c.shape(1));
  }
  Frame frame{c.shape(0), c.shape(0), ToInts(*c.value(1))};
  Shape& other = given == Given::kInner ? frame.outer : frame.inner;
  for (int axis = 0; axis < other.rank(); ++axis) {
    for (const int64_t padding : {frame.before(axis), frame.after(axis)}) {
      if (padding < 0) return InvalidArgument("Paddings must be non-negative, but axis ", axis, " has ", padding);
      if (other[axis] == Shape::kUnknown) continue;
      if (__builtin_add_overflow(other[axis], given == Given::kInner ? padding : -padding, &other[axis])) {
        return InvalidArgument("Padding axis ", axis, " of ", c.shape(0), " by ", padding, " would overflow");
      }
      if (other[axis] < 0) return InvalidArgument("Axis ", axis, " of ", c.shape(0), " is smaller than its paddings");
    }
  }
  GM_RETURN_IF_ERROR(other.Check());
  if (c.op().attrs.Find("mode") == nullptr) return frame;
  for (int axis = 0; axis < other.rank(); ++axis) {
    const int64_t size = frame.inner[axis];
    if (size != Shape::kUnknown && std::max(frame.before(axis), frame.after(axis)) > size - SkippedEdge(c)) {
      return InvalidArgument("paddings must be ", SkippedEdge(c) == 1 ? "less than" : "no greater than",
                             " the dimension size, but axis ", axis, " of size ", size, " has ", frame.before(axis),
                             " and ", frame.after(axis));
    }
  }
  return frame;
}

// Visits one axis after another. `visit` gets a layout of the outer tensor that is narrowed to the inner one along
// earlier axes only, the axis, and where along it a margin begins and ends. So margins cover each element once.
// Returns the layout of the inner tensor.
Layout ForEachMargin(const Frame& frame, absl::FunctionRef<void(const Layout&, int, int64_t, int64_t)> visit) {
  Layout rest(frame.outer);
  for (int axis = 0; axis < rest.rank(); ++axis) {
    if (frame.before(axis) > 0) visit(rest, axis, 0, frame.before(axis));
    if (frame.after(axis) > 0) visit(rest, axis, frame.outer[axis] - frame.after(axis), frame.outer[axis]);
    rest.Narrow(axis, frame.before(axis), frame.inner[axis]);
  }
  return rest;
}

// A margin, and what it is the mirror image of.
struct Reflection {
  Layout margin;
  Layout original;
};

// Gives the layout of the inner tensor too. An original may lie in the margins of later reflections.
std::pair<Layout, std::vector<Reflection>> Reflections(const Frame& frame, int64_t skipped) {
  std::vector<Reflection> all;
  Layout inner = ForEachMargin(frame, [&](const Layout& rest, int axis, int64_t begin, int64_t end) {
    Reflection& reflection = all.emplace_back(Reflection{rest, rest});
    reflection.margin.Narrow(axis, begin, end - begin);
    reflection.original.Narrow(axis, begin == 0 ? 2 * end - 1 + skipped : begin - 1 - skipped, end - begin, -1);
  });
  return {std::move(inner), std::move(all)};
}

Status Pad(KernelContext& c, const Tensor& value) {
  GM_ASSIGN_OR_RETURN(const Frame frame, ReadFrame(c, Given::kInner));
  if (frame.outer == frame.inner) return SetOutput(c, 0, c.TakeInput(0));
  Tensor& output = c.AllocateOutput(0, frame.outer);
  const Layout inner = ForEachMargin(frame, [&](Layout margin, int axis, int64_t begin, int64_t end) {
    margin.Narrow(axis, begin, end - begin);
    Fill(value, output, margin);
  });
  CopyStrided(c.input(0), Layout(frame.inner), output, inner);
  return OkStatus();
}

KernelFunction MakePad(const KernelSetup& setup) {
  return [zero = Tensor::Zeros(setup.attr<DType>("T"), {})](KernelContext& c) {
    return Pad(c, c.num_inputs() > 2 ? c.input(2) : zero);
  };
}

Status MirrorPad(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Frame frame, ReadFrame(c, Given::kInner));
  Tensor& output = c.AllocateOutput(0, frame.outer);
  const auto [inner, reflections] = Reflections(frame, SkippedEdge(c));
  CopyStrided(c.input(0), Layout(frame.inner), output, inner);
  std::for_each(reflections.rbegin(), reflections.rend(),
                [&](const Reflection& each) { CopyStrided(output, each.original, output, each.margin); });
  return OkStatus();
}

// Folds each margin back onto its original.
Status MirrorPadGrad(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Frame frame, ReadFrame(c, Given::kOuter));
  const DType dtype = c.input(0).dtype();
  Tensor sums = CastTo(AccumulatorOf(dtype), c.TakeInput(0)).Writable();
  const auto [inner, reflections] = Reflections(frame, SkippedEdge(c));
  for (const Reflection& each : reflections) {
    Tensor sum = Extract(sums, each.original).Writable();
    AddInto(sum, Extract(sums, each.margin));
    CopyStrided(sum, Layout(sum.shape()), sums, each.original);
  }
  return SetOutput(c, 0, CastTo(dtype, Extract(sums, inner)));
}

OpBuilder AddPadding(OpRegistry& ops, std::string_view signature, Given given) {
  return ops.Add(signature).OnGpu().StaticShape([given](const ShapeContext& c) -> StatusOr<Shape> {
    if (!ArgumentsKnown(c, 1)) return SameRankAsFirstInput(c);
    GM_ASSIGN_OR_RETURN(const Frame frame, ReadFrame(c, given));
    return given == Given::kInner ? frame.outer : frame.inner;
  });
}

}  // namespace

void AddPadOps(OpRegistry& ops) {
  for (const char* signature : {
           "Pad<T, Tpaddings: int32|int64 = int32>(input: T, paddings: Tpaddings) -> (output: T)",
           "PadV2<T, Tpaddings: int32|int64 = int32>(input: T, paddings: Tpaddings, constant_values: T) -> (output: T)",
       }) {
    AddPadding(ops, signature, Given::kInner).PreparedKernel(MakePad);
  }
  constexpr char kMirror[] =
      "Tpaddings: int32|int64 = int32, mode: 'REFLECT'|'SYMMETRIC'>(input: T, paddings: Tpaddings) -> (output: T)";
  AddPadding(ops, Cat("MirrorPad<T: plain|string, ", kMirror), Given::kInner).Kernel(MirrorPad);
  AddPadding(ops, Cat("MirrorPadGrad<T: numeric, ", kMirror), Given::kOuter).Kernel(MirrorPadGrad);
}

}  // namespace graphmill::kernels
