// Sorted, unsorted and sparse segment ops, and the gradients of the last, differ only in how they group rows.

#include <numeric>

#include "kernels/array/arguments.h"
#include "kernels/math/families.h"
#include "kernels/math/reduction.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

using Ids = std::span<const int64_t>;

// What a segment's total is divided by.
enum class Divisor { kNone, kCount, kRootOfCount };

// Ids are read more than once, so they must not change in between.
Tensor StableIds(const Tensor& ids) { return CastTo(DType::kInt64, ids).Frozen(); }

// The position of the first id outside [least, limit).
std::optional<int64_t> FirstOutside(Ids ids, int64_t least, int64_t limit) {
  const auto found = std::ranges::find_if(ids, [=](int64_t id) { return id < least || id >= limit; });
  return found == ids.end() ? std::nullopt : std::optional(found - ids.begin());
}

// For each of `count` ids, how often it and all below it occur, and then the total. Negative ids do not count.
Tensor RunningCounts(Ids ids, int64_t count) {
  Tensor counts = Tensor::Zeros(DType::kInt64, {count + 1});
  const std::span<int64_t> each = counts.elements<int64_t>();
  for (const int64_t id : ids) {
    if (id >= 0) ++each[id];
  }
  std::partial_sum(each.begin(), each.end(), each.begin());
  return counts;
}

// A counting sort, which keeps the rows of a segment in order. Position i stands for row rows[i], or without those i.
Segments GroupRows(Ids ids, int64_t count, Ids rows = {}) {
  Segments segments{RunningCounts(ids, count)};
  int64_t* starts = segments.starts.data<int64_t>();
  segments.rows = Tensor(DType::kInt64, {starts[count]});
  int64_t* grouped = segments.rows.data<int64_t>();
  for (int64_t i = std::ssize(ids) - 1; i >= 0; --i) {
    if (ids[i] >= 0) grouped[--starts[ids[i]]] = rows.empty() ? i : rows[i];
  }
  return segments;
}

// Checks sorted ids, and finds where each of `count` segments starts unless `starts` is null.
Status FindStarts(Ids ids, int64_t count, int64_t* starts) {
  if (!std::ranges::is_sorted(ids)) return InvalidArgument("segment ids are not increasing");
  if (!ids.empty() && (ids.front() < 0 || ids.back() >= count)) {
    return InvalidArgument("Segment id ", ids.front() < 0 ? ids.front() : ids.back(), " out of range [0, ", count,
                           "), possibly because 'segment_ids' input is not sorted.");
  }
  if (starts == nullptr) return OkStatus();
  // No branch here depends on where a segment ends, which could not be predicted.
  std::fill_n(starts, count + 1, 0);
  for (int64_t i = 0; i < std::ssize(ids); ++i) starts[ids[i] + 1] = i + 1;
  std::partial_sum(starts, starts + count + 1, starts, [](int64_t a, int64_t b) { return std::max(a, b); });
  return OkStatus();
}

// Divides each row of `y` by what the size of its segment calls for.
void Divide(Tensor& y, Divisor divisor, const Tensor& starts) {
  Tensor counts(DType::kInt64, {y.dim(0), 1});
  const int64_t* start = starts.data<int64_t>();
  for (int64_t i = 0; i < counts.size(); ++i) counts.data<int64_t>()[i] = std::max<int64_t>(start[i + 1] - start[i], 1);
  counts = CastTo(y.dtype(), counts);
  if (divisor == Divisor::kRootOfCount) MapInPlace<formula::Sqrt>(counts);
  Tensor rows = y.Reshaped({y.dim(0), y.size() / y.dim(0)});
  CombineInto<formula::Div>(rows, counts);
}

// The inputs are the data, for a sparse op the numbers of its rows, the ids, and perhaps the number of segments.
int IdsInput(const ShapeContext& c) { return c.num_inputs() == 2 ? 1 : 2; }

Status CheckIdVectors(const ShapeContext& c) {
  if (c.shape(0).has_rank() && c.shape(0).rank() == 0) return InvalidArgument("Shape must be at least rank 1");
  GM_RETURN_IF_ERROR(CheckVector(c, IdsInput(c), "segment_ids"));
  if (IdsInput(c) == 1) {
    if (c.shape(1).CompatibleWith(c.shape(0).Slice(0, 1))) return OkStatus();
    return InvalidArgument("segment_ids should be the same size as dimension 0 of input.");
  }
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "indices"));
  return c.shape(1).CompatibleWith(c.shape(2)) ? OkStatus()
                                               : InvalidArgument("segment_ids and indices should have same size.");
}

// The number of rows that a scalar input asks for, if that is known.
StatusOr<int64_t> RowCount(const ShapeContext& c, int input, std::string_view what) {
  if (c.shape(input).rank() != 0) return InvalidArgument(what, " should be a scalar, not shape ", c.shape(input));
  const std::optional<Ints> count = c.known_ints(input);
  if (count && count->front() < 0)
    return InvalidArgument("Input ", what, " == ", count->front(), " must not be negative.");
  return count ? count->front() : Shape::kUnknown;
}

Shape WithRowCount(const Shape& data, int64_t count) { return data.From(1).Inserting(0, count); }

StatusOr<Shape> SortedShape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckIdVectors(c));
  int64_t needed = Shape::kUnknown;
  if (const Tensor* ids = c.value(IdsInput(c)); ids != nullptr && ids->size() > 0) {
    const int64_t last = ToInts(ids->View(ids->size() - 1, {}))[0];
    const int64_t most =
        ids->dtype() == DType::kInt32 ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
    if (last < 0 || last == most)
      return InvalidArgument("segment ids must be >= 0 and < ", most, ", but the last is ", last);
    needed = last + 1;
  } else if (ids != nullptr) {
    needed = 0;
  }
  if (c.num_inputs() < 4) return WithRowCount(c.shape(0), needed);
  GM_ASSIGN_OR_RETURN(const int64_t count, RowCount(c, 3, "num_segments"));
  if (count != Shape::kUnknown && needed > count) return InvalidArgument("segment ids must be < num_segments");
  return WithRowCount(c.shape(0), count);
}

// An empty segment gives 1 for a product, and otherwise 0.
template <class F, Divisor kDivisor = Divisor::kNone>
Status ReduceSorted(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor y(kDivisor == Divisor::kNone ? AccumulatorOf(x.dtype()) : MeanAccumulatorOf(x.dtype()), c.output_shape(0),
           c.device());
  Segments segments;
  if (y.size() > 0) segments.starts = Tensor(DType::kInt64, {y.dim(0) + 1});
  int64_t* starts = y.size() > 0 ? segments.starts.data<int64_t>() : nullptr;
  const Tensor ids = StableIds(c.input(IdsInput(c)));
  GM_RETURN_IF_ERROR(FindStarts(ids.elements<int64_t>(), y.dim(0), starts));
  if (IdsInput(c) == 2) {
    segments.rows = StableIds(c.input(1));
    const Ids rows = segments.rows.elements<int64_t>();
    if (const auto bad = FirstOutside(rows, 0, x.dim(0)))
      return InvalidArgument("Bad: indices[", *bad, "] == ", rows[*bad], " out of range [0, ", x.dim(0), ")");
  }
  if (y.size() > 0) {
    Reducer reducer = Reducer::Of<F>(x.dtype(), y.dtype());
    if (!std::same_as<F, formula::Mul>)
      reducer.loops.fill_identity = Loops().reduce.of<formula::Add>()[y.dtype()].fill_identity;
    ReduceSegments(reducer, x, segments, y);
    if (kDivisor != Divisor::kNone) Divide(y, kDivisor, segments.starts);
  }
  c.set_output(0, CastTo(x.dtype(), std::move(y)));
  return OkStatus();
}

StatusOr<Shape> UnsortedShape(const ShapeContext& c) {
  const Shape& data = c.shape(0);
  const Shape& ids = c.shape(1);
  GM_ASSIGN_OR_RETURN(const int64_t count, RowCount(c, 2, "num_segments"));
  if (!data.has_rank() || !ids.has_rank()) return Shape::UnknownRank();
  if (data.rank() < ids.rank() || !data.Slice(0, ids.rank()).CompatibleWith(ids)) {
    return InvalidArgument("data.shape = ", data, " does not start with segment_ids.shape = ", ids);
  }
  return data.From(ids.rank()).Inserting(0, count);
}

double LargestFinite(DType dtype) {
  if (dtype == DType::kHalf) return 0x1.FFCp15;
  if (dtype == DType::kBFloat16) return 0x1.FEp127;
  return dtype == DType::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

// Rows with a negative id belong to no segment. An extreme starts from the furthest finite number, not from infinity.
template <class F>
Status ReduceUnsorted(KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor y(AccumulatorOf(x.dtype()), c.output_shape(0), c.device());
  const Tensor stable = StableIds(c.input(1));
  const Ids ids = stable.elements<int64_t>();
  if (const auto bad = FirstOutside(ids, std::numeric_limits<int64_t>::lowest(), y.dim(0)); bad && x.size() > 0) {
    return InvalidArgument("segment_ids[", *bad, "] = ", ids[*bad], " is out of range [0, ", y.dim(0), ")");
  }
  if (y.size() > 0) ReduceSegments(Reducer::Of<F>(x.dtype(), y.dtype()), x, GroupRows(ids, y.dim(0)), y);
  if (constexpr int kSign = std::same_as<F, formula::Minimum> - std::same_as<F, formula::Maximum>;
      kSign != 0 && FloatingTypes::kSet.contains(x.dtype())) {
    CombineInto<F>(y, Tensor::Scalar(kSign * LargestFinite(x.dtype())));
  }
  c.set_output(0, CastTo(x.dtype(), std::move(y)));
  return OkStatus();
}

// The first version of a gradient gives every row of the data. The second gives those that were used, and their
// numbers.
StatusOr<Shapes> GradientShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckIdVectors(c));
  GM_ASSIGN_OR_RETURN(const int64_t count, RowCount(c, 3, "output_dim0"));
  if (c.num_outputs() == 1) return Shapes{WithRowCount(c.shape(0), count)};
  return Shapes{WithRowCount(c.shape(0), Shape::kUnknown), Shape{Shape::kUnknown}};
}

// Replaces each row number by its rank among the distinct ones, and gives those in order.
Tensor RankRows(Tensor& rows) {
  rows = std::move(rows).Writable();
  const std::span<int64_t> numbers = rows.elements<int64_t>();
  std::vector<std::pair<int64_t, int64_t>> sorted(numbers.size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) sorted[i] = {numbers[i], i};
  std::ranges::sort(sorted, {}, &std::pair<int64_t, int64_t>::first);
  Tensor distinct(DType::kInt64, rows.shape());
  int64_t count = 0;
  for (const auto& [number, position] : sorted) {
    if (count == 0 || number != distinct.data<int64_t>()[count - 1]) distinct.data<int64_t>()[count++] = number;
    numbers[position] = count - 1;
  }
  return distinct.View(0, {count});
}

template <Divisor kDivisor>
Status SparseGradient(KernelContext& c) {
  Tensor dy = c.input(0);
  const DType dtype = dy.dtype();
  GM_ASSIGN_OR_RETURN(int64_t count, RowCount(c, 3, "output_dim0"));
  Tensor rows = StableIds(c.input(1));
  const Tensor stable = StableIds(c.input(2));
  const Ids ids = stable.elements<int64_t>();
  if (count == 0) rows = Tensor(DType::kInt64, {0});
  if (rows.size() > 0) {
    if (ids.back() >= dy.dim(0)) return InvalidArgument("Invalid number of segments");
    if (const auto bad = FirstOutside(ids, 0, dy.dim(0)))
      return InvalidArgument("Segment id ", ids[*bad], " out of range [0, ", dy.dim(0), ").");
    if (const auto bad = FirstOutside(rows.elements<int64_t>(), 0, count))
      return InvalidArgument("Index ", rows.data<int64_t>()[*bad], " out of range [0, ", count, ").");
  }
  if (c.num_outputs() == 2) count = c.set_output(1, CastTo(c.input(1).dtype(), RankRows(rows))).size();
  const Shape shape = WithRowCount(dy.shape(), count);
  GM_RETURN_IF_ERROR(shape.Check());
  Tensor dx(AccumulatorOf(dtype), shape, c.device());
  if (kDivisor != Divisor::kNone && dx.size() > 0 && rows.size() > 0) {
    dy = CastTo(dx.dtype(), std::move(dy)).Writable();
    Divide(dy, kDivisor, GroupRows(ids, dy.dim(0)).starts);
  }
  if (dx.size() > 0)
    ReduceSegments(Reducer::Of<formula::Add>(dy.dtype(), dx.dtype()), dy,
                   GroupRows(rows.elements<int64_t>(), count, ids), dx);
  c.set_output(0, CastTo(dtype, std::move(dx)));
  return OkStatus();
}

template <class F, Divisor kDivisor = Divisor::kNone>
void AddSorted(OpRegistry& ops, std::string_view name, std::string_view types) {
  ops.Add(
         Cat("Segment", name, "<T: ", types, ", Tindices: int32|int64>(data: T, segment_ids: Tindices) -> (output: T)"))
      .Shape(SortedShape)
      .OnGpu()
      .Kernel(ReduceSorted<F, kDivisor>);
}

template <class F>
void AddSortedAndUnsorted(OpRegistry& ops, std::string_view name, std::string_view types) {
  AddSorted<F>(ops, name, types);
  ops.Add(Cat("UnsortedSegment", name, "<T: ", types,
              ", Tindices: int16|int32|int64, Tnumsegments: int32|int64 = int32>"
              "(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T)"))
      .Shape(UnsortedShape)
      .OnGpu()
      .Kernel(ReduceUnsorted<F>);
}

// `sparse_gradient` only tells the client which gradient op to use.
template <Divisor kDivisor>
void AddSparse(OpRegistry& ops, std::string_view name, std::string_view types) {
  const auto add = [&](std::string_view suffix, std::string_view attrs, std::string_view last_input,
                       std::string_view last_output) {
    const bool is_gradient = suffix.starts_with("Grad");
    return ops.Add(Cat("SparseSegment", name, suffix, "<T: ", is_gradient ? "floating" : types,
                       ", Tidx: int32|int64 = int32, Tsegmentids: int32|int64 = int32", attrs,
                       is_gradient ? ">(grad" : ", sparse_gradient: bool = false>(data",
                       ": T, indices: Tidx, segment_ids: Tsegmentids", last_input, ") -> (output: T", last_output,
                       ")"));
  };
  add("", "", "", "").Shape(SortedShape).OnGpu().Kernel(ReduceSorted<formula::Add, kDivisor>);
  add("WithNumSegments", ", Tnumsegments: int32|int64 = int32", ", num_segments: Tnumsegments", "")
      .Shape(SortedShape)
      .OnGpu()
      .Kernel(ReduceSorted<formula::Add, kDivisor>);
  add("Grad", "", ", output_dim0: int32", "").Shape(GradientShapes).OnGpu().Kernel(SparseGradient<kDivisor>);
  add("GradV2", "", ", dense_output_dim0: int32", ", sorted_unique_indices: Tidx")
      .Shape(GradientShapes)
      .OnGpu()
      .Kernel(SparseGradient<kDivisor>);
}

}  // namespace

void AddSegmentOps(OpRegistry& ops) {
  AddSortedAndUnsorted<formula::Add>(ops, "Sum", "numeric");
  AddSortedAndUnsorted<formula::Mul>(ops, "Prod", "numeric");
  AddSortedAndUnsorted<formula::Maximum>(ops, "Max", "real");
  AddSortedAndUnsorted<formula::Minimum>(ops, "Min", "real");
  AddSorted<formula::Add, Divisor::kCount>(ops, "Mean", "numeric");
  AddSparse<Divisor::kNone>(ops, "Sum", "real");
  AddSparse<Divisor::kCount>(ops, "Mean", "floating");
  AddSparse<Divisor::kRootOfCount>(ops, "SqrtN", "floating");
}

}  // namespace graphmill::kernels
