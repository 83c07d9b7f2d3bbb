#include <cmath>

#include "common/parallel.h"
#include "kernels/math/families.h"
#include "kernels/math/formula.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Rounds to T, as each operation on a half-precision type does in TensorFlow.
template <class T>
formula::Computed<T> Rounded(formula::Computed<T> x) {
  return static_cast<formula::Computed<T>>(static_cast<T>(x));
}

template <class T>
formula::Computed<T> ValueOf(const ShapeContext& c, int input) {
  return static_cast<formula::Computed<T>>(c.value(input)->On(nullptr).item<T>());
}

template <class T>
StatusOr<int64_t> CountSteps(const ShapeContext& c) {
  const auto start = +ValueOf<T>(c, 0);
  const auto limit = +ValueOf<T>(c, 1);
  const auto delta = +ValueOf<T>(c, 2);
  if (delta == 0) return InvalidArgument("Requires delta != 0: ", delta);
  const bool rising = delta > 0;
  if (rising ? start > limit : start < limit) {
    return InvalidArgument("Requires start ", rising ? "<= limit when delta > 0: " : ">= limit when delta < 0: ", start,
                           "/", limit);
  }
  if constexpr (std::integral<T>) {
    const auto distance = [](uint64_t low, uint64_t high) { return high - low; };
    const uint64_t span = rising ? distance(start, limit) : distance(limit, start);
    const uint64_t step = rising ? distance(0, delta) : distance(delta, 0);
    const uint64_t count = span / step + (span % step != 0 ? 1 : 0);
    if (std::in_range<int64_t>(count)) return static_cast<int64_t>(count);
  } else {
    const double count = std::ceil(std::abs(Rounded<T>(Rounded<T>(limit - start) / delta)));
    if (count < 0x1p63) return static_cast<int64_t>(count);
  }
  return InvalidArgument("Requires ((limit - start) / delta) <= ", std::numeric_limits<int64_t>::max());
}

StatusOr<Shape> RangeShape(const ShapeContext& c) {
  static constexpr const char* kNames[] = {"start", "limit", "delta"};
  for (int i = 0; i < 3; ++i) {
    // Old graphs pass vectors of one element.
    if (c.shape(i).rank() != 0 && !c.shape(i).CompatibleWith({1})) return WithRank(c.shape(i), 0, kNames[i]).status();
  }
  StatusOr<int64_t> count = Shape::kUnknown;
  if (c.value(0) && c.value(1) && c.value(2)) {
    RealTypes::Visit(c.op().outputs[0].dtype, [&]<class T>() { count = CountSteps<T>(c); });
  }
  if (!count.ok()) return count.status();
  return Shape{*count};
}

template <class T>
void FillRange(KernelContext& c) {
  const auto start = ValueOf<T>(c, 0);
  const auto delta = ValueOf<T>(c, 2);
  T* y = c.set_output(0, Tensor(kDTypeOf<T>, c.output_shape(0))).template data<T>();
  ParallelFor(c.output(0).size(), 0.5, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if constexpr (std::integral<T>) {
        y[i] = static_cast<T>(static_cast<uint64_t>(start) + static_cast<uint64_t>(i) * static_cast<uint64_t>(delta));
      } else {
        y[i] = static_cast<T>(i == 0 ? start : start + Rounded<T>(Rounded<T>(i) * delta));
      }
    }
  });
}

}  // namespace

void AddRangeOp(OpRegistry& ops) {
  ops.Add("Range<Tidx: real = int32>(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx)")
      .Shape(RangeShape)
      .OnGpu()
      .Kernel([](KernelContext& c) {
        RealTypes::Visit(c.input(0).dtype(), [&]<class T>() { FillRange<T>(c); });
        return OkStatus();
      });
}

}  // namespace graphmill::kernels
