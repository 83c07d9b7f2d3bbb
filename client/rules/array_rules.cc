// The gradients of ops that make tensors, pass them on, or rearrange them.

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

void AddIdentityRules(GradientRules& rules) {
  for (const char* op :
       {"Identity", "Snapshot", "GuaranteeConst", "PlaceholderWithDefault", "EnsureShape", "Print", "ReadVariableOp"}) {
    rules.Add(op, [](const Call&, const Value& dy) { return dy; });
  }
  rules.AddJoint("IdentityN", [](const Call& f) {
    std::vector<Gradient> gradients(f.inputs().size());
    for (int i = 0; i < gradients.size(); ++i) {
      if (f.has_gradient(i)) gradients[i] = f.gradient(i);
    }
    return gradients;
  });
  rules.Add("CheckNumerics", [](const Call& f, const Value& dy) {
    return CheckNumerics(dy, Cat("Gradient of ", f.attr<std::string>("message")));
  });
  for (const char* op : {"StopGradient", "Bitcast"}) rules.Add(op);
  rules.Add("PreventGradient", [](const Call& f, const Value& /*dy*/) -> Gradient {
    CalledAt(Location()).Fail(NotFound("Gradient explicitly disabled. Reason: ", f.attr<std::string>("message")));
  });
}

void AddSourceRules(GradientRules& rules) {
  rules.Add("Fill", nullptr, [](const Call& f, const Value& dy) { return ReshapeLike(Sum(dy), f.input(1)); });
  rules.Add(
      "Range", [](const Call&, const Value& dy) { return Sum(dy); }, nullptr,
      [](const Call&, const Value& dy) { return Sum(dy * Cast(Range(SizeOf(dy)), dy.dtype())); });
  // These depend on shapes alone, or on chance.
  for (const char* op : {"ZerosLike", "OnesLike", "Shape", "ShapeN", "Size", "Rank", "VariableShape", "BroadcastArgs",
                         "BroadcastGradientArgs", "ConcatOffset", "InvertPermutation", "FakeParam", "RandomUniform",
                         "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"}) {
    rules.Add(op);
  }
}

// Splits each axis into its repeats and its original size, and sums over the former.
Value TileRule(const Call& f, const Value& dy) {
  const Value& multiples = f.input(1);
  const Value sizes = Reshape(Stack({multiples, ShapeOf(f.input(0), multiples.dtype())}, 1), {-1});
  return Sum(Reshape(dy, sizes), Range(0, SizeOf(sizes), 2));
}

GradientRules::InputRule WithSameArguments(const char* op) {
  return [op](const Call& f, const Value& dy) {
    Operands inputs(f.inputs().begin(), f.inputs().end());
    inputs[0] = dy;
    return Op(op, inputs, KernelAttrs(f));
  };
}

void AddLayoutRules(GradientRules& rules) {
  for (const char* op : {"Reshape", "ExpandDims", "Squeeze"})
    rules.Add(op, [](const Call& f, const Value& dy) { return ReshapeLike(dy, f.input(0)); });
  rules.Add("BroadcastTo", [](const Call& f, const Value& dy) { return SumToShapeOf(dy, f.input(0), dy.shape()); });
  rules.Add("ReverseV2", [](const Call& f, const Value& dy) { return Reverse(dy, f.input(1)); });
  for (const char* op : {"Transpose", "ConjugateTranspose"}) {
    rules.Add(op, [op](const Call& f, const Value& dy) {
      return Op(op, {dy, InvertPermutation(FromFront(f.input(1), RankOf(dy)))});
    });
  }
  rules.Add("Roll", [](const Call& f, const Value& dy) { return Roll(dy, -f.input(1), f.input(2)); });
  for (const auto& pair : {std::pair{"SpaceToBatchND", "BatchToSpaceND"}, {"BatchToSpaceND", "SpaceToBatchND"}}) {
    rules.Add(pair.first, [inverse = pair.second](const Call& f, const Value& dy) {
      return Op(inverse, {dy, f.input(1), f.input(2)});
    });
  }
  // The gradient of each of these is the other op, with the same arguments.
  for (const auto& pair : {std::pair{"MirrorPad", "MirrorPadGrad"},
                           {"Diag", "DiagPart"},
                           {"MatrixBandPart", "MatrixBandPart"},
                           {"ReverseSequence", "ReverseSequence"}}) {
    rules.Add(pair.first, WithSameArguments(pair.second));
    rules.Add(pair.second, WithSameArguments(pair.first));
  }
  rules.Add("Tile", TileRule);
}

Attrs SliceMasksOf(const Call& f) {
  Attrs masks;
  for (const auto& [name, value] : f.attrs()) {
    if (name.ends_with("_mask")) masks.Set(name, value);
  }
  return masks;
}

Value StridedSliceRule(const Call& f, const Value& dy) {
  const DType dtype = f.input(1).dtype() == int64 ? int64 : int32;
  const auto bound = [&](int input) { return Cast(f.input(input), dtype); };
  return Op("StridedSliceGrad", {ShapeOf(f.input(0), dtype), bound(1), bound(2), bound(3), dy}, SliceMasksOf(f));
}

Value SliceRule(const Call& f, const Value& dy) {
  const Value& before = f.input(1);
  const Value margins = ShapeOf(f.input(0), before.dtype()) - ShapeOf(dy, before.dtype());
  return Pad(dy, Stack({before, margins - before}, 1));
}

Value PadRule(const Call& f, const Value& dy) {
  const Value& widths = f.input(1);
  return Slice(dy, widths[{kAll, 0}], ShapeOf(f.input(0), widths.dtype()));
}

Value PaddingValueRule(const Call& f, const Value& dy) {
  return Sum(Where(Pad(Zeros(ShapeOf(f.input(0)), bool_), f.input(1), true), dy, 0));
}

Value SameSliceOf(const Call& f, const Value& dy) {
  return Op("StridedSlice", {dy, f.input(1), f.input(2), f.input(3)}, SliceMasksOf(f));
}

Value WithSliceZeroed(const Call& f, const Value& dy) {
  return Op("TensorStridedSliceUpdate", {dy, f.input(1), f.input(2), f.input(3), 0}, SliceMasksOf(f));
}

void AddSliceRules(GradientRules& rules) {
  rules.Add("Slice", SliceRule);
  rules.Add("Pad", PadRule);
  rules.Add("PadV2", PadRule, nullptr, PaddingValueRule);
  rules.Add("StridedSlice", StridedSliceRule);
  rules.Add("StridedSliceGrad", nullptr, nullptr, nullptr, nullptr, SameSliceOf);
  rules.Add("TensorStridedSliceUpdate", WithSliceZeroed, nullptr, nullptr, nullptr, [](const Call& f, const Value& dy) {
    const Value slice = SameSliceOf(f, dy);
    return SumToShapeOf(slice, f.input(4), slice.shape());
  });
}

Operands OutputGradients(const Call& f) {
  Operands gradients;
  for (int i = 0; i < f.outputs().size(); ++i) gradients.emplace_back(f.gradient(i));
  return gradients;
}

std::vector<Gradient> AsGradients(const Values& values) { return {values.begin(), values.end()}; }

std::vector<Gradient> ConcatRule(const Call& f) {
  const Value& axis = f.inputs().back();
  const std::optional<Tensor> known = KnownValue(axis);
  Operands sizes;
  for (const Value& part : std::span(f.inputs()).first(f.inputs().size() - 1)) {
    const int64_t size = known ? part.dim(static_cast<int>(ToInts(*known)[0])) : Shape::kUnknown;
    sizes.push_back(size != Shape::kUnknown ? Operand(size) : Operand(ShapeOf(part, int64)[axis]));
  }
  return AsGradients(SplitBySizes(f.gradient(), sizes, Cast(axis, int32)));
}

void AddJoinRules(GradientRules& rules) {
  const auto axis = [](const Call& f) { return static_cast<int>(f.attr<int64_t>("axis")); };
  rules.AddJoint("Pack", [=](const Call& f) { return AsGradients(Unstack(f.gradient(), axis(f), f.inputs().size())); });
  rules.AddJoint("Unpack", [=](const Call& f) { return AsGradients({Stack(OutputGradients(f), axis(f))}); });
  rules.AddJoint("ConcatV2", ConcatRule);
  rules.AddJoint("Split", [](const Call& f) { return AsGradients({{}, Concat(OutputGradients(f), f.input(0))}); });
  rules.AddJoint("SplitV", [](const Call& f) { return AsGradients({Concat(OutputGradients(f), f.input(2))}); });
}

}  // namespace

void AddArrayRules(GradientRules& rules) {
  AddIdentityRules(rules);
  AddSourceRules(rules);
  AddLayoutRules(rules);
  AddSliceRules(rules);
  AddJoinRules(rules);
}

}  // namespace graphmill
