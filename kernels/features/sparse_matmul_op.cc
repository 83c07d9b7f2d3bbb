// The product of a sparse matrix and a dense one.

#include <array>
#include <atomic>

#include "kernels/array/arguments.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/sparse_tensor.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Term i adds weights[i] times a row of `dense` to a row of the product.
struct Terms {
  int64_t target(int64_t i) const { return targets[2 * i]; }
  int64_t source(int64_t i) const { return sources[2 * i]; }

  // The two columns of the indices.
  const int64_t* targets;
  const int64_t* sources;
  Tensor weights;
  Tensor dense;
};

// Adds terms that have one target, from `column` on. It goes kCount columns at a time, whose sums stay in registers.
template <class T, int kCount>
[[gnu::always_inline]] inline void AddTerms(const Terms& terms, int64_t begin, int64_t end, int64_t column,
                                            int64_t width, T* target) {
  const T* weights = terms.weights.data<T>();
  for (; column + kCount <= width; column += kCount) {
    std::array<T, kCount> sums;
#pragma GCC unroll 32
    for (int k = 0; k < kCount; ++k) sums[k] = target[column + k];
    for (int64_t i = begin; i < end; ++i) {
      const T* source = terms.dense.data<T>() + terms.source(i) * width + column;
#pragma GCC unroll 32
      for (int k = 0; k < kCount; ++k) sums[k] = formula::Add()(sums[k], formula::Mul()(weights[i], source[k]));
    }
#pragma GCC unroll 32
    for (int k = 0; k < kCount; ++k) target[column + k] = sums[k];
  }
  if constexpr (kCount > 1) {
    if (column < width) AddTerms<T, kCount / 2>(terms, begin, end, column, width, target);
  }
}

// Adds the terms for the rows in [first, last). Returns the first term that is out of bounds, or how many there are.
template <class T>
int64_t AddBand(const Terms& terms, int64_t first, int64_t last, Tensor& product) {
  constexpr int kColumnsAtOnce = formula::Complex<T> ? 1 : 128 / sizeof(T);
  const int64_t count = terms.weights.size();
  const uint64_t rows = product.dim(0);
  const uint64_t depth = terms.dense.dim(0);
  const int64_t width = product.dim(1);
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    const int64_t row = terms.target(begin);
    if (row >= rows) return begin;
    for (; end < count && terms.target(end) == row; ++end) {
      if (terms.source(end) >= depth) return end;
    }
    if (row < first || row >= last) continue;
    AddTerms<T, kColumnsAtOnce>(terms, begin, end, 0, width, product.data<T>() + row * width);
  }
  return count;
}

StatusOr<Shape> ProductShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c));
  if (!indices.CompatibleWith({Shape::kUnknown, 2})) return InvalidArgument("'a' has ", indices[1], " axes, not 2");
  GM_ASSIGN_OR_RETURN(Shape b, WithRank(c.shape(3), 2, "'b'"));
  Shape a = Shape::UnknownDims(2);
  if (c.value(2) != nullptr) {
    // The sizes of a sparse matrix may multiply to more than a dense one's can.
    a = Shape(c.value(2)->elements<int64_t>());
    if (a[0] < 0 || a[1] < 0) return InvalidArgument("The shape of 'a' has a negative size");
  }
  if (c.attr<bool>("adjoint_a")) std::swap(a[0], a[1]);
  if (c.attr<bool>("adjoint_b")) std::swap(b[0], b[1]);
  if (Shape{a[1]}.CompatibleWith({b[0]})) return Shape{a[0], b[1]};
  return InvalidArgument("Cannot multiply A and B because inner dimension does not match: ", a[1], " vs. ", b[0]);
}

Tensor Factor(Tensor x, bool conjugate) {
  x = CastTo(AccumulatorOf(x.dtype()), x);
  if (!conjugate || !ComplexTypes::kSet.contains(x.dtype())) return x;
  x = x.Clone();
  MapInPlace<formula::Conj>(x);
  return x;
}

Status SparseTimesDense(KernelContext& c) {
  const DType dtype = c.op().outputs[0].dtype;
  Tensor product = Tensor::Zeros(AccumulatorOf(dtype), c.output_shape(0));
  if (product.size() == 0 || c.input(3).size() == 0) return SetOutput(c, 0, CastTo(dtype, std::move(product)));

  const bool adjoint_a = c.attr<bool>("adjoint_a");
  const bool adjoint_b = c.attr<bool>("adjoint_b");
  const Tensor indices = CastTo(DType::kInt64, c.input(0)).Frozen();
  const int64_t* index = indices.data<int64_t>();
  Terms terms{index, index + 1, Factor(c.input(1), adjoint_a), Factor(c.input(3), adjoint_b)};
  if (adjoint_a) std::swap(terms.targets, terms.sources);
  if (adjoint_b) {
    Layout transposed(terms.dense.shape());
    transposed.Permute(Ints{1, 0});
    terms.dense = Extract(terms.dense, transposed);
  }
  // Each band of rows reads all the indices, which only long rows repay, and so stops at the same one.
  const int64_t row_bytes = product.bytes() / product.dim(0);
  const int64_t bands = std::clamp<int64_t>(row_bytes / 256, 1, 4);
  const int64_t height = CeilDiv(product.dim(0), bands);
  const double nanos = static_cast<double>(indices.dim(0)) * (1 + row_bytes * kNanosPerByte);
  std::atomic<int64_t> stopped_at = 0;
  Union<Types<float, double, int32_t>, ComplexTypes>::Visit(product.dtype(), [&]<class T>() {
    ParallelFor(bands, nanos / bands, [&](int64_t begin, int64_t end) {
      stopped_at = AddBand<T>(terms, begin * height, end * height, product);
    });
  });
  if (const int64_t bad = stopped_at; bad < indices.dim(0)) {
    return InvalidArgument("a_indices[", bad, "] = [", Join(ToInts(indices.Row(bad)), ","),
                           "] is out of bounds: need 0 <= index < [", Join(c.ints(2), ","), "]");
  }
  return SetOutput(c, 0, CastTo(dtype, std::move(product)));
}

}  // namespace

void AddSparseMatMulOp(OpRegistry& ops) {
  ops.Add(
         "SparseTensorDenseMatMul<T: floating|complex|int32, Tindices: int32|int64 = int64, adjoint_a: bool = false,"
         " adjoint_b: bool = false>(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T)")
      .Shape(ProductShape)
      .Kernel(SparseTimesDense);
}

}  // namespace graphmill::kernels
