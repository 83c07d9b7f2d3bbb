// The gradient cases of the ops on plain tensors.

#include "client/ops.h"
#include "tests/client/gradient_cases.h"

namespace graphmill {
namespace {

using Cases = std::vector<GradientCase>;
using X = const Values&;

Cases ElementwiseCases() {
  Cases cases;
  for (const char* op :
       {"Neg", "Sign", "Square", "Sqrt", "Rsqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos", "Tanh", "Sigmoid"}) {
    AddRealAndComplex(cases, op, op, {{3}}, [op](X x) { return Op(op, {x[0] - 0.25}); });
  }
  for (const char* op : {"Abs", "Relu"})
    cases.push_back({op, {op}, Samples({{6}}), [op](X x) { return Op(op, {x[0] - 1}); }});
  for (const char* op : {"TanhGrad", "SigmoidGrad"})
    AddRealAndComplex(cases, op, op, {{3}, {3}}, [op](X x) { return Op(op, {x[0], x[1]}); });
  for (const char* op : {"Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "Pow"})
    AddRealAndComplex(cases, op, op, {{2, 1, 3}, {2, 1}}, [op](X x) { return Op(op, {x[0], x[1]}); });
  for (const char* op : {"Maximum", "Minimum", "FloorMod"})
    cases.push_back({op, {op}, Samples({{2, 1, 3}, {2, 1}}), [op](X x) { return Op(op, {x[0], x[1]}); }});

  const std::vector<std::vector<Shape>> pairs = {{{}, {}},      {{}, {2}},        {{2, 2}, {2, 2}}, {{1}, {2, 2}},
                                                 {{1, 1}, {2}}, {{2, 1}, {1, 3}}, {{0, 2}, {1, 2}}};
  for (size_t i = 0; i < pairs.size(); ++i)
    cases.push_back({Cat("Broadcasting", i), {"Mul"}, Samples(pairs[i]), [](X x) { return x[0] * x[1] * x[0]; }});
  return cases;
}

Cases OtherMathCases() {
  return {
      {"Conj", {"Conj"}, Samples({{2}}, complex128), [](X x) { return Conj(x[0]) * x[0] * x[0]; }},
      {"CastToComplex",
       {"Cast"},
       Samples({{2}}),
       [](X x) { return Cast(x[0], complex128) * Sample({}, 1, complex128); }},
      {"CastToReal", {"Cast"}, Samples({{2}}, complex128), [](X x) { return Cast(Square(x[0]), float64); }},
      {"CastToInteger", {"Cast"}, Samples({{2}}), [](X x) { return Cast(Cast(3 * x[0], int32), float64) * x[0]; }},
      {"ReluGrad",
       {"ReluGrad"},
       Samples({{6}, {6}}),
       [](X x) {
         return Op("ReluGrad", {x[0], x[1] - 1});
       }},
      {"SquareItself", {"Mul"}, Samples({{2}}), [](X x) { return x[0] * x[0]; }},
      {"PowOfAnyBase",
       {"Pow"},
       {Tensor::Of<double>({3}, {-2, 0, 1})},
       [](X x) {
         return Pow(x[0], {{0}, {1}, {2}});
       }},
      {"PowToZero", {"Pow"}, {Sample({2}), Tensor::Scalar(0.0)}, [](X x) { return Pow(x[0], x[1]); }},
      {"AddN",
       {"AddN"},
       Samples({{2}, {2}}),
       [](X x) {
         return AddN({x[0], x[1], x[0]});
       }},
      {"Where", {"SelectV2"}, Samples({{3}, {}}, {{{true}, {false}}}), [](X x) { return Where(x[2], x[0], x[1]); }},
      {"SelectRows",
       {"Select"},
       Samples({{2, 3}, {2, 3}}, {{true, false}}),
       [](X x) {
         return Op("Select", {x[2], x[0], x[1]});
       }},
  };
}

Cases ProductCases() {
  Cases cases;
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) {
      const Shape left = a ? Shape{3, 2} : Shape{2, 3};
      const Shape right = b ? Shape{1, 3} : Shape{3, 1};
      AddRealAndComplex(cases, Cat("MatMul", +a, +b), "MatMul", {left, right}, [=](X x) {
        return MatMul(x[0], x[1], {a, b});
      });
      for (const std::string op : {"BatchMatMulV2", "BatchMatMulV3"}) {
        AddRealAndComplex(cases, Cat(op, "_", +a, +b), op, {Shape{2, 1}.Appending(left), right.Inserting(0, 2)},
                          [=](X x) {
                            Attrs attrs = {{"adj_x", a}, {"adj_y", b}};
                            if (op.ends_with('3')) attrs.Set("Tout", x[0].dtype());
                            return Op(op, {x[0], x[1]}, attrs);
                          });
      }
    }
  }
  cases.push_back(
      {"BatchTimesMatrix", {"BatchMatMulV2"}, Samples({{2, 2, 3}, {3, 2}}), [](X x) { return MatMul(x[0], x[1]); }});
  cases.push_back({"Cross", {"Cross"}, Samples({{2, 3}, {2, 3}}), [](X x) { return Op("Cross", {x[0], x[1]}); }});
  return cases;
}

Cases ReductionCases() {
  Cases cases;
  const Shape shape = {2, 3, 2};
  for (const char* op : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    const auto add = [&](const char* name, const Operand& axes, bool keep_dims) {
      cases.push_back({Cat(op, name), {op}, Samples({shape}), [=](X x) {
                         return Op(op, {x[0], axes}, {{"keep_dims", keep_dims}});
                       }});
    };
    add("Last", -1, false);
    add("Ends", {-1, 0}, false);
    add("Kept", {1}, true);
    add("None", {}, false);
    cases.push_back({Cat(op, "Fed"), {op}, Samples({shape}, {{int64_t{-2}}}), [op](X x) {
                       return Op(op, {x[0], x[1]});
                     }});
  }
  for (const char* op : {"Sum", "Mean", "Prod"})
    cases.push_back({Cat(op, "_Complex"), {op}, Samples({{2, 2}}, complex128), [op](X x) {
                       return Op(op, {x[0], 0});
                     }});
  const Tensor zeros = Tensor::Of<double>({4, 3}, {2, 3, 4, 0, 3, 4, 0, 3, 0, 0, 0, 0});
  const Tensor ties = Tensor::Of<double>({4}, {1, 2, 1, 2});
  cases.insert(cases.end(), {
                                {"MeanOfAll", {"Mean"}, Samples({shape}), [](X x) { return Mean(x[0]); }},
                                {"SumOfScalar", {"Sum"}, Samples({{}}), [](X x) { return Sum(x[0]); }},
                                {"MeanOfNoRows", {"Mean"}, Samples({{0, 2}}), [](X x) { return Mean(x[0], 1); }},
                                {"ProdWithZeros", {"Prod"}, {zeros}, [](X x) { return Prod(x[0], 1); }},
                                {"Ties",
                                 {"Max", "Min"},
                                 {ties},
                                 [](X x) {
                                   return Stack({Max(x[0]), Min(x[0])});
                                 },
                                 /*twice=*/false},
                            });
  return cases;
}

Cases ArrayCases() {
  const std::vector<Tensor> matrix = Samples({{3, 4}});
  Cases cases = {
      {"IdentityN",
       {"IdentityN"},
       Samples({{2}, {3}}),
       [](X x) {
         return IdentityN({x[0], x[1]})[1];
       }},
      {"EnsureShape",
       {"EnsureShape"},
       matrix,
       [](X x) {
         return EnsureShape(x[0], {3, -1});
       }},
      {"CheckNumerics", {"CheckNumerics"}, matrix, [](X x) { return CheckNumerics(x[0], "x"); }},
      {"Print",
       {"Print"},
       matrix,
       [](X x) {
         return Op("Print", {x[0], x[0]}, {{"first_n", 0}});
       }},
      {"Default",
       {"PlaceholderWithDefault"},
       matrix,
       [](X x) {
         return PlaceholderWithDefault(x[0], {-1, 4});
       }},
      {"Fill",
       {"Fill"},
       Samples({{}}),
       [](X x) {
         return Fill({2, 3}, x[0]);
       }},
      {"Range", {"Range"}, Samples({{}, {}, {}}), [](X x) { return Range(x[0], x[1] + 4, x[2]); }},
      {"Reshape",
       {"Reshape"},
       matrix,
       [](X x) {
         return Reshape(x[0], {2, -1});
       }},
      {"ExpandDims", {"ExpandDims"}, matrix, [](X x) { return ExpandDims(x[0], 1); }},
      {"Squeeze", {"Squeeze"}, Samples({{1, 2, 1}}), [](X x) { return Squeeze(x[0]); }},
      {"BroadcastTo",
       {"BroadcastTo"},
       Samples({{3, 1}}),
       [](X x) {
         return BroadcastTo(x[0], {2, 3, 2});
       }},
      {"Reverse", {"ReverseV2"}, matrix, [](X x) { return Reverse(x[0], {-1}); }},
      {"Transpose",
       {"Transpose"},
       Samples({{2, 3, 2}}),
       [](X x) {
         return Transpose(x[0], {1, 2, 0});
       }},
      {"TransposeFed", {"Transpose"}, Samples({{2, 3, 2}}, {{-1, 0, 1}}), [](X x) { return Transpose(x[0], x[1]); }},
      {"Tile",
       {"Tile"},
       Samples({{2, 3}}),
       [](X x) {
         return Tile(x[0], {3, 2});
       }},
      {"Slice",
       {"Slice"},
       matrix,
       [](X x) {
         return Slice(x[0], {1, 1}, {-1, 2});
       }},
      {"Pad",
       {"Pad"},
       matrix,
       [](X x) {
         return Pad(x[0], {{1, 0}, {2, 1}});
       }},
      {"PadWithValue",
       {"PadV2"},
       Samples({{2}, {}}),
       [](X x) {
         return Pad(x[0], Constant({{1, 2}}, int64), x[1]);
       }},
      {"Index",
       {"StridedSlice", "StridedSliceGrad"},
       matrix,
       [](X x) {
         return x[0][{Span{1}, kNewAxis, Span{.step = -2}}];
       }},
      {"IndexFed",
       {"StridedSlice"},
       Samples({{3, 4}}, {int64_t{-2}}),
       [](X x) {
         return x[0][{kEllipsis, x[1]}];
       }},
      {"Stack",
       {"Pack"},
       Samples({{3}, {3}}),
       [](X x) {
         return Stack({x[0], x[1], x[0]}, -1);
       }},
      {"Unstack", {"Unpack"}, matrix, [](X x) { return Unstack(x[0], 1, 4)[2]; }},
      {"Concat",
       {"ConcatV2"},
       Samples({{2, 1}, {2, 0}, {2, 3}}),
       [](X x) {
         return Concat({x[0], x[1], x[2]}, -1);
       }},
      {"ConcatFed",
       {"ConcatV2"},
       Samples({{2, 1}, {2, 3}}, {int64_t{1}}),
       [](X x) {
         return Concat({x[0], x[1]}, x[2]);
       }},
      {"Split", {"Split"}, matrix, [](X x) { return Split(x[0], 2, 1)[1]; }},
      {"SplitBySizes",
       {"SplitV"},
       matrix,
       [](X x) {
         return SplitBySizes(x[0], {1, -1})[1];
       }},
  };
  for (const char* op : {"Identity", "Snapshot", "GuaranteeConst"})
    cases.push_back({op, {op}, matrix, [op](X x) { return Op(op, {x[0]}); }});
  return cases;
}

Cases GatherCases() {
  const Shape cube = {2, 3, 2};
  const Operand picks = {{2, 0, 2}, {1, 1, 0}};
  const Operand positions = {{1, 2}, {0, 0}, {1, 2}};
  Cases cases = {
      {"Gather",
       {"Gather"},
       Samples({{3, 2}}, {picks}),
       [](X x) {
         return Op("Gather", {x[0], x[1]});
       }},
      {"GatherRow",
       {"GatherV2"},
       Samples({cube}),
       [](X x) {
         return Gather(x[0], 1) * Gather(x[0], {0, 1});
       }},
      {"GatherNoRows",
       {"GatherV2"},
       Samples({cube}),
       [](X x) {
         return Gather(x[0], Zeros({2, 0}, int32));
       }},
      {"GatherInside", {"GatherV2"}, Samples({cube}, {picks}), [](X x) { return Gather(x[0], x[1], -2); }},
      {"GatherFedAxis", {"GatherV2"}, Samples({cube}, {-1}), [](X x) { return Gather(x[0], 1, x[1]); }},
      {"GatherBatches", {"GatherV2"}, Samples({{2, 2, 3}}, {picks}), [](X x) { return Gather(x[0], x[1], 2, -1); }},
      {"GatherNd", {"GatherNd"}, Samples({cube}, {positions}), [](X x) { return GatherNd(x[0], x[1]); }},
      {"GatherNdElement",
       {"GatherNd"},
       Samples({cube}),
       [](X x) {
         return GatherNd(x[0], {1, 2, 1});
       }},
      {"GatherNdIgnoring",
       {"GatherNd"},
       Samples({cube}),
       [](X x) {
         return Op("GatherNd", {x[0], {{0, 3}, {1, 1}}}, {{"bad_indices_policy", "IGNORE"}});
       }},
      {"SegmentSum",
       {"UnsortedSegmentSum"},
       Samples({{3, 2}}),
       [](X x) {
         return UnsortedSegmentSum(x[0], {2, 0, 2}, 4);
       }},
      {"SegmentSumDropping",
       {"UnsortedSegmentSum"},
       Samples({cube}, {{{0, -1, 1}, {-5, 0, 0}}}),
       [](X x) { return UnsortedSegmentSum(x[0], x[1], 2); }},
      {"Unique",
       {"Unique"},
       Samples({{3}}),
       [](X x) {
         return Unique(Gather(x[0], {2, 2, 0, 1, 0})).first;
       }},
  };
  for (const char* op : {"DynamicStitch", "ParallelDynamicStitch"}) {
    cases.push_back({op, {op}, Samples({{3, 2}, {2}}, {{2, 0, 1}, 2}), [op](X x) {
                       return Op(op, {x[2], x[3], x[0], x[1]});
                     }});
  }

  const auto add_on_variable = [&](const char* name, const char* op, const Operands& indices, Attrs attrs = {}) {
    attrs.Set("dtype", float64);
    const auto function = [=](X x) { return Op(op, Operands(x.begin(), x.end()), attrs); };
    cases.push_back({name, {op}, Samples({cube}, indices), function, /*twice=*/true, /*variables=*/true});
  };
  add_on_variable("ReadVariable", "ReadVariableOp", {});
  add_on_variable("VariableRows", "ResourceGather", {{{1, 0}, {1, 1}}});
  add_on_variable("VariableBatches", "ResourceGather", {picks}, {{"batch_dims", 1}});
  add_on_variable("VariablePositions", "ResourceGatherNd", {positions});
  return cases;
}

// Each multiplies x by something that stays the same when x moves a little.
Cases StoppingCases() {
  Cases cases;
  const auto add = [&](const char* op, const std::function<Operands(const Value&)>& inputs, const Attrs& attrs = {}) {
    const auto function = [=](X x) { return x[0] * Sum(Cast(Op(op, inputs(x[0]), attrs), float64)); };
    cases.push_back({op, {op}, Samples({{4}}), function});
  };
  const auto shape = [](const Value& x) { return Op("Shape", {x}); };
  for (const char* op : {"Floor", "ZerosLike", "OnesLike", "Shape", "ShapeN", "Size", "Rank"})
    add(op, [](const Value& x) { return Operands{x}; });
  for (const char* op : {"FloorDiv", "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"})
    add(op, [](const Value& x) { return Operands{x, 1}; });
  for (const char* op : {"LogicalAnd", "LogicalOr"}) add(op, [](const Value& x) { return Operands{x < 1, true}; });
  for (const char* op : {"All", "Any"}) add(op, [](const Value& x) { return Operands{x < 1, 0}; });
  for (const char* op : {"ArgMax", "ArgMin"}) add(op, [](const Value& x) { return Operands{x, 0}; });
  for (const char* op : {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "BroadcastArgs", "BroadcastGradientArgs"})
    add(op, [=](const Value& x) { return Operands{shape(x), {1}}; });
  add("LogicalNot", [](const Value& x) { return Operands{x < 1}; });
  add("Invert", [=](const Value& x) { return Operands{shape(x)}; });
  add("InvertPermutation", [](const Value& x) { return Operands{Range(SizeOf(x))}; });
  add("ConcatOffset", [=](const Value& x) { return Operands{0, shape(x), shape(x)}; });
  add("RandomUniformInt", [=](const Value& x) { return Operands{shape(x), 1, 2}; });
  for (const char* op : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"})
    add(op, [=](const Value& x) { return Operands{shape(x) * 0}; }, {{"dtype", float64}});
  for (const char* op : {"StopGradient", "PreventGradient"})
    add(op, [](const Value& x) { return Operands{Cast(x < 1, float64)}; });
  add("FakeParam", [](const Value&) { return Operands(); }, {{"dtype", float64}, {"shape", Shape{0}}});
  cases.push_back({"VariableShape",
                   {"VariableShape"},
                   Samples({{2}}),
                   [](X x) { return Cast(Op("VariableShape", {x[0]}), float64); },
                   /*twice=*/true,
                   /*variables=*/true});
  return cases;
}

const bool kAdded = std::ranges::all_of(
    std::array{ElementwiseCases, OtherMathCases, ProductCases, ReductionCases, ArrayCases, GatherCases, StoppingCases},
    AddGradientCases);

}  // namespace
}  // namespace graphmill
