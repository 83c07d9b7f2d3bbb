// The gradients of the ops on sparse and ragged tensors, of which only the values have one.

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

std::vector<Gradient> ToDenseRule(const Call& f) {
  const Value dy = f.gradient();
  const Value given = GatherNd(dy, Reshape(f.input(0), {-1, SizeOf(f.input(1))}));
  return {{}, {}, SumToShapeOf(given, f.input(2), Shape::UnknownDims(1)), Sum(dy) - Sum(given)};
}

// For an op that only moves or drops values. Running it on their serial numbers shows where each came from.
std::vector<Gradient> MovedValuesRule(const Call& f) {
  const Value count = SizeOf(f.input(1));
  Operands inputs(f.inputs().begin(), f.inputs().end());
  inputs[1] = Range(count);
  return {{}, UnsortedSegmentSum(f.gradient(1), Ops(f.op(), inputs)[1], count)};
}

std::vector<Gradient> FillEmptyRowsRule(const Call& f) {
  const Values gradients = Ops("SparseFillEmptyRowsGrad", {f.output(3), f.gradient(1)});
  return {{}, gradients[0], {}, gradients[1]};
}

std::vector<Gradient> FillGradientRule(const Call& f) {
  const Value defaults = BroadcastTo(f.gradient(1), ShapeOf(f.input(1)));
  return {{}, TensorScatterUpdate(defaults, ExpandDims(f.input(0), 1), f.gradient(0))};
}

std::vector<Gradient> RaggedToSparseRule(const Call& f) {
  std::vector<Gradient> gradients(f.inputs().size());
  gradients.back() = ReshapeLike(f.gradient(1), f.inputs().back());
  return gradients;
}

// Here too serial numbers show where each value went, and -1 where the default did.
std::vector<Gradient> RaggedToDenseRule(const Call& f) {
  const Value dy = f.gradient();
  const Value count = SizeOf(f.input(1));
  Operands inputs(f.inputs().begin(), f.inputs().end());
  inputs[1] = ReshapeLike(Range(count), f.input(1));
  inputs[2] = -1;
  const Value sources =
      Op(f.op(), inputs, {{"row_partition_types", f.attr<std::vector<std::string>>("row_partition_types")}});
  return {{},
          ReshapeLike(UnsortedSegmentSum(dy, sources, count), f.input(1)),
          SumToShapeOf(Where(sources < 0, dy, 0), f.input(2), Shape::UnknownRank())};
}

Value Adjoint(const Value& matrix) { return ConjugateTranspose(matrix, {1, 0}); }

Value SparseFactorRule(const Call& f, const Value& dy) {
  const bool adjoint = f.attr<bool>("adjoint_a");
  const Value b = f.attr<bool>("adjoint_b") ? Adjoint(f.input(3)) : f.input(3);
  const Value rows = Gather(f.input(0), adjoint ? 1 : 0, 1);
  const Value depths = Gather(f.input(0), adjoint ? 0 : 1, 1);
  const Value gradient = Sum(Gather(dy, rows) * Conj(Gather(b, depths)), 1);
  return adjoint ? Conj(gradient) : gradient;
}

Value DenseFactorRule(const Call& f, const Value& dy) {
  const Value gradient = Op("SparseTensorDenseMatMul", {f.input(0), f.input(1), f.input(2), dy},
                            {{"adjoint_a", !f.attr<bool>("adjoint_a")}});
  return f.attr<bool>("adjoint_b") ? Adjoint(gradient) : gradient;
}

}  // namespace

void AddSparseRules(GradientRules& rules) {
  rules.AddJoint("SparseToDense", ToDenseRule);
  for (const char* op : {"SparseReorder", "SparseSlice"}) rules.AddJoint(op, MovedValuesRule);
  rules.AddJoint("SparseFillEmptyRows", FillEmptyRowsRule);
  rules.AddJoint("SparseFillEmptyRowsGrad", FillGradientRule);
  rules.AddJoint("RaggedTensorToSparse", RaggedToSparseRule);
  rules.AddJoint("RaggedTensorToTensor", RaggedToDenseRule);
  rules.Add("SparseTensorDenseMatMul", nullptr, SparseFactorRule, nullptr, DenseFactorRule);
}

}  // namespace graphmill
