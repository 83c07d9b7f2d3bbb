#pragma once

#include <cstdint>
#include <span>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "common/tensor.h"

// Copies of any dtype that go by indices from data. Indices may have any integer dtype, and lie on the host.

namespace graphmill::kernels {

// Indices that have been checked. They are a copy, so a reference variable cannot change them afterwards.
using Rows = absl::InlinedVector<int64_t, 16>;

// The elements of `indices`, or for the first outside [0, limit) an error: "indices[1] = 7 is not in [0, 2)".
StatusOr<Rows> CheckedRows(const Tensor& indices, int64_t limit);

// The last axis of `indices` holds positions in the leading axes of `shape`. Gives each as a row number, as if those
// axes were one. Fails for a position outside them, or with `mark_bad` gives -1 for it.
StatusOr<Rows> CheckedNdRows(const Tensor& indices, const Shape& shape, bool mark_bad = false);

// The inverse for all the axes: an int64 matrix with the coordinates in `shape` of each of `positions`.
Tensor Coordinates(std::span<const int64_t> positions, const Shape& shape);

// Those rows of `from`, which is seen as rows of `row_shape`, along a new first axis.
Tensor TakeRows(const Tensor& from, std::span<const int64_t> rows, const Shape& row_shape);

// Shares out a scatter into `rows` of a tensor that has `limit` rows, so that no two threads meet and the order of
// the writes to each row is kept: `body(first, last)` must skip the rows outside [first, last).
void ForEachBandOfTarget(std::span<const int64_t> rows, int64_t row_bytes, int64_t limit,
                         absl::FunctionRef<void(int64_t, int64_t)> body);

// Row i of `from` replaces row rows[i] of `to`, where both are seen as rows of `width` elements. Of equal indices the
// last wins.
void ScatterRows(const Tensor& from, std::span<const int64_t> rows, int64_t width, Tensor& to);

// tf.gather: `indices` choose along `axis` of `params`, separately for each position of the first `batch_dims` axes,
// which the two have in common. `axis` and `batch_dims` may count from the back. Checks everything, and always copies.
StatusOr<Tensor> Gather(const Tensor& params, const Tensor& indices, int64_t axis = 0, int64_t batch_dims = 0);
// The shape of that, from shapes that may be partly unknown.
StatusOr<Shape> GatherShape(const Shape& params, const Shape& indices, int64_t axis = 0, int64_t batch_dims = 0);

// tf.gather_nd, and its shape, likewise. With `zeros_for_bad`, an index outside `params` gives zeros and no error.
StatusOr<Tensor> GatherNd(const Tensor& params, const Tensor& indices, bool zeros_for_bad = false);
StatusOr<Shape> GatherNdShape(const Shape& params, const Shape& indices);

}  // namespace graphmill::kernels
