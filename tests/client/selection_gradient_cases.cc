// The gradient cases of client/ops/layout.h and client/ops/selection.h.

#include "client/ops.h"
#include "tests/client/gradient_cases.h"

namespace graphmill {
namespace {

using X = const Values&;

std::vector<GradientCase> LayoutCases() {
  const std::vector<Tensor> matrix = Samples({{2, 3}});
  return {
      {"Bitcast", {"Bitcast"}, matrix, [](X x) { return x[0] + 0 * Bitcast(x[0], float64); }},
      {"ConjugateTranspose",
       {"ConjugateTranspose"},
       Samples({{2, 1, 3}}, complex128),
       [](X x) {
         return ConjugateTranspose(x[0], {2, 0, -2});
       }},
      {"Reflect",
       {"MirrorPad", "MirrorPadGrad"},
       matrix,
       [](X x) {
         return MirrorPad(x[0], {{1, 0}, {2, 1}});
       }},
      {"Symmetric",
       {"MirrorPad"},
       matrix,
       [](X x) {
         return MirrorPad(x[0], {{1, 2}, {0, 3}}, true);
       }},
      {"SpaceToBatch",
       {"SpaceToBatchND", "BatchToSpaceND"},
       matrix,
       [](X x) {
         return Op("SpaceToBatchND", {x[0], std::vector{2}, Tensor::Of<int>({1, 2}, {1, 2})});
       }},
      {"Roll",
       {"Roll"},
       matrix,
       [](X x) {
         return Roll(x[0], {1, -4}, {0, -1});
       }},
      {"ReverseSequence",
       {"ReverseSequence"},
       matrix,
       [](X x) {
         return ReverseSequence(x[0], {2, 3});
       }},
      {"BandPart", {"MatrixBandPart"}, matrix, [](X x) { return BandPart(x[0], 0, 1); }},
      {"Diag", {"Diag", "DiagPart"}, Samples({{3}}), [](X x) { return Diag(x[0]); }},
  };
}

std::vector<GradientCase> SelectionCases() {
  const std::vector<Tensor> vector = Samples({{3}});
  std::vector<GradientCase> cases = {
      {"TopK", {"TopKV2"}, Samples({{2, 1, 4}}), [](X x) { return TopK(x[0], 2).values; }},
      {"SetDifference",
       {"ListDiff"},
       vector,
       [](X x) {
         return SetDifference(x[0], x[0][Span{1, 2}]).values;
       }},
      {"UniqueWithCounts",
       {"UniqueWithCounts"},
       vector,
       [](X x) {
         return UniqueWithCounts(Gather(x[0], {2, 0, 2})).values;
       }},
      {"DynamicPartition",
       {"DynamicPartition"},
       Samples({{2, 2, 2}}),
       [](X x) {
         return DynamicPartition(x[0], {{1, 0}, {1, 1}}, 3)[1];
       }},
      {"OneHot",
       {"OneHot"},
       Samples({{}, {}}),
       [](X x) {
         return OneHot({2, -1}, 3, {.dtype = float64, .on = x[0], .off = x[1], .axis = 0});
       }},
      {"SparseFillEmptyRows",
       {"SparseFillEmptyRows", "SparseFillEmptyRowsGrad"},
       Samples({{2}, {}}),
       [](X x) {
         return Ops("SparseFillEmptyRows", {{{3, 0}, {1, 1}}, x[0], {4, 2}, x[1]})[1];
       }},
      {"SparseToDense",
       {"SparseToDense"},
       Samples({{2}, {}, {}}),
       [](X x) {
         return Op("SparseToDense", {{{0, 1}, {2, 0}}, {3, 2}, x[0], x[1]}) *
                Op("SparseToDense", {1, Constant({2}), x[2], x[1]});
       }},
      {"SparseReorderAndSlice",
       {"SparseReorder", "SparseSlice"},
       Samples({{3}}),
       [](X x) {
         const Values sorted = Ops("SparseReorder", {{{2, 0}, {0, 1}, {1, 1}}, x[0], {3, 2}});
         return Ops("SparseSlice", {sorted[0], sorted[1], {3, 2}, {1, 0}, {2, 2}})[1];
       }},
      {"SparseTensorDenseMatMul",
       {"SparseTensorDenseMatMul"},
       Samples({{3}, {3, 2}}, complex128),
       [](X x) {
         const Value indices = Constant({{0, 2}, {1, 0}, {1, 2}});
         const Value y = Op("SparseTensorDenseMatMul", {indices, x[0], {2, 3}, x[1]});
         return Op("SparseTensorDenseMatMul", {indices, x[0], {2, 3}, y}, {{"adjoint_a", true}, {"adjoint_b", true}});
       }},
      {"Ragged",
       {"RaggedTensorToSparse", "RaggedTensorToTensor"},
       Samples({{4}, {}}),
       [](X x) {
         const Value splits = Constant({0, 3, 4});
         const Value values = Ops("RaggedTensorToSparse", {splits, x[0]})[1];
         return Op("RaggedTensorToTensor", {{2, 2}, values, x[1], splits},
                   {{"row_partition_types", std::vector<std::string>{"ROW_SPLITS"}}});
       }},
      {"ScatterNd",
       {"ScatterNd"},
       vector,
       [](X x) {
         return ScatterNd({{1, 0}, {0, 1}, {1, 0}}, x[0], {2, 2});
       }},
      {"UpdateSlice",
       {"TensorStridedSliceUpdate"},
       Samples({{2, 3}, {2}}),
       [](X x) {
         return UpdateSlice(x[0], {kAll, Span{.step = 2}}, x[1]);
       }},
  };
  for (const auto& each : {std::pair{"TensorScatterUpdate", &TensorScatterUpdate},
                           {"TensorScatterAdd", TensorScatterAdd},
                           {"TensorScatterSub", TensorScatterSub},
                           {"TensorScatterMin", TensorScatterMin},
                           {"TensorScatterMax", TensorScatterMax}}) {
    cases.push_back({each.first, {each.first}, Samples({{3, 2}, {3, 2}}), [scatter = each.second](X x) {
                       return scatter(x[0], Reshape({2, 0, 2}, {3, 1}), x[1]);
                     }});
  }
  return cases;
}

const bool kAdded = AddGradientCases(LayoutCases) && AddGradientCases(SelectionCases);

}  // namespace
}  // namespace graphmill
