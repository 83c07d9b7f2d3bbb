#include "kernels/array/strided_copy.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <utility>

#include "common/parallel.h"
#include "kernels/array/element.h"
#include "kernels/gpu/primitives.h"

// Strides in this file are in bytes.

namespace graphmill::kernels {
namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kBeyondCacheBytes = int64_t{16} << 20;

// Writes a whole, aligned cache line without first fetching it, which halves the time of a large transpose. Other
// threads are sure to see it only after FinishStreaming().
#ifdef __SSE2__
void StreamLine(const std::byte* from, std::byte* to) {
#pragma GCC unroll 4
  for (int i = 0; i < kCacheLineBytes / kVectorBytes; ++i) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i, _mm_load_si128(reinterpret_cast<const __m128i*>(from) + i));
  }
}
void FinishStreaming() { _mm_sfence(); }
#else
void StreamLine(const std::byte* from, std::byte* to) { std::memcpy(to, from, kCacheLineBytes); }
void FinishStreaming() {}
#endif

// The innermost two axes of a copy, and all that is compiled for each size of element.
using MatrixLoop = void (*)(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns);

template <class T>
void CopyOneByOne(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.size; ++column) {
      CopyRun<T>(from + row * rows.from + column * columns.from, to + row * rows.to + column * columns.to);
    }
  }
}

void CopyLongRows(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    std::memcpy(to + row * rows.to, from + row * rows.from, columns.size * columns.to);
  }
}

template <int64_t kWordBytes>
void CopyShortRows(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    CopyShortRun<kWordBytes>(from + row * rows.from, to + row * rows.to, columns.size * columns.to);
  }
}

// For plain rows that are consecutive on both sides.
MatrixLoop ChooseRowLoop(int64_t row_bytes) {
  if (row_bytes >= kShortRunBytes) return CopyLongRows;
  return VisitShortRun(row_bytes, []<int64_t kWordBytes>() -> MatrixLoop { return CopyShortRows<kWordBytes>; });
}

// Loops over elements of type T that work in vector registers. They write consecutive columns, and need at least a
// vector of them: the last vector overlaps the one before, so that there is no remainder.
template <class T, class = std::make_index_sequence<kVectorBytes / sizeof(T)>>
struct VectorLoops;

template <class T, size_t... kLane>
struct VectorLoops<T, std::index_sequence<kLane...>> {
  static constexpr int64_t kLanes = sizeof...(kLane);
  static constexpr int64_t kBytes = sizeof(T);
  static constexpr int64_t kTile = kCacheLineBytes / kBytes;
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;

  static Vector Load(const std::byte* from) {
    Vector vector;
    std::memcpy(&vector, from, kVectorBytes);
    return vector;
  }
  static void Store(Vector vector, std::byte* to) { std::memcpy(to, &vector, kVectorBytes); }

  // Calls `body` with the first position of each of the vectors that cover [begin, end).
  template <class Body>
  [[gnu::always_inline]] static void ForEachVector(int64_t begin, int64_t end, Body body) {
    for (int64_t at = begin; at < end; at += kLanes) body(std::min(at, end - kLanes));
  }

  static void Fill(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
    for (int64_t row = 0; row < rows.size; ++row) {
      T value;
      std::memcpy(&value, from + row * rows.from, kBytes);
      // The C library has wider stores than these, so it repeats the start of a long row.
      constexpr int64_t kStart = 2048 / kBytes;
      std::byte* start = to + row * rows.to;
      ForEachVector(0, std::min(kStart, columns.size),
                    [&](int64_t at) { Store(Vector{} + value, start + at * kBytes); });
      for (int64_t at = kStart; at < columns.size; at += kStart) {
        std::memcpy(start + at * kBytes, start, std::min(kStart, columns.size - at) * kBytes);
      }
    }
  }

  static void Reverse(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
    for (int64_t row = 0; row < rows.size; ++row) {
      const auto reverse_vector = [&](int64_t column) {
        const Vector vector = Load(from + row * rows.from - (column + kLanes - 1) * kBytes);
        Store(__builtin_shufflevector(vector, vector, (kLanes - 1 - kLane)...), to + row * rows.to + column * kBytes);
      };
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns.size - kLanes; column += kLanes) reverse_vector(column);
      reverse_vector(columns.size - kLanes);
    }
  }

  // Alternates between the lanes of the low halves of `a` and `b`, or of the high halves.
  template <size_t kHalf>
  static Vector Interleave(Vector a, Vector b) {
    return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
  }

  // Shuffling a square's vectors perfectly, once for each bit of a lane's number, transposes it.
  template <int64_t kRounds = kLanes>
  [[gnu::always_inline]] static void StoreTransposed(const Vector (&square)[kLanes], std::byte* to, int64_t stride) {
    if constexpr (kRounds == 1) {
      (Store(square[kLane], to + static_cast<int64_t>(kLane) * stride), ...);
    } else {
      StoreTransposed<kRounds / 2>({Interleave<kLane % 2>(square[kLane / 2], square[kLane / 2 + kLanes / 2])...}, to,
                                   stride);
    }
  }

  [[gnu::always_inline]] static void TransposeSquare(const std::byte* from, int64_t from_stride, std::byte* to,
                                                     int64_t to_stride) {
    StoreTransposed({Load(from + static_cast<int64_t>(kLane) * from_stride)...}, to, to_stride);
  }

  // Rows are consecutive in `from`, and there is at least a vector of them too. Goes tile by tile, so that each cache
  // line is used up on both sides before it is evicted.
  static void Transpose(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
    for (int64_t top = 0; top < rows.size; top += kTile) {
      for (int64_t left = 0; left < columns.size; left += kTile) {
        ForEachVector(top, std::min(top + kTile, rows.size), [&](int64_t row) {
          ForEachVector(left, std::min(left + kTile, columns.size), [&](int64_t column) {
            TransposeSquare(from + row * kBytes + column * columns.from, columns.from,
                            to + row * rows.to + column * kBytes, rows.to);
          });
        });
      }
    }
  }

  // The same for a result that no cache would hold, if its tiles are whole cache lines.
  static void TransposeStreaming(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
    if (((reinterpret_cast<uintptr_t>(to) | rows.to | columns.size * kBytes) % kCacheLineBytes) != 0 ||
        rows.size < kTile) {
      return Transpose(from, to, rows, columns);
    }
    alignas(kCacheLineBytes) std::byte tile[kTile][kCacheLineBytes];
    for (int64_t next = 0; next < rows.size; next += kTile) {
      const int64_t top = std::min(next, rows.size - kTile);
      for (int64_t left = 0; left < columns.size; left += kTile) {
        for (int64_t column = 0; column < kTile; column += kLanes) {
          for (int64_t row = 0; row < kTile; row += kLanes) {
            TransposeSquare(from + (top + row) * kBytes + (left + column) * columns.from, columns.from,
                            &tile[row][column * kBytes], kCacheLineBytes);
          }
        }
        for (int64_t row = 0; row < kTile; ++row) StreamLine(tile[row], to + (top + row) * rows.to + left * kBytes);
      }
    }
    FinishStreaming();
  }
};

template <class T>
MatrixLoop ChooseLoop(const CopyAxis& rows, const CopyAxis& columns, bool beyond_cache) {
  constexpr int64_t kBytes = sizeof(T);
  if (std::is_trivially_copyable_v<T> && columns.from == kBytes && columns.to == kBytes) {
    return ChooseRowLoop(columns.size * kBytes);
  }
  if constexpr (std::is_integral_v<T>) {
    if (columns.to == kBytes && columns.size * kBytes >= kVectorBytes) {
      if (columns.from == 0) return VectorLoops<T>::Fill;
      if (columns.from == -kBytes) return VectorLoops<T>::Reverse;
      if (rows.from == kBytes && rows.size * kBytes >= kVectorBytes) {
        return beyond_cache ? VectorLoops<T>::TransposeStreaming : VectorLoops<T>::Transpose;
      }
    }
  }
  return CopyOneByOne<T>;
}

// A copy of at least one element, brought down to as few axes as it can have.
class CopyPlan {
 public:
  CopyPlan(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset)
      : dtype_(from.dtype()),
        word_bytes_(SizeOf(dtype_)),
        bytes_(word_bytes_),
        from_(from.raw() + from_offset * word_bytes_),
        to_(to.raw() + to_offset * word_bytes_) {}

  // Axes come innermost first, with strides in elements.
  void AddOuterAxis(CopyAxis axis) {
    if (axis.size == 1) return;
    bytes_ *= axis.size;
    axis.from *= word_bytes_;
    axis.to *= word_bytes_;
    CopyAxis* inner = rank_ > 0 ? &axes_[rank_ - 1] : nullptr;
    if (inner != nullptr && axis.from == inner->from * inner->size && axis.to == inner->to * inner->size) {
      inner->size *= axis.size;
    } else {
      axes_[rank_++] = axis;
    }
  }

  void Run() {
    Arrange();
    // Reading with gaps fetches what lies in them too.
    const int64_t spread = std::clamp<int64_t>(std::abs(axes_[0].from) / word_bytes_, 1, 4);
    const double nanos = static_cast<double>(bytes_ * spread) * kNanosPerByte;
    if (nanos < kParallelFromNanos) return Walk(axes_, rank_, from_, to_);
    // The outermost axis that has enough pieces, or failing that the one with the most.
    int split = rank_ - 1;
    for (int axis = split - 1; axis >= 0 && Pieces(split) < kEnoughPieces; --axis) {
      if (Pieces(axis) > Pieces(split)) split = axis;
    }
    ParallelFor(Pieces(split), nanos / static_cast<double>(Pieces(split)), [&](int64_t begin, int64_t end) {
      const CopyAxis axis = axes_[split];
      const int64_t first = begin * PieceSize(split);
      Axes part;
      std::copy_n(axes_.begin(), rank_, part.begin());
      part[split].size = (end == Pieces(split) ? axis.size : end * PieceSize(split)) - first;
      Walk(part, rank_, from_ + first * axis.from, to_ + first * axis.to);
    });
  }

 private:
  // No axis has size 1, so more of them would overflow the count of elements.
  using Axes = std::array<CopyAxis, 64>;
  static constexpr int64_t kEnoughPieces = 16;

  void Arrange() {
    // A short run of consecutive elements moves as one larger element.
    if (rank_ > 0 && IsPlain(dtype_) && axes_[0].from == word_bytes_ && axes_[0].to == word_bytes_ &&
        IsWordSize(axes_[0].size * word_bytes_)) {
      word_bytes_ *= axes_[0].size;
      std::copy(axes_.begin() + 1, axes_.begin() + rank_--, axes_.begin());
    }
    while (rank_ < 2) axes_[rank_++] = {1, 0, 0};
    // Where reading jumps along the columns, the rows had best be the axis that it reads in order.
    for (int axis = 2; axis < rank_ && std::abs(axes_[0].from) > word_bytes_; ++axis) {
      if (axes_[axis].from == word_bytes_) std::swap(axes_[axis], axes_[1]);
    }
    loop_ = VisitElement(dtype_, word_bytes_,
                         [&]<class T>() { return ChooseLoop<T>(axes_[1], axes_[0], bytes_ >= kBeyondCacheBytes); });
  }

  // Threads share no cache line of an axis that is in order on either side, which also leaves each whole vectors.
  int64_t PieceSize(int axis) const {
    return axes_[axis].from == word_bytes_ || axes_[axis].to == word_bytes_ ? kCacheLineBytes : 1;
  }
  int64_t Pieces(int axis) const { return std::max<int64_t>(1, axes_[axis].size / PieceSize(axis)); }

  void Walk(const Axes& axes, int rank, const std::byte* from, std::byte* to) const {
    if (rank == 2) return loop_(from, to, axes[1], axes[0]);
    const CopyAxis outer = axes[rank - 1];
    for (int64_t i = 0; i < outer.size; ++i) Walk(axes, rank - 1, from + i * outer.from, to + i * outer.to);
  }

  const DType dtype_;
  int64_t word_bytes_;
  int64_t bytes_;
  const std::byte* const from_;
  std::byte* const to_;
  MatrixLoop loop_ = nullptr;
  int rank_ = 0;
  Axes axes_;
};

}  // namespace

void CopyStrided(const Tensor& from, const Layout& source, Tensor& to, const Layout& target) {
  assert(from.dtype() == to.dtype() && source.shape == target.shape);
  if (Extent(source.shape, 0, source.rank()) == 0) return;
  if (to.device() != nullptr) return on_gpu::CopyStrided(from, source, to, target);
  if (from.device() != nullptr) return CopyStrided(Extract(from, source).On(nullptr), Layout(source.shape), to, target);
  CopyPlan plan(from, source.offset, to, target.offset);
  for (int axis = source.rank() - 1; axis >= 0; --axis) {
    plan.AddOuterAxis({source.shape[axis], source.strides[axis], target.strides[axis]});
  }
  plan.Run();
}

Status CopyBroadcast(const Tensor& value, Tensor& to, const Layout& target) {
  Layout source(value.shape());
  GM_RETURN_IF_ERROR(source.BroadcastTo(target.shape));
  CopyStrided(value, source, to, target);
  return OkStatus();
}

void Fill(const Tensor& value, Tensor& to, const Layout& target) {
  Layout source = target;
  source.offset = 0;
  std::ranges::fill(source.strides, 0);
  CopyStrided(value, source, to, target);
}

Tensor ExtractRun(const Tensor& from, int64_t offset, const Shape& shape, int64_t parts) {
  constexpr int64_t kLeastSharedFraction = 16;
  const int64_t count = Extent(shape, 0, shape.rank());
  if (count == from.size()) return from.View(0, shape);
  if (count * parts > from.size() / kLeastSharedFraction) return from.View(offset, shape).Frozen();
  Tensor result(from.dtype(), shape, from.device());
  CopyElements(from, offset, result, 0, count);
  return result;
}

Tensor Extract(const Tensor& from, const Layout& source) {
  if (source.contiguous()) return ExtractRun(from, source.offset, source.shape);
  Tensor result(from.dtype(), source.shape, from.device());
  if (result.size() == 0) return result;
  if (from.device() != nullptr) {
    on_gpu::CopyStrided(from, source, result, Layout(source.shape));
    return result;
  }
  CopyPlan plan(from, source.offset, result, 0);
  int64_t stride = 1;
  for (int axis = source.rank() - 1; axis >= 0; stride *= source.shape[axis--]) {
    plan.AddOuterAxis({source.shape[axis], source.strides[axis], stride});
  }
  plan.Run();
  return result;
}

void CopyMatrix(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset, const CopyAxis& rows,
                int64_t width) {
  if (rows.size == 0 || width == 0) return;
  if (from.device() != nullptr || to.device() != nullptr) [[unlikely]] {
    const auto matrix = [&](int64_t offset, int64_t stride) {
      Layout layout({rows.size, width});
      layout.offset = offset;
      layout.strides[0] = stride;
      return layout;
    };
    return CopyStrided(from, matrix(from_offset, rows.from), to, matrix(to_offset, rows.to));
  }
  const int64_t bytes = SizeOf(from.dtype());
  const std::byte* source = from.raw() + from_offset * bytes;
  std::byte* target = to.raw() + to_offset * bytes;
  if (rows.size == 1 && IsPlain(from.dtype())) return CopyRun<std::byte>(source, target, width * bytes);
  CopyAxis byte_rows{rows.size, rows.from * bytes, rows.to * bytes};
  CopyAxis columns{width, bytes, bytes};
  if (width == 1) std::swap(byte_rows, columns);
  const auto choose = [&]<class T>() { return ChooseLoop<T>(byte_rows, columns, /*beyond_cache=*/false); };
  VisitElement(from.dtype(), bytes, choose)(source, target, byte_rows, columns);
}

}  // namespace graphmill::kernels
