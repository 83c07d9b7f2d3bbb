#include "kernels/math/elementwise.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "kernels/math/broadcast.h"

namespace graphmill::kernels {
namespace {

bool IsMadeOfDoubles(DType dtype) { return dtype == DType::kDouble || dtype == DType::kComplex128; }

// How many low bits of the mantissa to clear so that a cast has nothing to round.
int BitsToClear(DType from, DType to) {
  const bool from_double = IsMadeOfDoubles(from);
  const bool from_float = from == DType::kFloat || from == DType::kComplex64;
  if (to == DType::kFloat || to == DType::kComplex64) return from_double ? 52 - 23 : 0;
  if (to == DType::kHalf) return from_double ? 52 - 10 : from_float ? 23 - 10 : 0;
  // TensorFlow rounds to bfloat16 from every other type, whatever Truncate says.
  return to == DType::kBFloat16 && from == DType::kFloat ? 23 - 7 : 0;
}

// `tensor` holds numbers of type T, or complex numbers made of them.
template <class T, class Bits>
void ClearLowBits(Tensor& tensor, int bits) {
  const Bits mask = ~Bits{0} << bits;
  for (T& x : std::span(reinterpret_cast<T*>(tensor.raw()), tensor.bytes() / sizeof(T))) {
    x = std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) & mask);
  }
}

}  // namespace

bool Apply(const Elementwise<BinaryLoop>& f, const Tensor& x, const Tensor& y, Tensor& z) {
  if (z.size() == 0) return true;
  std::atomic<bool> accepted = true;
  const auto run = [&](int64_t x_first, int64_t x_step, int64_t y_first, int64_t y_step, int64_t first, int64_t count) {
    if (!f.loop(x.raw() + x_first * f.input_bytes, x_step, y.raw() + y_first * f.input_bytes, y_step,
                z.raw() + first * f.output_bytes, count)) {
      accepted = false;
    }
  };
  const int64_t x_step = x.size() == z.size() ? 1 : 0;
  const int64_t y_step = y.size() == z.size() ? 1 : 0;
  if ((x_step == 1 || x.size() == 1) && (y_step == 1 || y.size() == 1)) {
    ParallelFor(z.size(), f.nanos_each, [&](int64_t begin, int64_t end) {
      run(begin * x_step, x_step, begin * y_step, y_step, begin, end - begin);
    });
    return accepted;
  }
  const BroadcastWalk walk(z.shape(), {&x.shape(), &y.shape()});
  ParallelFor(z.size(), f.nanos_each, [&](int64_t begin, int64_t end) {
    walk.ForEachRun(begin, end, [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
      run(from[0], walk.step(0), from[1], walk.step(1), first, count);
    });
  });
  return accepted;
}

Tensor CastTo(DType dtype, Tensor x) {
  if (x.dtype() == dtype) return x;
  Tensor y(dtype, x.shape());
  Apply({Loops().cast[x.dtype()][dtype], x.dtype(), dtype}, x.raw(), y.raw(), y.size());
  return y;
}

Tensor TruncateTo(DType dtype, Tensor x) {
  const DType from = x.dtype();
  if (const int bits = BitsToClear(from, dtype); bits > 0) {
    x = std::move(x).Writable();
    (IsMadeOfDoubles(from) ? ClearLowBits<double, uint64_t> : ClearLowBits<float, uint32_t>)(x, bits);
  }
  return CastTo(dtype, std::move(x));
}

}  // namespace graphmill::kernels
