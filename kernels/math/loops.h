#pragma once

// The inner loops of all arithmetic, built for the CPU that the process finds itself on. They take plain pointers of
// any alignment, run on the calling thread and check nothing. An elementwise result may be written exactly over an
// operand of the same type, but must not overlap one otherwise.

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/math/binary_formulas.h"

namespace graphmill::kernels {

// How many tiles of size `b` cover `a`.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// y[i] = f(x[i])
using UnaryLoop = void (*)(const void* x, void* y, int64_t count);

// z[i] = f(x[i * x_step], y[i * y_step]). Steps are 0 or 1, and both 0 only for one element. Returns false, with z
// unspecified, if the formula refuses an element of y.
using BinaryLoop = bool (*)(const void* x, int64_t x_step, const void* y, int64_t y_step, void* z, int64_t count);

// These reduce a matrix that is not empty, in an order that depends only on its shape.
struct ReduceLoops {
  // y[r] = the reduction of row r.
  void (*each_row)(const void* x, int64_t rows, int64_t columns, void* y);
  // y[c] = the reduction of column c. Rows start `stride` elements apart.
  void (*each_column)(const void* x, int64_t rows, int64_t columns, int64_t stride, void* y);
  // The same for the rows whose numbers are listed.
  void (*listed_rows)(const void* x, const int64_t* list, int64_t rows, int64_t columns, int64_t stride, void* y);
  // Sets each element to the reduction of nothing.
  void (*fill_identity)(void* y, int64_t count);

  // The last two take no more columns than this.
  static constexpr int64_t kMostColumns = 256;
  // For sums and products: row r of y = the reduction of the rows of x up to r. Both have that stride, of either sign.
  void (*scan)(const void* x, int64_t rows, int64_t columns, int64_t stride, void* y);
  // For extremes: positions[c] = the first row that holds the extreme of column c. NaN never wins.
  void (*find)(const void* x, int64_t rows, int64_t columns, int64_t stride, int64_t* positions);
};

// z[i] = condition[i] ? x[i * x_step] : y[i * y_step], where steps are 0 or 1.
using SelectLoop = void (*)(const void* condition, const void* x, int64_t x_step, const void* y, int64_t y_step,
                            void* z, int64_t count);

namespace formula {
struct RandomPosition;
}  // namespace formula

// Gives the four words of each of `blocks` random blocks, after rounding their number up to a multiple of kRandomGrain.
using RandomLoop = void (*)(const formula::RandomPosition& first, int64_t blocks, uint32_t* words);
inline constexpr int64_t kRandomGrain = 16;

// c = a * b, where c has `rows` by `columns` elements, and no size is 0.
struct MatrixProduct {
  struct Factor {
    // The distances to the factor's next row and next column.
    int64_t down() const { return transposed ? 1 : stride; }
    int64_t across() const { return transposed ? stride : 1; }

    const void* data;
    int64_t stride;   // Between the rows as they are stored.
    bool transposed;  // What is stored is the transpose of the factor.
  };

  int64_t rows, depth, columns;
  Factor a, b;
  void* c;
  int64_t c_stride;

  // If these are given, element (i, k) of `a` is a.data[row_offsets[i] + depth_offsets[k]]. Not for complex numbers, or
  // integers narrower than 32 bits.
  const int64_t* row_offsets = nullptr;
  const int64_t* depth_offsets = nullptr;

  // The product of some of the rows, a stretch of the depth, and some of the columns. An element has `bytes`.
  struct Range {
    int64_t first, count;
  };
  MatrixProduct Part(int64_t bytes, Range some_rows, Range stretch, Range some_columns) const {
    MatrixProduct part = *this;
    part.rows = some_rows.count;
    part.depth = stretch.count;
    part.columns = some_columns.count;
    if (row_offsets == nullptr) {
      part.a.data =
          static_cast<const std::byte*>(a.data) + (some_rows.first * a.down() + stretch.first * a.across()) * bytes;
    } else {
      part.row_offsets += some_rows.first;
      part.depth_offsets += stretch.first;
    }
    part.b.data =
        static_cast<const std::byte*>(b.data) + (stretch.first * b.down() + some_columns.first * b.across()) * bytes;
    part.c = static_cast<std::byte*>(c) + (some_rows.first * c_stride + some_columns.first) * bytes;
    return part;
  }
};
using ProductLoop = void (*)(const MatrixProduct& product);

template <class Entry>
class ByDType {
 public:
  Entry& operator[](DType dtype) { return entries_[static_cast<int>(dtype)]; }
  const Entry& operator[](DType dtype) const { return entries_[static_cast<int>(dtype)]; }

 private:
  std::array<Entry, static_cast<int>(DType::kUInt64) + 1> entries_{};
};

template <class Formulas, class Entry>
class ByFormula {
 public:
  template <class F>
  ByDType<Entry>& of() {
    return entries_[Formulas::template kIndexOf<F>];
  }
  template <class F>
  const ByDType<Entry>& of() const {
    return entries_[Formulas::template kIndexOf<F>];
  }
  const ByDType<Entry>& at(int index) const { return entries_[index]; }

 private:
  std::array<ByDType<Entry>, Formulas::kSize> entries_;
};

// For example, Loops().binary.of<formula::Mul>()[dtype]. An entry is null for a type that the formula lacks.
struct LoopTable {
  ByFormula<formula::Unary, UnaryLoop> unary;
  ByFormula<formula::Binary, BinaryLoop> binary;
  ByDType<ByDType<UnaryLoop>> cast;    // From, then to: every pair of different plain types.
  std::array<SelectLoop, 9> select{};  // By the size of an element: 1, 2, 4 or 8 bytes.
  RandomLoop random = nullptr;

  // Half and bfloat16 are missing from these, because long sums must be kept in float.
  ByFormula<formula::Reducers, ReduceLoops> reduce;
  ByDType<ProductLoop> product;
};

// Thread-safe.
const LoopTable& Loops();

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// Those that this build has and this CPU can run, narrowest first. Loops() starts with the last.
std::vector<InstructionSet> AvailableInstructionSets();

// The one that Loops() is built for.
InstructionSet CurrentInstructionSet();

// Switches to one of them, for kernels that are made from now on. No kernel may be running.
void UseInstructionSet(InstructionSet set);

}  // namespace graphmill::kernels
