// The ops that find elements by their values, and say where they are.

#include <bit>
#include <cmath>

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/ordered_key.h"
#include "kernels/math/reduction.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Half and bfloat16 are compared as float.
using OrderedTypes = Union<Types<float, double>, IntegerTypes>;
Tensor Comparable(const Tensor& x) { return CastTo(AccumulatorOf(x.dtype()), x); }

// Appends the positions of the elements that are not zero, with no branch to mispredict.
template <class T>
void FindNonzero(const Tensor& x, Rows& positions) {
  constexpr int64_t kTile = 1024;
  const T* values = reinterpret_cast<const T*>(x.raw());
  int64_t found[kTile];
  for (int64_t begin = 0; begin < x.size(); begin += kTile) {
    int64_t count = 0;
    for (int64_t i = begin, end = std::min(begin + kTile, x.size()); i < end; ++i) {
      found[count] = i;
      count += values[i] != T{0};
    }
    positions.insert(positions.end(), found, found + count);
  }
}

Status Where(KernelContext& c) {
  const Tensor x = c.device() != nullptr ? CastTo(DType::kBool, c.input(0)).On(nullptr) : Comparable(c.input(0));
  Rows positions;
  if (x.dtype() == DType::kBool) FindNonzero<uint8_t>(x, positions);
  Union<OrderedTypes, ComplexTypes>::Visit(x.dtype(), [&]<class T>() { FindNonzero<T>(x, positions); });
  return SetOutput(c, 0, Coordinates(positions, x.shape()));
}

// An element of a row, of any type. The better of two is the greater, or else the earlier.
struct Candidate {
  uint64_t key;
  int64_t column;
};
constexpr auto kBetter = [](const Candidate& a, const Candidate& b) {
  return a.key != b.key ? a.key > b.key : a.column < b.column;
};

using formula::OrderedKey;

// Both of these put the best k of the first `count` candidates first. This one leaves the worst of those last.
void KeepBest(Candidate* candidates, int64_t count, int64_t k) {
  std::nth_element(candidates, candidates + k - 1, candidates + count, kBetter);
}
void SortBest(Candidate* candidates, int64_t count, int64_t k) {
  if (count > k) KeepBest(candidates, count, k);
  std::sort(candidates, candidates + k, kBetter);
}

// The first column from `column` on whose element may beat `bar`, or else `columns`.
template <class T>
int64_t NextContender(const T* row, int64_t column, int64_t columns, T bar) {
  return std::find_if_not(row + column, row + columns, [bar](T value) { return value <= bar; }) - row;
}

// Gathers candidates, and whenever there are 2k thins them out and raises the bar. So the time is linear, and most
// elements cost one comparison.
template <class T>
void FindMany(const T* row, int64_t columns, int64_t k, Candidate* best) {
  int64_t count = 0;
  for (; count < std::min(2 * k, columns); ++count) best[count] = {OrderedKey(row[count]), count};
  for (int64_t column = count; column < columns;) {
    KeepBest(best, count, k);
    const T bar = row[best[k - 1].column];
    for (count = k; count < 2 * k && (column = NextContender(row, column, columns, bar)) < columns; ++column) {
      best[count++] = {OrderedKey(row[column]), column};
    }
  }
  SortBest(best, count, k);
}

// Keeps the best so far in order, by insertion.
template <class T>
void FindFew(const T* row, int64_t columns, int64_t k, Candidate* best) {
  for (int64_t column = 0; column < columns; ++column) {
    if (column >= k && (column = NextContender(row, column, columns, row[best[k - 1].column])) == columns) return;
    const uint64_t key = OrderedKey(row[column]);
    int64_t place = std::min(column, k);
    for (; place > 0 && best[place - 1].key < key; --place) best[place] = best[place - 1];
    best[place] = {key, column};
  }
}

// In a short row the lead changes too often for a branch to be predicted.
template <class T>
void FindOne(const T* row, int64_t columns, Candidate* best) {
  uint64_t greatest = 0;
  int64_t leader = 0;
  for (int64_t column = 0; column < columns; ++column) {
    const uint64_t key = OrderedKey(row[column]);
    leader += (key > greatest) * (column - leader);
    greatest = std::max(greatest, key);
  }
  best->column = leader;
}

// For each of the rows [begin, end) of x, writes the columns of its best k > 0 elements, and their positions in x.
template <class T>
void FindBest(const Tensor& x, int64_t begin, int64_t end, int64_t k, int64_t* indices, int64_t* positions) {
  constexpr int64_t kFew = 16;
  const int64_t columns = x.dim(x.rank() - 1);
  absl::InlinedVector<Candidate, 2 * kFew> best(2 * k);
  for (int64_t i = begin; i < end; ++i) {
    const T* row = x.data<T>() + i * columns;
    if (k == 1 && columns <= 4 * kFew) {
      FindOne(row, columns, best.data());
    } else {
      k <= kFew ? FindFew(row, columns, k, best.data()) : FindMany(row, columns, k, best.data());
    }
    for (int64_t place = 0; place < k; ++place) {
      indices[i * k + place] = best[place].column;
      positions[i * k + place] = i * columns + best[place].column;
    }
  }
}

StatusOr<Shapes> TopKShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 1, "input"));
  GM_ASSIGN_OR_RETURN(const int64_t k, SizeArgument(c, 1, "k"));
  Shape shape = c.shape(0);
  if (shape.has_rank()) {
    const int64_t columns = std::exchange(shape[shape.rank() - 1], k);
    if (columns != Shape::kUnknown && columns < k) {
      return InvalidArgument("input must have at least k columns. Had ", columns, ", needed ", k);
    }
  }
  return Shapes{shape, shape};
}

// The results are sorted whatever the attribute `sorted` allows.
Status TopK(KernelContext& c) {
  const Shape& shape = c.output_shape(0);
  const Tensor x = Comparable(c.input(0));
  const int64_t columns = x.dim(x.rank() - 1);
  const int64_t k = shape[x.rank() - 1];
  decltype(&FindBest<float>) find = nullptr;
  OrderedTypes::Visit(x.dtype(), [&]<class T>() { find = FindBest<T>; });
  const DType index_type = c.op().outputs[1].dtype;
  if (const int bits = 8 * SizeOf(index_type) - 1; columns > 0 && (columns - 1) >> bits != 0) {
    return InvalidArgument("An index among ", columns, " columns does not fit in ", index_type);
  }
  Tensor indices(DType::kInt64, shape);
  Rows positions(indices.size());
  if (x.device() != nullptr && indices.size() > 0) {
    Layout best(x.shape());
    best.Narrow(x.rank() - 1, 0, k);
    CopyStrided(on_gpu::Rank(x), best, indices, Layout(shape));
    for (int64_t i = 0; i < indices.size(); ++i) positions[i] = i / k * columns + indices.data<int64_t>()[i];
  } else {
    ParallelFor(k == 0 ? 0 : indices.size() / k, 0.5 * columns + 20.0 * k,
                [&](int64_t begin, int64_t end) { find(x, begin, end, k, indices.data<int64_t>(), positions.data()); });
  }
  c.set_output(0, TakeRows(c.input(0), positions, {}).Reshaped(shape));
  return SetOutput(c, 1, CastTo(index_type, std::move(indices)));
}

StatusOr<Shape> InTopKShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape predictions, WithRank(c.shape(0), 2, "predictions"));
  GM_ASSIGN_OR_RETURN(const Shape targets, WithRank(c.shape(1), 1, "targets"));
  GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "k").status());
  StatusOr<Shape> shape = Merge(predictions.Removing(1), targets);
  if (shape.ok()) return shape;
  return InvalidArgument("First dimension of predictions ", predictions, " must match length of targets ", targets);
}

// InTopK, for all the rows at once.
Tensor AreInTopK(const Tensor& predictions, const Ints& targets, int64_t k) {
  const int64_t rows = predictions.dim(0);
  const int64_t classes = predictions.dim(1);
  Tensor in_range(DType::kBool, {rows});
  Rows places(rows);
  for (int64_t row = 0; row < rows; ++row) {
    in_range.data<bool>()[row] = targets[row] >= 0 && targets[row] < classes;
    places[row] = row * classes + (in_range.data<bool>()[row] ? targets[row] : 0);
  }
  const Tensor beats = Test<formula::Greater>(predictions, TakeRows(predictions, places, {1})).Compute();
  const Tensor better =
      ReduceAxes(Reducer::Of<formula::Add>(DType::kBool, DType::kDouble), beats, {false, true}, {rows});
  const Expression valid = Test<formula::LogicalAnd>(AllFinite(predictions, {false, true}, {rows}), in_range);
  return Test<formula::LogicalAnd>(valid, Test<formula::Less>(better, Tensor::Scalar(static_cast<double>(k))))
      .Compute();
}

// Ties count as in. A target that is out of range, or a row that is not all finite, is out.
Status InTopK(KernelContext& c) {
  const int64_t classes = c.input(0).dim(1);
  const Ints targets = c.ints(1);
  const int64_t k = c.ints(2)[0];
  if (c.device() != nullptr && c.input(0).size() > 0) return SetOutput(c, 0, AreInTopK(c.input(0), targets, k));
  const auto is_in = [&](const float* row, int64_t target) {
    if (target < 0 || target >= classes) return false;
    const float bar = row[target];
    int64_t better = 0;
    for (int64_t i = 0; i < classes && better < k; ++i) {
      if (!std::isfinite(row[i])) return false;
      better += row[i] > bar;
    }
    return better < k;
  };
  bool* answers = c.set_output(0, Tensor(DType::kBool, c.output_shape(0))).data<bool>();
  ParallelFor(std::ssize(targets), 0.5 * classes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) answers[i] = is_in(c.input(0).data<float>() + i * classes, targets[i]);
  });
  return OkStatus();
}

enum class Side { kBeforeEqual, kAfterEqual };

// Where each of values[begin, end) would go in the `size` sorted elements from `offset` on.
template <class T, Side kSide>
void Bisect(const Tensor& sorted, int64_t offset, int64_t size, const Tensor& values, int64_t begin, int64_t end,
            int64_t* places) {
  const T* row = sorted.data<T>() + offset;
  const T* wanted = values.data<T>();
  const auto goes_after = [&](int64_t i, int64_t at) {
    return formula::GoesAfter(wanted[i], row[at], kSide == Side::kAfterEqual);
  };
  // Unlike std::lower_bound, this has no branch on the data, and many searches take each step together.
  constexpr int64_t kTogether = 64;
  for (int64_t first = begin; first < end; first += kTogether) {
    const int64_t last = std::min(end, first + kTogether);
    std::fill(places + first, places + last, 0);
    for (int64_t rest = size; rest > 0;) {
      const int64_t step = std::max<int64_t>(1, rest / 2);
#pragma GCC unroll 4
      for (int64_t i = first; i < last; ++i) places[i] += step & -int64_t{goes_after(i, places[i] + step - 1)};
      rest -= step;
    }
  }
}

// Both tensors have one dtype, and are seen as `rows` rows.
template <Side kSide>
Status SearchSorted(KernelContext& c, const Tensor& sorted, const Tensor& values, int64_t rows) {
  Tensor places(DType::kInt64, values.shape(), values.device());
  const DType dtype = c.op().outputs[0].dtype;
  if (values.size() == 0) return SetOutput(c, 0, CastTo(dtype, places));
  const int64_t size = sorted.size() / rows;
  const int64_t width = values.size() / rows;
  GM_RETURN_IF_ERROR(FromInts(dtype, {}, Ints{size}).status());
  if (values.device() != nullptr) {
    on_gpu::Bisect(sorted, values, rows, kSide == Side::kAfterEqual, places);
    return SetOutput(c, 0, CastTo(dtype, places.On(nullptr)));
  }
  decltype(&Bisect<float, kSide>) bisect = nullptr;
  OrderedTypes::Visit(values.dtype(), [&]<class T>() { bisect = Bisect<T, kSide>; });
  ParallelFor(values.size(), 1 + 2.0 * std::bit_width<uint64_t>(size), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / width; row * width < end; ++row) {
      bisect(sorted, row * size, size, values, std::max(begin, row * width), std::min(end, (row + 1) * width),
             places.data<int64_t>());
    }
  });
  return SetOutput(c, 0, CastTo(dtype, std::move(places)));
}

StatusOr<Shape> BoundShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape sorted, WithRank(c.shape(0), 2, "sorted_inputs"));
  GM_ASSIGN_OR_RETURN(const Shape values, WithRank(c.shape(1), 2, "values"));
  if (sorted.Removing(1).CompatibleWith(values.Removing(1))) return values;
  return InvalidArgument("Leading dim_size of both tensors must match, but their shapes are ", sorted, " and ", values);
}

template <Side kSide>
Status Bound(KernelContext& c) {
  return SearchSorted<kSide>(c, Comparable(c.input(0)), Comparable(c.input(1)), c.input(0).dim(0));
}

// Integers are compared as float, as in TensorFlow.
StatusOr<KernelFunction> MakeBucketize(const KernelSetup& setup) {
  const auto& given = setup.attr<std::vector<float>>("boundaries");
  if (!std::ranges::is_sorted(given)) return InvalidArgument("Expected sorted boundaries");
  Tensor boundaries(DType::kFloat, {std::ssize(given)});
  std::ranges::copy(given, boundaries.data<float>());
  if (setup.attr<DType>("T") == DType::kDouble) boundaries = CastTo(DType::kDouble, boundaries);
  return [boundaries](KernelContext& c) {
    return SearchSorted<Side::kAfterEqual>(c, boundaries, CastTo(boundaries.dtype(), c.input(0)), 1);
  };
}

}  // namespace

void AddSearchOps(OpRegistry& ops) {
  ops.Add("Where<T: plain = bool>(input: T) -> (index: int64)")
      .StaticShape([](const ShapeContext& c) {
        return Shape{Shape::kUnknown, c.shape(0).has_rank() ? c.shape(0).rank() : Shape::kUnknown};
      })
      .Kernel(Where)
      .OnGpu();
  ops.Add(
         "TopKV2<sorted: bool = true, T: real, Tk: int16|int32|int64 = int32, index_type: int16|int32|int64 = int32>("
         "input: T, k: Tk) -> (values: T, indices: index_type)")
      .Shape(TopKShapes)
      .Kernel(TopK)
      .OnGpu();
  ops.Add("InTopKV2<T: int32|int64 = int32>(predictions: float, targets: T, k: T) -> (precision: bool)")
      .Shape(InTopKShape)
      .Kernel(InTopK)
      .OnGpu();
  constexpr char kBound[] =
      "<T: real, out_type: int32|int64 = int32>(sorted_inputs: T, values: T) -> (output: out_type)";
  ops.Add(Cat("LowerBound", kBound)).Shape(BoundShape).OnGpu().Kernel(Bound<Side::kBeforeEqual>);
  ops.Add(Cat("UpperBound", kBound)).Shape(BoundShape).OnGpu().Kernel(Bound<Side::kAfterEqual>);
  ops.Add("Bucketize<T: int32|int64|float|double, boundaries: list(float)>(input: T) -> (output: int32)")
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeBucketize)
      .OnGpu();
}

}  // namespace graphmill::kernels
