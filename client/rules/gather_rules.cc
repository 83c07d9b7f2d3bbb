// The gradients of ops that move rows by index. Gathering and summing by segment are each other's gradients.

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

// Of a tensor, or of the variable that a handle refers to.
Value ShapeOfSource(const Value& source, DType dtype) {
  if (source.dtype() != DType::kResource) return ShapeOf(source, dtype);
  if (!source.is_eager() && source.node().op() == "VarHandleOp") {
    if (const Shape shape = source.node().attr<Shape>("shape"); shape.fully_known()) return Constant(shape, dtype);
  }
  return Op("VariableShape", {source}, {{"out_type", dtype}});
}

IndexedSlices GatheredRows(const Call& f, const Value& dy) {
  const Value& indices = f.input(1);
  const Value shape = ShapeOfSource(f.input(0), int32);
  if (indices.rank() == 1) return {dy, indices, shape};
  if (indices.shape() == Shape()) return {ExpandDims(dy, 0), ExpandDims(indices, 0), shape};
  const Value flat = Reshape(indices, {-1});
  return {Reshape(dy, Concat({ShapeOf(flat), shape[Span{1}]})), flat, shape};
}

// Sees the source as [batches, groups, length, width] and the indices as [batches, count], and numbers all its rows.
Value GatheredAlong(const Call& f, const Value& dy, const Value& given_axis) {
  const Value& indices = f.input(1);
  const Value shape = ShapeOfSource(f.input(0), int64);
  const Value axis = FromFront(given_axis, SizeOf(shape));
  const Value batch_dims = FromFront(Constant(f.attr<int64_t>("batch_dims")), RankOf(indices));
  const Value batches = Prod(shape[Span{.end = batch_dims}]);
  const Value groups = Prod(shape[Span{batch_dims, axis}]);
  const Value length = shape[axis];
  const Value width = Prod(shape[Span{axis + 1}]);
  const Value count = Prod(ShapeOf(indices, int64)[Span{batch_dims}]);
  const Value starts = Reshape(Range(batches * groups) * length, {batches, groups, 1});
  const Value rows = starts + Reshape(Cast(indices, int64), {batches, 1, count});
  const Value values = Reshape(dy, {batches, groups, count, width});
  return Reshape(UnsortedSegmentSum(values, rows, batches * groups * length), shape);
}

Gradient GatherV2Rule(const Call& f, const Value& dy) {
  const std::optional<Tensor> axis = KnownValue(f.input(2));
  const bool is_first = axis && (ToInts(*axis)[0] == 0 || ToInts(*axis)[0] == -f.input(0).rank());
  return is_first ? Gradient(GatheredRows(f, dy)) : GatheredAlong(f, dy, f.input(2));
}

Gradient ResourceGatherRule(const Call& f, const Value& dy) {
  const int64_t batch_dims = f.attr<int64_t>("batch_dims");
  return batch_dims == 0 ? Gradient(GatheredRows(f, dy)) : GatheredAlong(f, dy, Constant(batch_dims));
}

// Numbers the positions as the rows of a tensor whose indexed axes are flattened.
Value GatherNdRule(const Call& f, const Value& dy) {
  const Value positions = Cast(f.input(1), int64);
  const Value shape = ShapeOfSource(f.input(0), int64);
  const Value depth = ShapeOf(positions)[-1];
  const Value sizes = shape[Span{.end = depth}];
  const Value axes = Range(depth);
  const Value strides = Prod(Where(axes > ExpandDims(axes, 1), sizes, 1), 1);
  Value rows = Sum(positions * strides, -1);
  if (const auto* policy = f.attrs().Find<std::string>("bad_indices_policy"); policy != nullptr && *policy == "IGNORE")
    rows = Where(All((positions >= 0) & (positions < sizes), -1), rows, -1);
  return Reshape(UnsortedSegmentSum(dy, rows, Prod(sizes)), shape);
}

// A row that a later one replaced has no gradient. Stitching the rows' serial numbers shows which they are.
std::vector<Gradient> StitchRule(const Call& f) {
  const int count = static_cast<int>(f.attr<int64_t>("N"));
  const Operands indices(f.inputs().begin(), f.inputs().begin() + count);
  Operands serials;
  Value next = Constant(0);
  for (const Operand& part : indices) {
    const Value first = std::exchange(next, next + SizeOf(part));
    serials.emplace_back(Reshape(Range(first, next), ShapeOf(part)));
  }
  const Value winners = DynamicStitch(indices, serials);
  const Value rows = AfterRowOfZeros(f.gradient());
  std::vector<Gradient> gradients(f.inputs().size());
  for (int i = 0; i < count; ++i) {
    if (f.wants(count + i))
      gradients[count + i] = Gather(rows, Where(Gather(winners, indices[i]) == serials[i], indices[i] + 1, 0));
  }
  return gradients;
}

// Each distinct element came from its first appearance, which is the last to claim its place when going backwards.
Value UniqueRule(const Call& f, const Value& dy) {
  const Value places = Cast(f.output(1), int32);
  const Value size = SizeOf(places);
  return UnsortedSegmentSum(dy, DynamicStitch({Reverse(places, {0})}, {Range(size - 1, -1, -1)}), size);
}

}  // namespace

void AddGatherRules(GradientRules& rules) {
  rules.Add("Gather", GatheredRows);
  rules.Add("GatherV2", GatherV2Rule);
  rules.Add("ResourceGather", ResourceGatherRule);
  for (const char* op : {"GatherNd", "ResourceGatherNd"}) rules.Add(op, GatherNdRule);
  for (const char* op : {"DynamicStitch", "ParallelDynamicStitch"}) rules.AddJoint(op, StitchRule);
  for (const char* op : {"Unique", "UniqueWithCounts"}) rules.Add(op, UniqueRule);
}

}  // namespace graphmill
