#pragma once

#include "client/ops/index.h"

// Finding elements, and putting elements in chosen places. Gather() and its kin are in client/ops/array.h.

namespace graphmill {

struct OneHotOptions {
  DType dtype = float32;
  Operand on = 1;
  Operand off = 0;
  int axis = -1;  // Of the result.
};

// Adds an axis of size `depth`, which is `on` at each index. An index outside it turns nothing on.
Value OneHot(const Operand& indices, const Operand& depth, const OneHotOptions& options = {});

// The coordinates of the elements that are not zero or false, a row for each.
Value ArgWhere(const Operand& x);

struct Selection {
  Value values;
  Value indices;
};

// The k greatest along the last axis, in descending order. Of equals the earlier comes first, and NaN is the greatest.
Selection TopK(const Operand& x, const Operand& k);
// For each row of float32 `scores`, whether fewer than k are greater than the one that its target names.
Value InTopK(const Operand& scores, const Operand& targets, const Operand& k);

// Where each row of `values` would go in that row of the matrix `sorted`: before its equals, or after them.
Value LowerBound(const Operand& sorted, const Operand& values);
Value UpperBound(const Operand& sorted, const Operand& values);
// For each element, how many of the ascending `boundaries` it has reached.
Value Bucketize(const Operand& x, const std::vector<float>& boundaries);

// The elements of the vector x that y lacks, in order.
Selection SetDifference(const Operand& x, const Operand& y);

struct Distinct {
  Value values;   // The distinct ones, in order of appearance.
  Value indices;  // For each element, its position among them.
  Value counts;
};
Distinct UniqueWithCounts(const Operand& x);

// Deals each row of x to the one of `count` parts that `parts` names. DynamicStitch() puts them back.
Values DynamicPartition(const Operand& x, const Operand& parts, int count);

// In all of these, `positions` are as for GatherNd(), and `updates` has the shape that it would give.
Value ScatterNd(const Operand& positions, const Operand& updates, const Operand& shape);  // Adds them to zeros.
// A changed copy of x. Of updates for one place, the last wins.
Value TensorScatterUpdate(const Operand& x, const Operand& positions, const Operand& updates);
Value TensorScatterAdd(const Operand& x, const Operand& positions, const Operand& updates);
Value TensorScatterSub(const Operand& x, const Operand& positions, const Operand& updates);
Value TensorScatterMin(const Operand& x, const Operand& positions, const Operand& updates);
Value TensorScatterMax(const Operand& x, const Operand& positions, const Operand& updates);

// A copy of x in which x[index] is `value`, broadcast.
Value UpdateSlice(const Operand& x, const Index& index, const Operand& value);

}  // namespace graphmill
