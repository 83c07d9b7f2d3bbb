#pragma once

// Reductions over groups of rows. Row i of the result comes from the rows of `x` whose id is i.

#include <optional>

#include "client/op.h"

namespace graphmill {

// `ids` is a sorted vector. A segment without rows gives 0, or 1 for a product.
Value SegmentSum(const Operand& x, const Operand& ids);
Value SegmentMean(const Operand& x, const Operand& ids);
Value SegmentProd(const Operand& x, const Operand& ids);
Value SegmentMax(const Operand& x, const Operand& ids);
Value SegmentMin(const Operand& x, const Operand& ids);

// `ids` has the leading axes of x, in any order, and a negative one leaves its row out. There are `count` segments. The
// extreme of one without rows is the furthest finite number.
Value UnsortedSegmentSum(const Operand& x, const Operand& ids, const Operand& count);
Value UnsortedSegmentProd(const Operand& x, const Operand& ids, const Operand& count);
Value UnsortedSegmentMax(const Operand& x, const Operand& ids, const Operand& count);
Value UnsortedSegmentMin(const Operand& x, const Operand& ids, const Operand& count);

// As the sorted forms on Gather(x, rows), which is never made. The last divides each sum by the root of its number of
// terms. Their gradients are sparse.
Value SparseSegmentSum(const Operand& x, const Operand& rows, const Operand& ids,
                       const std::optional<Operand>& count = std::nullopt);
Value SparseSegmentMean(const Operand& x, const Operand& rows, const Operand& ids,
                        const std::optional<Operand>& count = std::nullopt);
Value SparseSegmentSqrtN(const Operand& x, const Operand& rows, const Operand& ids,
                         const std::optional<Operand>& count = std::nullopt);

}  // namespace graphmill
