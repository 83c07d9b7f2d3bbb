#pragma once

#include "common/parallel.h"
#include "common/tensor.h"
#include "kernels/math/expression.h"
#include "kernels/math/loops.h"

namespace graphmill::kernels {

// An inner loop, with what it takes to run it over whole tensors and on several threads.
template <class Loop>
struct Elementwise {
  // `formula_nanos` is the formula's kNanos.
  Elementwise(Loop loop, DType input, DType output, double formula_nanos = 0)
      : loop(loop),
        input_bytes(SizeOf(input)),
        output_bytes(SizeOf(output)),
        nanos_each(static_cast<double>(input_bytes + output_bytes) * kNanosPerByte + formula_nanos) {}

  Loop loop;
  int64_t input_bytes;
  int64_t output_bytes;
  double nanos_each;
};

// y = f(x)
inline void Apply(const Elementwise<UnaryLoop>& f, const std::byte* x, std::byte* y, int64_t count) {
  ParallelFor(count, f.nanos_each, [&f, x, y](int64_t begin, int64_t end) {
    f.loop(x + begin * f.input_bytes, y + begin * f.output_bytes, end - begin);
  });
}

// z = f(x, y), where z has the shape that x and y broadcast to, and may be one of them. Returns false if the formula
// refuses an element of y.
bool Apply(const Elementwise<BinaryLoop>& f, const Tensor& x, const Tensor& y, Tensor& z);

// The rest work wherever their tensors lie.

// The tensor itself if it has that dtype, and otherwise a converted copy. Only plain dtypes convert.
Tensor CastTo(DType dtype, Tensor x);

// The same, but a narrower floating-point type drops the bits that it has no room for instead of rounding.
Tensor TruncateTo(DType dtype, Tensor x);

// z = F(x, y), for a formula that keeps the dtype and accepts y. Otherwise as Apply().
template <class F>
void Combine(const Tensor& x, const Tensor& y, Tensor& z) {
  if (x.device() != nullptr || y.device() != nullptr || z.device() != nullptr) return Map<F>(x, y).ComputeInto(z);
  Apply({Loops().binary.of<F>()[z.dtype()], z.dtype(), z.dtype(), F::kNanos}, x, y, z);
}

// x = F(x, y) in place, where y is cast and broadcast to fit.
template <class F>
void CombineInto(Tensor& x, const Tensor& y) {
  Combine<F>(x, CastTo(x.dtype(), y), x);
}

// x = F(x) in place.
template <class F>
void MapInPlace(Tensor& x) {
  Map<F>(x).ComputeInto(x);
}

// The dtype in which sums of `dtype` are kept: float for half and bfloat16, and otherwise itself.
constexpr DType AccumulatorOf(DType dtype) {
  return dtype == DType::kHalf || dtype == DType::kBFloat16 ? DType::kFloat : dtype;
}

}  // namespace graphmill::kernels
