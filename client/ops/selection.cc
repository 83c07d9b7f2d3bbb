#include "client/ops/selection.h"

namespace graphmill {
namespace {

Selection AsSelection(const Values& outputs) { return {outputs[0], outputs[1]}; }

}  // namespace

Value OneHot(const Operand& indices, const Operand& depth, const OneHotOptions& options) {
  return Op("OneHot", {indices, depth, options.on, options.off}, {{"T", options.dtype}, {"axis", options.axis}});
}

Value ArgWhere(const Operand& x) { return Op("Where", {x.As()}, {}, x.where()); }

Selection TopK(const Operand& x, const Operand& k) { return AsSelection(Ops("TopKV2", {x, k})); }

Value InTopK(const Operand& scores, const Operand& targets, const Operand& k) {
  return Op("InTopKV2", {scores, targets, k});
}

Value LowerBound(const Operand& sorted, const Operand& values) { return Op("LowerBound", {sorted, values}); }
Value UpperBound(const Operand& sorted, const Operand& values) { return Op("UpperBound", {sorted, values}); }

Value Bucketize(const Operand& x, const std::vector<float>& boundaries) {
  return Op("Bucketize", {x}, {{"boundaries", boundaries}});
}

Selection SetDifference(const Operand& x, const Operand& y) { return AsSelection(Ops("ListDiff", {x, y})); }

Distinct UniqueWithCounts(const Operand& x) {
  const Values outputs = Ops("UniqueWithCounts", {x});
  return {outputs[0], outputs[1], outputs[2]};
}

Values DynamicPartition(const Operand& x, const Operand& parts, int count) {
  return Ops("DynamicPartition", {x, parts}, {{"num_partitions", count}});
}

Value ScatterNd(const Operand& positions, const Operand& updates, const Operand& shape) {
  const CalledAt caller(positions);
  const Value coordinates = positions.As(shape.is_literal() ? DType::kInvalid : shape.dtype());
  const Value sizes = shape.As(coordinates.dtype());
  return Op("ScatterNd", {coordinates, updates, sizes}).SetShape(SpelledShape(sizes));
}

Value TensorScatterUpdate(const Operand& x, const Operand& positions, const Operand& updates) {
  return Op("TensorScatterUpdate", {x, positions, updates});
}

Value TensorScatterAdd(const Operand& x, const Operand& positions, const Operand& updates) {
  return Op("TensorScatterAdd", {x, positions, updates});
}

Value TensorScatterSub(const Operand& x, const Operand& positions, const Operand& updates) {
  return Op("TensorScatterSub", {x, positions, updates});
}

Value TensorScatterMin(const Operand& x, const Operand& positions, const Operand& updates) {
  return Op("TensorScatterMin", {x, positions, updates});
}

Value TensorScatterMax(const Operand& x, const Operand& positions, const Operand& updates) {
  return Op("TensorScatterMax", {x, positions, updates});
}

Value UpdateSlice(const Operand& x, const Index& index, const Operand& value) {
  const CalledAt caller(x);
  return index.Apply("TensorStridedSliceUpdate", x.As(), Constant(value, x.dtype()));
}

}  // namespace graphmill
