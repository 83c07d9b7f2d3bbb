// Eigen's product expressions build a kernel for every case that they might meet, so this calls the two beneath them:
// one for a matrix and a vector, and one for complex matrices.

#include <algorithm>

#include <Eigen/Core>

#include "kernels/math/simd/blocked_product.h"
#include "kernels/math/simd/install.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

// Up to this many multiplications, packing the factors costs more than it saves.
constexpr int64_t kSmallProduct = 200;

// A few long rows are quicker as dot products than by transposing the other factor, a few columns of which meet them
// all.
constexpr int64_t kFewRows = 4;
constexpr int64_t kLongDotProduct = 128;
constexpr int64_t kColumnsInCache = 8;

using Eigen::ColMajor;
using Eigen::Index;
using Eigen::RowMajor;
using Factor = MatrixProduct::Factor;

template <class T>
void MultiplyDirectly(const MatrixProduct& p) {
  const auto multiply_add = [](T sum, T x, T y) { return formula::Add()(sum, formula::Mul()(x, y)); };
  const int64_t a_step = p.a.across();
  const int64_t columns = p.columns;
  for (int64_t row = 0; row < p.rows; ++row) {
    const T* a = static_cast<const T*>(p.a.data) + row * p.a.down();
    const T* b = static_cast<const T*>(p.b.data);
    T* c = static_cast<T*>(p.c) + row * p.c_stride;
    if (p.b.transposed || columns < 8) {
      for (int64_t column = 0; column < columns; ++column, b += p.b.across()) {
        T sum(0);
        for (int64_t k = 0; k < p.depth; ++k) sum = multiply_add(sum, a[k * a_step], b[k * p.b.down()]);
        c[column] = sum;
      }
      continue;
    }
    std::fill_n(c, columns, T{0});
    for (int64_t k = 0; k < p.depth; ++k, b += p.b.stride) {
      const T scale = a[k * a_step];
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) c[column] = multiply_add(c[column], scale, b[column]);
    }
  }
}

// y += matrix * x
template <class T, int kOrder>
void AddMatrixTimesVector(const Factor& matrix, int64_t rows, int64_t depth, const void* x, void* y) {
  using Matrix = Eigen::internal::const_blas_data_mapper<T, Index, kOrder>;
  using Vector = Eigen::internal::const_blas_data_mapper<T, Index, kOrder == RowMajor ? ColMajor : RowMajor>;
  Eigen::internal::general_matrix_vector_product<Index, T, Matrix, kOrder, false, T, Vector, false>::run(
      rows, depth, Matrix(static_cast<const T*>(matrix.data), matrix.stride), Vector(static_cast<const T*>(x), 1),
      static_cast<T*>(y), 1, T{1});
}

// c += a * b
template <class T, int kOrderOfA, int kOrderOfB>
void AddMatrixTimesMatrix(const MatrixProduct& p) {
  Eigen::internal::gemm_blocking_space<RowMajor, T, T, Eigen::Dynamic, Eigen::Dynamic, Eigen::Dynamic> blocking(
      p.rows, p.columns, p.depth, /*num_threads=*/1, /*l3_blocking=*/true);
  Eigen::internal::general_matrix_matrix_product<Index, T, kOrderOfA, false, T, kOrderOfB, false, RowMajor, 1>::run(
      p.rows, p.columns, p.depth, static_cast<const T*>(p.a.data), p.a.stride, static_cast<const T*>(p.b.data),
      p.b.stride, static_cast<T*>(p.c), 1, p.c_stride, T{1}, blocking);
}

template <class T>
void Multiply(const MatrixProduct& p) {
  if constexpr (!formula::Complex<T>) {
    if (p.row_offsets != nullptr) return BlockedProduct<T>::Multiply(p);
  }
  if (p.depth <= kSmallProduct && p.rows * p.columns <= kSmallProduct &&
      p.rows * p.columns * p.depth <= kSmallProduct) {
    return MultiplyDirectly<T>(p);
  }
  const auto clear = [&] {
    for (int64_t row = 0; row < p.rows; ++row) std::fill_n(static_cast<T*>(p.c) + row * p.c_stride, p.columns, T{0});
  };
  if constexpr (!std::integral<T>) {
    constexpr auto kByRows = AddMatrixTimesVector<T, RowMajor>;
    constexpr auto kByColumns = AddMatrixTimesVector<T, ColMajor>;
    if (p.columns == 1 && p.b.down() == 1 && p.c_stride == 1) {
      std::fill_n(static_cast<T*>(p.c), p.rows, T{0});
      return (p.a.transposed ? kByColumns : kByRows)(p.a, p.rows, p.depth, p.b.data, p.c);
    }
    if (p.rows == 1 && p.a.across() == 1) {
      clear();
      return (p.b.transposed ? kByRows : kByColumns)(p.b, p.columns, p.depth, p.a.data, p.c);
    }
    if (p.rows <= kFewRows && p.a.across() == 1 && p.b.transposed && p.depth >= kLongDotProduct) {
      clear();
      for (int64_t column = 0; column < p.columns; column += kColumnsInCache) {
        for (int64_t row = 0; row < p.rows; ++row) {
          const MatrixProduct part =
              p.Part(sizeof(T), {row, 1}, {0, p.depth}, {column, std::min(kColumnsInCache, p.columns - column)});
          kByRows(part.b, part.columns, part.depth, part.a.data, part.c);
        }
      }
      return;
    }
  }
  if constexpr (formula::Complex<T>) {
    clear();
    if (p.a.transposed)
      return (p.b.transposed ? AddMatrixTimesMatrix<T, ColMajor, ColMajor>
                             : AddMatrixTimesMatrix<T, ColMajor, RowMajor>)(p);
    (p.b.transposed ? AddMatrixTimesMatrix<T, RowMajor, ColMajor> : AddMatrixTimesMatrix<T, RowMajor, RowMajor>)(p);
  } else {
    BlockedProduct<T>::Multiply(p);
  }
}

}  // namespace

template <>
void Installer<kSet>::Products(LoopTable& table) {
  ForEachType(NumericTypes(), [&]<class T>() {
    if constexpr (kIsBuilt<kSet, T, Types<float, double, int32_t, int64_t, Complex64, Complex128>>) {
      if constexpr (!std::integral<T>) {
        table.product[kDTypeOf<T>] = Multiply<T>;
      } else if constexpr (sizeof(T) >= 4) {
        table.product[kDTypeOf<T>] = Multiply<std::make_unsigned_t<T>>;
      } else {
        table.product[kDTypeOf<T>] = MultiplyDirectly<std::make_unsigned_t<T>>;
      }
    }
  });
}

}  // namespace graphmill::kernels
