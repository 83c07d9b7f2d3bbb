// The product of a sparse matrix and a dense one.

#include <array>

#include "kernels/array/arguments.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/sparse_tensor.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Term i adds weights[i] times row sources[i] of `dense` to row targets[i] of the product.
struct Terms {
  Rows targets;
  Rows sources;
  Tensor weights;
  Tensor dense;
};

// Adds terms that have one target, for kCount columns at a time, whose sums stay in registers. Returns the first
// column that is left.
template <class T, int kCount>
int64_t AddTerms(const Terms& terms, int64_t begin, int64_t end, int64_t column, T* target) {
  const int64_t width = terms.dense.dim(1);
  const int64_t* sources = terms.sources.data();
  const T* weights = terms.weights.data<T>();
  for (; column + kCount <= width; column += kCount) {
    std::array<T, kCount> sums;
    std::copy_n(target + column, kCount, sums.begin());
    for (int64_t i = begin; i < end; ++i) {
      const T* source = terms.dense.data<T>() + sources[i] * width + column;
#pragma GCC unroll 32
      for (int k = 0; k < kCount; ++k) sums[k] = formula::Add()(sums[k], formula::Mul()(weights[i], source[k]));
    }
    std::copy_n(sums.begin(), kCount, target + column);
  }
  return column;
}

template <class T>
void Multiply(const Terms& terms, Tensor& product) {
  const std::span<const int64_t> targets = terms.targets;
  const int64_t width = product.dim(1);
  ForEachBandOfTarget(targets, width * sizeof(T), product.dim(0), [&](int64_t first, int64_t last) {
    for (int64_t begin = 0, end = 0; begin < targets.size(); begin = end) {
      const int64_t row = targets[begin];
      while (end < targets.size() && targets[end] == row) ++end;
      if (row < first || row >= last) continue;
      T* target = product.data<T>() + row * width;
      int64_t column = AddTerms<T, 128 / sizeof(T)>(terms, begin, end, 0, target);
      column = AddTerms<T, 32 / sizeof(T)>(terms, begin, end, column, target);
      AddTerms<T, 1>(terms, begin, end, column, target);
    }
  });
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
  const int64_t count = c.input(1).size();
  Terms terms{Rows(count), Rows(count), Factor(c.input(1), adjoint_a), Factor(c.input(3), adjoint_b)};
  if (adjoint_b) {
    Layout transposed(terms.dense.shape());
    transposed.Permute(Ints{1, 0});
    terms.dense = Extract(terms.dense, transposed);
  }
  const Tensor indices = CastTo(DType::kInt64, c.input(0));
  const int64_t* index = indices.data<int64_t>();
  const std::span<int64_t> targets = terms.targets;
  const std::span<int64_t> sources = terms.sources;
  const uint64_t rows = product.dim(0);
  const uint64_t depth = terms.dense.dim(0);
  for (int64_t i = 0; i < count; ++i, index += 2) {
    const uint64_t target = targets[i] = index[adjoint_a ? 1 : 0];
    const uint64_t source = sources[i] = index[adjoint_a ? 0 : 1];
    if (target < rows && source < depth) continue;
    return InvalidArgument("a_indices[", i, "] = [", index[0], ",", index[1], "] is out of bounds: need 0 <= index < [",
                           Join(c.ints(2), ","), "]");
  }
  Union<Types<float, double, int32_t>, ComplexTypes>::Visit(product.dtype(),
                                                            [&]<class T>() { Multiply<T>(terms, product); });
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
