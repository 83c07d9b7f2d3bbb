#include "kernels/math/elementwise.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "kernels/array/element.h"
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

// A call of the inner loop costs more than a run of fewer elements than this. An operand that gives one element to
// each run has to be written out anew for every tile, which pays only for the shortest.
constexpr int64_t kShortRun = 32;
constexpr int64_t kShortestRun = 12;
constexpr int64_t kTileBytes = 4096;

// The longer loop is the inner one.
template <class T>
void WriteOut(const std::byte* from, int64_t runs, int64_t length, int64_t step, int64_t stride, std::byte* to) {
  for (int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (int64_t run = 0; run < runs; ++run)
      CopyRun<T>(from + (run * stride + i * step) * sizeof(T), to + (run * length + i) * sizeof(T));
  }
}

// Shows the inner loop many short runs of one operand as a single long one, by writing out what repeats.
class JoinedRuns {
 public:
  // Elements of a run are `step` apart, and runs `stride` apart.
  JoinedRuns(const Tensor& operand, int64_t length, int64_t step, int64_t stride)
      : data_(operand.raw()),
        dtype_(operand.dtype()),
        bytes_(SizeOf(operand.dtype())),
        length_(length),
        step_(step),
        stride_(stride) {}

  const std::byte* From(int64_t offset, int64_t runs) {
    const std::byte* first = data_ + offset * bytes_;
    if (step_ == 1 && stride_ == length_) return first;
    if (first == tiled_from_ && runs <= tiled_runs_) return tile_;
    tiled_from_ = first;
    tiled_runs_ = runs;
    VisitElement(dtype_, bytes_, [&]<class T>() {
      if constexpr (std::is_trivially_copyable_v<T>) WriteOut<T>(first, runs, length_, step_, stride_, tile_);
    });
    return tile_;
  }

 private:
  const std::byte* data_;
  DType dtype_;
  int64_t bytes_, length_, step_, stride_;
  const std::byte* tiled_from_ = nullptr;
  int64_t tiled_runs_ = 0;
  alignas(64) std::byte tile_[kTileBytes];
};

bool ApplyToShortRuns(const Elementwise<BinaryLoop>& f, const BroadcastWalk& walk, const Tensor& x, const Tensor& y,
                      Tensor& z) {
  const int64_t length = walk.run_length();
  const int64_t tile_runs = kTileBytes / f.input_bytes / length;
  const BroadcastWalk outer = walk.OfRuns();
  std::atomic<bool> accepted = true;
  ParallelFor(z.size() / length, static_cast<double>(length) * f.nanos_each, [&](int64_t begin, int64_t end) {
    JoinedRuns left(x, length, walk.step(0), outer.step(0));
    JoinedRuns right(y, length, walk.step(1), outer.step(1));
    outer.ForEachRun(begin, end, [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
      for (int64_t done = 0; done < count; done += tile_runs) {
        const int64_t runs = std::min(tile_runs, count - done);
        if (!f.loop(left.From(from[0] + done * outer.step(0), runs), 1,
                    right.From(from[1] + done * outer.step(1), runs), 1,
                    z.raw() + (first + done) * length * f.output_bytes, runs * length)) {
          accepted = false;
        }
      }
    });
  });
  return accepted;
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
  const int64_t limit = walk.step(0) == walk.step(1) ? kShortRun : kShortestRun;
  if (walk.run_length() < limit && z.size() >= 16 * walk.run_length() && IsPlain(x.dtype()))
    return ApplyToShortRuns(f, walk, x, y, z);
  ParallelFor(z.size(), f.nanos_each, [&](int64_t begin, int64_t end) {
    walk.ForEachRun(begin, end, [&](int64_t first, const BroadcastWalk::Offsets& from, int64_t count) {
      run(from[0], walk.step(0), from[1], walk.step(1), first, count);
    });
  });
  return accepted;
}

Tensor CastTo(DType dtype, Tensor x) {
  if (x.dtype() == dtype) return x;
  if (x.device() != nullptr) {
    Expression operand(std::move(x));
    return Expression({Recipe::kCast}, dtype, {&operand, 1}).Compute();
  }
  Tensor y(dtype, x.shape());
  Apply({Loops().cast[x.dtype()][dtype], x.dtype(), dtype}, x.raw(), y.raw(), y.size());
  return y;
}

Tensor TruncateTo(DType dtype, Tensor x) {
  const DType from = x.dtype();
  if (const int bits = BitsToClear(from, dtype); bits > 0) {
    x = std::move(x).On(nullptr).Writable();
    (IsMadeOfDoubles(from) ? ClearLowBits<double, uint64_t> : ClearLowBits<float, uint32_t>)(x, bits);
  }
  return CastTo(dtype, std::move(x));
}

}  // namespace graphmill::kernels
