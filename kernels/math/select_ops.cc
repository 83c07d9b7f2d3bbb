#include <array>

#include "common/parallel.h"
#include "kernels/array/element.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/expression.h"
#include "kernels/math/families.h"
#include "kernels/math/loops.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// `condition_shape` is the condition's own, or another that broadcasts as wanted.
template <class T>
void ChooseAs(const KernelContext& c, const Shape& condition_shape, Tensor& output) {
  const BroadcastWalk walk(output.shape(), {&condition_shape, &c.shape(1), &c.shape(2)});
  ParallelFor(output.size(), 3 * sizeof(T) * kNanosPerByte, [&](int64_t begin, int64_t end) {
    walk.ForEachRun(begin, end, [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
      const bool* condition = c.input(0).data<bool>() + from[0];
      const std::array<const std::byte*, 2> sides = {c.input(2).raw() + from[2] * sizeof(T),
                                                     c.input(1).raw() + from[1] * sizeof(T)};
      const std::array<int64_t, 2> steps = {walk.step(2), walk.step(1)};
      std::byte* to = output.raw() + first * sizeof(T);
      const int first_side = *condition ? 1 : 0;
      if (walk.step(0) == 0 && steps[first_side] == 1) return CopyRun<T>(sides[first_side], to, count);
      if constexpr (std::integral<T>) {
        if (walk.step(0) == 1)
          return Loops().select[sizeof(T)](condition, sides[1], steps[1], sides[0], steps[0], to, count);
      }
      for (int64_t i = 0; i < count; ++i) {
        const int side = condition[i * walk.step(0)] ? 1 : 0;
        CopyRun<T>(sides[side] + i * steps[side] * sizeof(T), to + i * sizeof(T));
      }
    });
  });
}

Status Choose(KernelContext& c, const Shape& condition_shape) {
  const Shape& shape = c.output_shape(0);
  if (c.input(0).size() == 1 && c.input(0).device() == nullptr) {
    const int chosen = c.input(0).item<bool>() ? 1 : 2;
    if (c.shape(chosen) == shape) {
      c.set_output(0, c.TakeInput(chosen));
      return OkStatus();
    }
  }
  if (IntegerTypes::kSet.contains(c.input(1).dtype()) && c.device() != nullptr) {
    std::array on_host{c.input(0).On(nullptr), c.input(1), c.input(2)};
    return c.RunWith(on_host, nullptr, [&](KernelContext& other) { return Choose(other, condition_shape); });
  }
  if (c.device() != nullptr) {
    std::array<Expression, 3> operands = {c.input(0).Reshaped(condition_shape), c.TakeInput(1), c.TakeInput(2)};
    c.set_output(0, Expression({Recipe::kSelect}, operands[1].dtype(), operands).Compute(c.device()));
    return OkStatus();
  }
  Tensor& output = c.output(0);
  if (output.size() > 0)
    VisitElement(output.dtype(), SizeOf(output.dtype()), [&]<class T>() { ChooseAs<T>(c, condition_shape, output); });
  return OkStatus();
}

// The condition is a scalar, has the shape of the values, or is a vector that chooses whole rows.
StatusOr<Shape> SelectShape(const ShapeContext& c) {
  const Shape& condition = c.shape(0);
  StatusOr<Shape> values = Merge(c.shape(1), c.shape(2));
  if (!values.ok()) {
    return InvalidArgument("'then' and 'else' must have the same size, but have shapes ", c.shape(1), " vs. ",
                           c.shape(2));
  }
  if (condition.rank() == 0 || !values->has_rank()) return values;
  if (condition.rank() == 1) {
    if (values->rank() == 0) return InvalidArgument("'then' must be at least a vector, but saw shape: ", *values);
    if (condition.CompatibleWith(values->Slice(0, 1))) return values;
    return InvalidArgument("Number of batches of 'then' must match size of 'cond', but saw: ", (*values)[0], " vs. ",
                           condition[0]);
  }
  if (condition.CompatibleWith(*values)) return Merge(condition, *values);
  return InvalidArgument("'cond' and 'then' must have the same size and shape, but have ", condition, " vs. ", *values);
}

StatusOr<Shape> SelectV2Shape(const ShapeContext& c) {
  StatusOr<Shape> shape = Broadcast(c.shape(1), c.shape(2));
  if (shape.ok()) shape = Broadcast(c.shape(0), *shape);
  if (shape.ok()) return shape;
  return InvalidArgument("condition ", c.shape(0), ", then ", c.shape(1), ", and else ", c.shape(2),
                         " must be broadcastable");
}

}  // namespace

void AddSelectOps(OpRegistry& ops) {
  ops.Add("Select<T>(condition: bool, t: T, e: T) -> (output: T)")
      .Shape(SelectShape)
      .OnGpu()
      .Kernel([](KernelContext& c) {
        return Choose(c, c.shape(0).Appending(Shape(Ints(c.shape(1).rank() - c.shape(0).rank(), 1))));
      });
  ops.Add("SelectV2<T>(condition: bool, t: T, e: T) -> (output: T)")
      .Shape(SelectV2Shape)
      .OnGpu()
      .Kernel([](KernelContext& c) { return Choose(c, c.shape(0)); });
}

}  // namespace graphmill::kernels
