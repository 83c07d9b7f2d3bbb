#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/reduction.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Rows go through all their stages a tile at a time, which stays in the first-level cache.
constexpr int64_t kTileElements = 2048;
constexpr int64_t kMostTileRows = 256;
constexpr double kNanosPerElement = 0.6;

// The stages of a softmax, on consecutive rows of floats or doubles.
template <class T>
class RowTile {
 public:
  RowTile(int64_t first, int64_t rows, int64_t columns) : first_(first), rows_(rows), columns_(columns) {}

  int64_t first() const { return first_; }
  int64_t rows() const { return rows_; }
  int64_t size() const { return rows_ * columns_; }
  int64_t offset() const { return first_ * columns_; }

  void FindGreatest(const T* x, T* greatest) const {
    Loops().reduce.of<formula::Maximum>()[kDType].each_row(x, rows_, columns_, greatest);
  }

  // y = x - the greatest of its row, so that no exponential overflows.
  void Shift(const T* x, T* y) const {
    T greatest[kMostTileRows];
    FindGreatest(x, greatest);
    ByRow<formula::Sub>(x, greatest, y);
  }

  // y = exp(x), and sums[row] = the sum of a row of that.
  void Exponentiate(const T* x, T* y, T* sums) const {
    Loops().unary.of<formula::Exp>()[kDType](x, y, size());
    Sum(y, sums);
  }

  void Sum(const T* x, T* sums) const {
    const Reducer sum = Reducer::Of<formula::Add>(kDType);
    if (columns_ <= kLongestFlatSum) return sum.loops.each_row(x, rows_, columns_, sums);
    double total = 0;  // A row this long has a tile to itself.
    for (int64_t done = 0; done < columns_; done += kLongestFlatSum) {
      sum.loops.each_row(x + done, 1, std::min(kLongestFlatSum, columns_ - done), sums);
      total += *sums;
    }
    *sums = static_cast<T>(total);
  }

  // Divides each row of `y` by its sum.
  void Normalize(const T* sums, T* y) const {
    T inverses[kMostTileRows];
    Loops().unary.of<formula::Reciprocal>()[kDType](sums, inverses, rows_);
    ByRow<formula::Mul>(y, inverses, y);
  }

  void TakeLogarithms(T* sums) const { Loops().unary.of<formula::Log>()[kDType](sums, sums, rows_); }

  // z = F(x, y)
  template <class F>
  void Combine(const T* x, const T* y, T* z) const {
    Loops().binary.of<F>()[kDType](x, 1, y, 1, z, size());
  }

  // z = F(x, y[row])
  template <class F>
  void ByRow(const T* x, const T* y, T* z) const {
    const BinaryLoop loop = Loops().binary.of<F>()[kDType];
    for (int64_t row = 0; row < rows_; ++row) loop(x + row * columns_, 1, y + row, 0, z + row * columns_, columns_);
  }

 private:
  static constexpr DType kDType = kDTypeOf<T>;
  static constexpr int64_t kLongestFlatSum = 8 * kTileElements;

  int64_t first_, rows_, columns_;
};

// Logits as a matrix of floats or doubles, and a result of the same shape, in their buffer if nothing else needs it.
struct Logits {
  explicit Logits(Tensor input) {
    const DType dtype = AccumulatorOf(input.dtype());
    values = CastTo(dtype, std::move(input));
    result = values.unique() ? values : Tensor(dtype, values.shape());
  }

  // Calls `visit(tile, shifted, scratch)` on idle cores. `shifted` is the tile's part of the result, and holds its
  // logits after Shift(). `scratch` is as large.
  template <class Visitor>
  void ForEachTile(const Visitor& visit) {
    if (values.size() == 0) return;
    const int64_t columns = values.dim(values.rank() - 1);
    const int64_t tile_rows = std::clamp<int64_t>(kTileElements / columns, 1, kMostTileRows);
    Types<float, double>::Visit(values.dtype(), [&]<class T>() {
      const double nanos_each = static_cast<double>(columns) * kNanosPerElement + 20;
      ParallelFor(values.size() / columns, nanos_each, [&](int64_t begin, int64_t end) {
        Tensor scratch(values.dtype(), {std::min(tile_rows, end - begin), columns});
        for (int64_t first = begin; first < end; first += tile_rows) {
          const RowTile<T> tile(first, std::min(tile_rows, end - first), columns);
          T* shifted = result.data<T>() + tile.offset();
          tile.Shift(values.data<T>() + tile.offset(), shifted);
          visit(tile, shifted, scratch.data<T>());
        }
      });
    });
  }

  Tensor values;
  Tensor result;
};

// The same stages for a GPU, each of which takes all the rows at once.
class AllRows {
 public:
  explicit AllRows(Tensor logits) : logits_(CastTo(AccumulatorOf(logits.dtype()), logits)) {
    greatest_ = Reduce<formula::Maximum>(logits_);
    exponentials_ = Map<formula::Exp>(Shifted()).Compute();
    sums_ = Reduce<formula::Add>(exponentials_);
  }

  Expression Softmax() const { return Expression(exponentials_) / sums_; }
  Expression LogSoftmax() const { return Shifted() - Map<formula::Log>(sums_); }

  // Keeps the last axis, with size 1.
  template <class F>
  static Tensor Reduce(const Tensor& x) {
    AxisMask last(x.rank(), false);
    last.back() = true;
    return ReduceAxes(Reducer::Of<F>(x.dtype()), x, last, x.shape().Removing(x.rank() - 1).Appending({1}));
  }

 private:
  Expression Shifted() const { return Expression(logits_) - greatest_; }

  Tensor logits_, greatest_, exponentials_, sums_;
};

void SetOutput(KernelContext& c, int output, Tensor tensor) {
  c.set_output(output, CastTo(c.op().outputs[output].dtype, std::move(tensor)));
}

Status GiveOutput(KernelContext& c, Expression expression, int output = 0) {
  SetOutput(c, output, std::move(expression).Compute().Reshaped(c.output_shape(output)));
  return OkStatus();
}

StatusOr<Shape> SoftmaxShape(const ShapeContext& c) {
  if (c.shape(0) == Shape()) return InvalidArgument("logits must have >= 1 dimension, but is a scalar");
  return c.shape(0);
}

// A row that outgrows the cache goes in pieces, each shifted by its own greatest element. Scaling makes up for that.
template <class T>
void SoftmaxInPieces(const T* x, T* y, int64_t columns) {
  const int64_t pieces = CeilDiv(columns, kTileElements);
  std::vector<T> shifts(pieces);
  std::vector<T> sums(pieces);
  const auto for_each_piece = [&](double nanos_per_element, const auto& visit) {
    ParallelFor(pieces, kTileElements * nanos_per_element, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        visit(i, RowTile<T>(0, 1, std::min(kTileElements, columns - i * kTileElements)), i * kTileElements);
      }
    });
  };
  for_each_piece(kNanosPerElement, [&](int64_t i, const RowTile<T>& piece, int64_t first) {
    piece.FindGreatest(x + first, &shifts[i]);
    shifts[i] = std::max(shifts[i], std::numeric_limits<T>::lowest());  // A piece may be all minus infinity.
    piece.template ByRow<formula::Sub>(x + first, &shifts[i], y + first);
    piece.Exponentiate(y + first, y + first, &sums[i]);
  });
  const RowTile<T> all(0, 1, pieces);
  std::vector<T>& scales = shifts;
  T total;
  all.Shift(shifts.data(), scales.data());
  all.Exponentiate(scales.data(), scales.data(), &total);
  all.template Combine<formula::Mul>(sums.data(), scales.data(), sums.data());
  all.Sum(sums.data(), &total);
  all.Normalize(&total, scales.data());
  for_each_piece(sizeof(T) * kNanosPerByte, [&](int64_t i, const RowTile<T>& piece, int64_t first) {
    piece.template ByRow<formula::Mul>(y + first, &scales[i], y + first);
  });
}

void SoftmaxOfLongRows(Logits& logits, int64_t columns) {
  Types<float, double>::Visit(logits.values.dtype(), [&]<class T>() {
    const double nanos_each = static_cast<double>(columns) * kNanosPerElement;
    ParallelFor(logits.values.size() / columns, nanos_each, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        SoftmaxInPieces(logits.values.data<T>() + row * columns, logits.result.data<T>() + row * columns, columns);
      }
    });
  });
}

Status Softmax(KernelContext& c) {
  if (c.device() != nullptr) return GiveOutput(c, AllRows(c.TakeInput(0)).Softmax());
  const int64_t columns = c.shape(0).dims().back();
  Logits logits(c.TakeInput(0));
  if (columns > 4 * kTileElements) {
    SoftmaxOfLongRows(logits, columns);
  } else {
    logits.ForEachTile([]<class T>(const RowTile<T>& tile, T* y, T* /*scratch*/) {
      T sums[kMostTileRows];
      tile.Exponentiate(y, y, sums);
      tile.Normalize(sums, y);
    });
  }
  SetOutput(c, 0, std::move(logits.result));
  return OkStatus();
}

Status LogSoftmax(KernelContext& c) {
  if (c.device() != nullptr) return GiveOutput(c, AllRows(c.TakeInput(0)).LogSoftmax());
  Logits logits(c.TakeInput(0));
  logits.ForEachTile([]<class T>(const RowTile<T>& tile, T* y, T* scratch) {
    T sums[kMostTileRows];
    tile.Exponentiate(y, scratch, sums);
    tile.TakeLogarithms(sums);
    tile.template ByRow<formula::Sub>(y, sums, y);
  });
  SetOutput(c, 0, std::move(logits.result));
  return OkStatus();
}

StatusOr<Shapes> CrossEntropyShapes(const ShapeContext& c) {
  const StatusOr<Shape> both = Broadcast(c.shape(0), c.shape(1));
  if (!both.ok()) return InvalidArgument("logits and labels must be broadcastable: ", c.shape(0), " vs. ", c.shape(1));
  GM_ASSIGN_OR_RETURN(const Shape matrix, WithRank(*both, 2, "The broadcast of logits and labels"));
  return Shapes{{matrix[0]}, matrix};
}

StatusOr<Tensor> Broadcasted(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Layout layout(x.shape());
  GM_RETURN_IF_ERROR(layout.BroadcastTo(shape));
  return Extract(x, layout);
}

Status CrossEntropy(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Tensor features, Broadcasted(c.TakeInput(0), c.output_shape(1)));
  GM_ASSIGN_OR_RETURN(Tensor labels, Broadcasted(c.TakeInput(1), c.output_shape(1)));
  labels = CastTo(AccumulatorOf(labels.dtype()), labels);
  if (c.device() != nullptr) {
    const AllRows rows(std::move(features));
    const Tensor sums = AllRows::Reduce<formula::Add>((rows.LogSoftmax() * labels).Compute());
    GM_RETURN_IF_ERROR(GiveOutput(c, Expression(Tensor::Zeros(sums.dtype(), {})) - sums));
    return GiveOutput(c, rows.Softmax() - labels, 1);
  }
  Logits logits(std::move(features));
  Tensor losses = Tensor::Zeros(labels.dtype(), c.output_shape(0));
  logits.ForEachTile([&]<class T>(const RowTile<T>& tile, T* y, T* exponentials) {
    const T* wanted = labels.data<T>() + tile.offset();
    T* loss = losses.data<T>() + tile.first();
    T sums[kMostTileRows];
    tile.Exponentiate(y, exponentials, sums);
    tile.Normalize(sums, exponentials);
    tile.TakeLogarithms(sums);
    tile.template ByRow<formula::Sub>(y, sums, y);
    tile.template Combine<formula::Mul>(y, wanted, y);
    tile.Sum(y, loss);
    for (int64_t row = 0; row < tile.rows(); ++row) loss[row] = 0 - loss[row];
    tile.template Combine<formula::Sub>(exponentials, wanted, y);
  });
  SetOutput(c, 0, std::move(losses));
  SetOutput(c, 1, std::move(logits.result));
  return OkStatus();
}

StatusOr<Shapes> SparseCrossEntropyShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape logits, WithRank(c.shape(0), 2, "logits"));
  GM_ASSIGN_OR_RETURN(const Shape labels, WithRank(c.shape(1), 1, "labels"));
  const StatusOr<Shape> batch = Merge({logits[0]}, labels);
  if (!batch.ok()) {
    return InvalidArgument("logits and labels must have the same first dimension, got logits shape ", logits,
                           " and labels shape ", labels);
  }
  if (logits[1] == 0) return InvalidArgument("Must have at least one class, but got logits shape ", logits);
  return Shapes{*batch, batch->Appending({logits[1]})};
}

Status SparseCrossEntropyOfAllRows(KernelContext& c, Ints places) {
  for (int64_t row = 0; row < places.size(); ++row) places[row] += row * c.input(0).dim(1);
  const AllRows rows(c.TakeInput(0));
  GM_RETURN_IF_ERROR(GiveOutput(c, Map<formula::Neg>(TakeRows(rows.LogSoftmax().Compute(), places, {}))));
  Tensor gradient = rows.Softmax().Compute();
  Tensor labelled = TakeRows(gradient, places, {});
  CombineInto<formula::Sub>(labelled, Tensor::Scalar(1));
  ScatterRows(labelled, places, 1, gradient);
  return GiveOutput(c, std::move(gradient), 1);
}

Status SparseCrossEntropy(KernelContext& c) {
  const int64_t classes = c.input(0).dim(1);
  const Ints labels = c.ints(1);
  for (const int64_t label : labels) {
    if (label < 0 || label >= classes) {
      return InvalidArgument("Received a label value of ", label, " which is outside the valid range of [0, ", classes,
                             ")");
    }
  }
  if (c.device() != nullptr) return SparseCrossEntropyOfAllRows(c, labels);
  Logits logits(c.TakeInput(0));
  Tensor losses(logits.values.dtype(), c.output_shape(0));
  logits.ForEachTile([&]<class T>(const RowTile<T>& tile, T* y, T* /*scratch*/) {
    const auto labelled = [&](int64_t row) -> T& { return y[row * classes + labels[tile.first() + row]]; };
    T* loss = losses.data<T>() + tile.first();
    for (int64_t row = 0; row < tile.rows(); ++row) loss[row] = labelled(row);
    T sums[kMostTileRows];
    tile.Exponentiate(y, y, sums);
    tile.Normalize(sums, y);
    tile.TakeLogarithms(sums);
    for (int64_t row = 0; row < tile.rows(); ++row) {
      loss[row] = sums[row] - loss[row];
      labelled(row) -= 1;
    }
  });
  SetOutput(c, 0, std::move(losses));
  SetOutput(c, 1, std::move(logits.result));
  return OkStatus();
}

}  // namespace

void AddSoftmaxOps(OpRegistry& ops) {
  ops.Add("Softmax<T: floating>(logits: T) -> (softmax: T)").OnGpu().Shape(SoftmaxShape).Kernel(Softmax);
  ops.Add("LogSoftmax<T: floating>(logits: T) -> (logsoftmax: T)").OnGpu().Shape(SoftmaxShape).Kernel(LogSoftmax);
  ops.Add("SoftmaxCrossEntropyWithLogits<T: floating>(features: T, labels: T) -> (loss: T, backprop: T)")
      .OnGpu()
      .Shape(CrossEntropyShapes)
      .Kernel(CrossEntropy);
  ops.Add(
         "SparseSoftmaxCrossEntropyWithLogits<T: floating, Tlabels: int32|int64 = int64>(features: T, labels: Tlabels) "
         "-> (loss: T, backprop: T)")
      .OnGpu()
      .Shape(SparseCrossEntropyShapes)
      .Kernel(SparseCrossEntropy);
}

}  // namespace graphmill::kernels
