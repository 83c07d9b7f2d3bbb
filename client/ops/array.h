#pragma once

#include <optional>
#include <utility>

#include "client/op.h"

namespace graphmill {

// A `shape` is an integer vector: a Shape, ShapeOf(x), or braces that may hold scalar values, as in {n, 3}.
Value Fill(const Operand& shape, const Operand& value);
Value Zeros(const Operand& shape, DType dtype = float32);
Value Ones(const Operand& shape, DType dtype = float32);
Value ZerosLike(const Operand& x);
Value OnesLike(const Operand& x);
Value Range(const Operand& end);
Value Range(const Operand& begin, const Operand& end, const Operand& step = 1);

struct RandomOptions {
  DType dtype = float32;
  std::optional<int64_t> seed = {};  // Makes each run of the program draw the same sequence.
  Value key = {};  // A vector of two integers. If it is given, the numbers depend on it alone, not on earlier draws.
};

// From [0, 1) or [low, high). An integer dtype needs the second form.
Value RandomUniform(const Operand& shape, const RandomOptions& options = {});
Value RandomUniform(const Operand& shape, const Operand& low, const Operand& high, const RandomOptions& options = {});
// With mean 0 and deviation 1. The truncated form draws again what lies beyond 2.
Value RandomNormal(const Operand& shape, const RandomOptions& options = {});
Value TruncatedNormal(const Operand& shape, const RandomOptions& options = {});
// Puts the rows in a random order. It has no gradient.
Value Shuffle(const Operand& x, std::optional<int64_t> seed = std::nullopt);

// Constants, where the static shape tells.
Value ShapeOf(const Operand& x, DType dtype = int32);
Value SizeOf(const Operand& x, DType dtype = int32);
Value RankOf(const Operand& x);

Value BroadcastShapes(const Operand& a, const Operand& b);

Value Identity(const Operand& x);
Values IdentityN(const Operands& xs, Location where = Location());  // None is ready before all are.
Value Snapshot(const Operand& x);  // Unlike Identity, never sees later writes to a reference variable.
Value StopGradient(const Operand& x);
// Makes it an error, with that message, to differentiate through the result.
Value PreventGradient(const Operand& x, std::string_view message);
// Gives x, unless a step feeds something of that shape in its place.
Value PlaceholderWithDefault(const Operand& x, const Shape& shape);

Value Reshape(const Operand& x, const Operand& shape);  // One size may be -1, for whatever fits.
Value ExpandDims(const Operand& x, const Operand& axis);
Value Squeeze(const Operand& x, const std::vector<int64_t>& axes = {});  // By default, all those of size 1.
Value BroadcastTo(const Operand& x, const Operand& shape);
Value Transpose(const Operand& x);  // Reverses the order of the axes.
Value Transpose(const Operand& x, const Operand& order);
Value InvertPermutation(const Operand& order);
Value Reverse(const Operand& x, const Operand& axes);  // Takes a vector of axes.
Value Tile(const Operand& x, const Operand& multiples);

// `widths` has {before, after} for each axis. The value defaults to zero.
Value Pad(const Operand& x, const Operand& widths);
Value Pad(const Operand& x, const Operand& widths, const Operand& value);

// A size of -1 reaches to the end. Value::operator[] is the more general way.
Value Slice(const Operand& x, const Operand& begin, const Operand& sizes);

// Along an existing axis.
Value Concat(const Operands& parts, const Operand& axis = 0);
Values Split(const Operand& x, int count, const Operand& axis = 0);
Values SplitBySizes(const Operand& x, const Operand& sizes, const Operand& axis = 0);  // One may be -1, for the rest.

// Along a new axis. Unstack needs a `count` if the size of that axis is not known.
Value Stack(const Operands& items, int axis = 0, Location where = Location());
Values Unstack(const Operand& x, int axis = 0, std::optional<int> count = std::nullopt);

// Replaces `axis` by the shape of `indices`. The first `batch_dims` axes of the two are paired instead.
Value Gather(const Operand& x, const Operand& indices, const Operand& axis = 0, int batch_dims = 0);
// The last axis of `positions` holds coordinates in the leading axes of x.
Value GatherNd(const Operand& x, const Operand& positions);
// Puts parts[k][i] in row indices[k][i]. The last to claim a row gets it.
Value DynamicStitch(const Operands& indices, const Operands& parts, Location where = Location());
// The distinct elements of a vector in order of appearance, and for each element its position among them.
std::pair<Value, Value> Unique(const Operand& x);

}  // namespace graphmill
