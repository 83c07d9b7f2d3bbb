#include "kernels/array/indexed_copy.h"

#include <atomic>
#include <limits>

#include "common/parallel.h"
#include "kernels/array/element.h"
#include "kernels/array/layout.h"
#include "kernels/gpu/primitives.h"

namespace graphmill::kernels {
namespace {

enum class Indexed { kSource, kTarget };

// Copies rows of `row_bytes`: those that `rows` names on one side, and consecutive ones on the other. Skips a row
// outside [first, last).
using RowLoop = void (*)(const std::byte* from, std::byte* to, std::span<const int64_t> rows, int64_t row_bytes,
                         int64_t first, int64_t last);

template <auto kCopyRow, Indexed kIndexed>
void CopyRows(const std::byte* from, std::byte* to, std::span<const int64_t> rows, int64_t row_bytes, int64_t first,
              int64_t last) {
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (static_cast<uint64_t>(rows[i] - first) >= last - first) continue;
    kCopyRow(from + (kIndexed == Indexed::kSource ? rows[i] : i) * row_bytes,
             to + (kIndexed == Indexed::kTarget ? rows[i] : i) * row_bytes, row_bytes);
  }
}

template <class T>
void CopyLongRun(const std::byte* from, std::byte* to, int64_t bytes) {
  CopyRun<T>(from, to, bytes / sizeof(T));
}

template <Indexed kIndexed>
RowLoop ChooseLoop(DType dtype, int64_t row_bytes) {
  if (IsPlain(dtype) && row_bytes >= kShortRunBytes) return CopyRows<CopyLongRun<std::byte>, kIndexed>;
  if (IsPlain(dtype)) {
    return VisitShortRun(row_bytes,
                         []<int64_t kWordBytes>() -> RowLoop { return CopyRows<CopyShortRun<kWordBytes>, kIndexed>; });
  }
  RowLoop loop = nullptr;
  ObjectTypes::Visit(dtype, [&]<class T>() { loop = CopyRows<CopyLongRun<T>, kIndexed>; });
  return loop;
}

// `from` and `to` are both `slabs` slabs of rows of `width` elements, and `to` is not empty. `rows` is a list for each
// of `batches` equal groups of slabs, which chooses from every slab of its group.
void GatherRows(const Tensor& from, std::span<const int64_t> rows, int64_t batches, int64_t slabs, int64_t width,
                Tensor& to) {
  if (to.device() != nullptr) return on_gpu::GatherRows(from, rows, batches, slabs, width, to);
  constexpr double kNanosPerRow = 2;
  const int64_t row_bytes = width * SizeOf(from.dtype());
  const RowLoop loop = ChooseLoop<Indexed::kSource>(from.dtype(), row_bytes);
  const int64_t slab_bytes = from.bytes() / slabs;
  const int64_t slab_rows = std::ssize(rows) / batches;
  const int64_t batch_slabs = slabs / batches;
  ParallelFor(slabs * slab_rows, kNanosPerRow + row_bytes * kNanosPerByte, [&](int64_t begin, int64_t end) {
    for (int64_t slab = begin / slab_rows; begin < end; ++slab) {
      const int64_t first = begin - slab * slab_rows;
      const int64_t count = std::min(slab_rows - first, end - begin);
      const int64_t batch = batches == 1 ? 0 : slab / batch_slabs;
      loop(from.raw() + slab * slab_bytes, to.raw() + begin * row_bytes, rows.subspan(batch * slab_rows + first, count),
           row_bytes, 0, std::numeric_limits<int64_t>::max());
      begin += count;
    }
  });
}

// Sets rows[i] to the number of the row at position i, or to -1 if that is outside `sizes`. Says whether none is.
bool NumberRows(const Tensor& indices, std::span<const int64_t> sizes, Rows& rows) {
  std::atomic<bool> all_inside = true;
  IntegerTypes::Visit(indices.dtype(), [&]<class T>() {
    ParallelFor(std::ssize(rows), 0.5 * static_cast<double>(sizes.size()), [&](int64_t begin, int64_t end) {
      const T* index = indices.data<T>() + begin * sizes.size();
      for (int64_t& result : std::span(rows).subspan(begin, end - begin)) {
        uint64_t row = 0;
        bool inside = true;
        for (const uint64_t size : sizes) {
          const auto coordinate = static_cast<uint64_t>(*index++);
          inside &= coordinate < size;
          row = row * size + coordinate;
        }
        result = inside ? static_cast<int64_t>(row) : -1;
        if (!inside) all_inside.store(false, std::memory_order_relaxed);
      }
    });
  });
  return all_inside;
}

// "indices[1,0]", for the element at `position` in a tensor of `shape`.
std::string IndexName(const Shape& shape, int64_t position) {
  if (shape.rank() == 0) return "indices";
  Ints place(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; position /= shape[axis--]) place[axis] = position % shape[axis];
  return Cat("indices[", Join(place, ","), "]");
}

Status CheckNdIndices(const Shape& indices, const Shape& shape) {
  if (indices.rank() == 0) return InvalidArgument("indices must be at least a vector");
  if (const int64_t depth = indices[indices.rank() - 1]; depth > shape.rank()) {
    return InvalidArgument("index innermost dimension length must be <= params rank; saw: ", depth, " vs. ",
                           shape.rank());
  }
  return OkStatus();
}

}  // namespace

StatusOr<Rows> CheckedRows(const Tensor& indices, int64_t limit) {
  Rows rows;
  IntegerTypes::Visit(indices.dtype(),
                      [&]<class T>() { rows.assign(indices.data<T>(), indices.data<T>() + indices.size()); });
  const auto bad = std::ranges::find_if(rows, [&](uint64_t row) { return row >= static_cast<uint64_t>(limit); });
  if (bad == rows.end()) return rows;
  return InvalidArgument(IndexName(indices.shape(), bad - rows.begin()), " = ", *bad, " is not in [0, ", limit, ")");
}

StatusOr<Rows> CheckedNdRows(const Tensor& indices, const Shape& shape, bool mark_bad) {
  GM_RETURN_IF_ERROR(CheckNdIndices(indices.shape(), shape));
  const int last = indices.rank() - 1;
  const int64_t depth = indices.dim(last);
  const int64_t count = Extent(indices.shape(), 0, last);
  // Positions in no axes take no memory, so there may be any number of them.
  if (count > Rows().max_size() / sizeof(int64_t)) return ResourceExhausted("Out of memory for ", count, " indices");
  Rows rows(count);
  if (NumberRows(indices, shape.dims().first(depth), rows) || mark_bad) return rows;
  const int64_t bad = std::ranges::find(rows, -1) - rows.begin();
  return InvalidArgument(IndexName(indices.shape().Removing(last), bad), " = [",
                         Join(ToInts(indices.View(bad * depth, {depth})), ", "), "] does not index into param shape ",
                         shape);
}

Tensor Coordinates(std::span<const int64_t> positions, const Shape& shape) {
  const int rank = shape.rank();
  Tensor result(DType::kInt64, {std::ssize(positions), rank});
  if (rank == 0) return result;
  const int64_t columns = shape[rank - 1];
  ParallelFor(std::ssize(positions), rank, [&](int64_t begin, int64_t end) {
    // Neighbours mostly share all but their last coordinate, which saves the divisions.
    int64_t row_start = 0;
    for (int64_t i = begin; i < end; ++i) {
      int64_t* place = result.data<int64_t>() + i * rank;
      if (i > begin && positions[i] >= row_start && positions[i] - row_start < columns) {
        for (int axis = 0; axis < rank - 1; ++axis) place[axis] = place[axis - rank];
        place[rank - 1] = positions[i] - row_start;
        continue;
      }
      place[0] = positions[i];
      for (int axis = rank - 1; axis > 0; place[0] /= shape[axis--]) place[axis] = place[0] % shape[axis];
      row_start = positions[i] - place[rank - 1];
    }
  });
  return result;
}

Tensor TakeRows(const Tensor& from, std::span<const int64_t> rows, const Shape& row_shape) {
  Tensor result(from.dtype(), row_shape.Inserting(0, std::ssize(rows)), from.device());
  if (result.size() > 0) GatherRows(from, rows, 1, 1, row_shape.num_elements(), result);
  return result;
}

void ForEachBandOfTarget(std::span<const int64_t> rows, int64_t row_bytes, int64_t limit,
                         absl::FunctionRef<void(int64_t, int64_t)> body) {
  // Each band reads all the indices, which only long rows repay.
  constexpr int64_t kRowBytesForEachBand = 128;
  constexpr int64_t kMostBands = 16;
  const int64_t bands = std::clamp<int64_t>(row_bytes / kRowBytesForEachBand, 1, kMostBands);
  const int64_t height = limit / bands + 1;
  ParallelFor(bands, 2 * static_cast<double>(rows.size() * row_bytes) * kNanosPerByte / bands,
              [&](int64_t begin, int64_t end) { body(begin * height, end * height); });
}

void ScatterRows(const Tensor& from, std::span<const int64_t> rows, int64_t width, Tensor& to) {
  if (rows.empty() || width == 0) return;
  if (to.device() != nullptr) return on_gpu::ScatterRows(on_gpu::kReplace, from, rows, to);
  if (from.device() != nullptr) return ScatterRows(from.On(nullptr), rows, width, to);
  const int64_t row_bytes = width * SizeOf(from.dtype());
  const RowLoop loop = ChooseLoop<Indexed::kTarget>(from.dtype(), row_bytes);
  ForEachBandOfTarget(rows, row_bytes, to.size() / width,
                      [&](int64_t first, int64_t last) { loop(from.raw(), to.raw(), rows, row_bytes, first, last); });
}

StatusOr<Shape> GatherShape(const Shape& params, const Shape& indices, int64_t axis, int64_t batch_dims) {
  if (!params.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  if (axis < -params.rank() || axis >= params.rank()) {
    return InvalidArgument("Shape must be at least rank ", axis < 0 ? -static_cast<uint64_t>(axis) : axis + 1ULL,
                           " but is rank ", params.rank(), ": params has no axis ", axis);
  }
  if (batch_dims < -indices.rank() || batch_dims > indices.rank()) {
    return InvalidArgument("Expected batch_dims in the range [", -indices.rank(), ", ", indices.rank(), "], but got ",
                           batch_dims);
  }
  if (axis < 0) axis += params.rank();
  if (batch_dims < 0) batch_dims += indices.rank();
  if (batch_dims > axis) {
    return InvalidArgument("batch_dims (", batch_dims, ") must be less than or equal to axis (", axis, ").");
  }
  Shape shape(Ints(params.rank() - 1 + indices.rank() - batch_dims));
  int next = 0;
  for (; next < axis; ++next) shape[next] = params[next];
  for (const int64_t size : indices.dims().subspan(batch_dims)) shape[next++] = size;
  for (const int64_t size : params.dims().subspan(axis + 1)) shape[next++] = size;
  for (int i = 0; i < batch_dims; ++i) {
    if (params[i] != indices[i] && params[i] != Shape::kUnknown && indices[i] != Shape::kUnknown) {
      return InvalidArgument("params.shape[", i, "]: ", params[i], " should be equal to indices.shape[", i,
                             "]: ", indices[i]);
    }
  }
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

StatusOr<Tensor> Gather(const Tensor& params, const Tensor& indices, int64_t axis, int64_t batch_dims) {
  GM_ASSIGN_OR_RETURN(const Shape shape, GatherShape(params.shape(), indices.shape(), axis, batch_dims));
  if (axis < 0) axis += params.rank();
  if (batch_dims < 0) batch_dims += indices.rank();
  Tensor result(params.dtype(), shape, params.device());
  if (result.size() == 0) return result;
  GM_ASSIGN_OR_RETURN(const Rows rows, CheckedRows(indices, params.dim(axis)));
  GatherRows(params, rows, Extent(shape, 0, batch_dims), Extent(shape, 0, axis),
             Extent(params.shape(), axis + 1, params.rank()), result);
  return result;
}

StatusOr<Shape> GatherNdShape(const Shape& params, const Shape& indices) {
  if (!params.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  if (params.rank() == 0) return InvalidArgument("params must be at least a vector");
  GM_RETURN_IF_ERROR(CheckNdIndices(indices, params));
  const int last = indices.rank() - 1;
  if (indices[last] == Shape::kUnknown) return Shape::UnknownRank();
  Shape shape = indices.Removing(last).Appending(params.From(indices[last]));
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

StatusOr<Tensor> GatherNd(const Tensor& params, const Tensor& indices, bool zeros_for_bad) {
  GM_ASSIGN_OR_RETURN(const Shape shape, GatherNdShape(params.shape(), indices.shape()));
  const int last = indices.rank() - 1;
  if (params.size() == 0 && Extent(shape, 0, last) > 0) {
    return InvalidArgument("Requested more than 0 entries, but params is empty. Params shape: ", params.shape());
  }
  Tensor result = zeros_for_bad ? Tensor::Zeros(params.dtype(), shape, params.device())
                                : Tensor(params.dtype(), shape, params.device());
  if (result.size() == 0) return result;
  GM_ASSIGN_OR_RETURN(const Rows rows, CheckedNdRows(indices, params.shape(), zeros_for_bad));
  GatherRows(params, rows, 1, 1, Extent(shape, last, shape.rank()), result);
  return result;
}

}  // namespace graphmill::kernels
