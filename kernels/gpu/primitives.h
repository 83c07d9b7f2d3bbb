#pragma once

// The GPU's side of the few loops behind all kernels. The host's function of the same name calls one of these when its
// tensors lie on a GPU, after all checks. A result lies there too, other operands are brought there, and none is empty.

#include <span>

#include "common/tensor.h"
#include "kernels/array/layout.h"
#include "kernels/math/recipe.h"

namespace graphmill::kernels {

struct Convolution;
struct MatrixProduct;
struct Reducer;
struct Segments;
struct Window;
namespace formula {
struct RandomPosition;
}  // namespace formula

namespace on_gpu {

void CopyStrided(const Tensor& from, const Layout& source, Tensor& to, const Layout& target);
void GatherRows(const Tensor& from, std::span<const int64_t> rows, int64_t batches, int64_t slabs, int64_t width,
                Tensor& to);
// Combines row i of `from` into row rows[i] of `to`, in order, by the formula at that index of formula::Binary.
// Skips a negative row.
inline constexpr int kReplace = -1;
void ScatterRows(int formula, const Tensor& from, std::span<const int64_t> rows, Tensor& to);

void Follow(const Recipe& recipe, std::span<const Tensor> operands, Tensor& result);

// These see `x` as [outer, length, inner], and go along the middle axis. The first may leave some of that to do.
Tensor ReduceLeaves(const Reducer& reducer, const Tensor& x, int64_t length, int64_t inner);
void FindExtremes(const Tensor& x, bool greatest, int64_t length, int64_t inner, Tensor& positions);
void Scan(const Reducer& reducer, const Tensor& x, int64_t length, int64_t inner, bool reverse, bool exclusive,
          Tensor& y);
void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y);
// For each row of the last axis, its columns from that of the greatest element down.
Tensor Rank(const Tensor& x);
// Both tensors are seen as `rows` rows.
void Bisect(const Tensor& sorted, const Tensor& values, int64_t rows, bool after_equal, Tensor& places);

// `batches` products, whose factors are those strides apart, and whose results follow one another. `product` points
// into the three tensors, which all lie on the GPU.
void Multiply(const MatrixProduct& product, int64_t batches, int64_t a_stride, int64_t b_stride, const Tensor& c);

Tensor Convolve(const Convolution& convolution, const Tensor& x, const Tensor& filter);
Tensor InputGradient(const Convolution& convolution, const Tensor& filter, const Tensor& dy);
Tensor FilterGradient(const Convolution& convolution, const Tensor& x, const Tensor& dy);

Tensor MaxPool(const Window& window, const Tensor& x);
Tensor MeanPool(const Window& window, const Tensor& x);
Tensor MaxPoolGradient(const Window& window, const Tensor& x, const Tensor& dy);
Tensor SumPoolGradient(const Window& window, const Tensor& dy);

// `distribution` is an index in formula::FloatDistributions.
void Draw(int distribution, const formula::RandomPosition& first, Tensor& y);

// Row i of `gradient` updates row rows[i] of every variable, by the rule at that index of rule::All.
void Update(int rule, bool option, std::span<const Tensor> scalars, const Tensor& gradient,
            std::span<const int64_t> rows, std::span<Tensor* const> variables);

}  // namespace on_gpu
}  // namespace graphmill::kernels
