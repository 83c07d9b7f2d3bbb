#include <limits>
#include <numeric>
#include <random>

#include "common/variant.h"
#include "kernels/registry.h"
#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

Tensor I(const Shape& shape, std::initializer_list<int32_t> values) { return Tensor::Of(shape, values); }
Tensor I(std::initializer_list<int32_t> values) { return Vector(values); }
Tensor Long(std::initializer_list<int64_t> values) { return Vector(values); }
Tensor S(int32_t value) { return Scalar(value); }

// 0, 1, 2, ... in the given shape.
Tensor Iota(const Shape& shape) {
  Tensor tensor(DType::kInt32, shape);
  std::iota(tensor.data<int32_t>(), tensor.data<int32_t>() + tensor.size(), 0);
  return tensor;
}

Attrs Int(const char* name, int64_t value) { return {{name, value}}; }

struct Example {
  const char* op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Attrs attrs;
};

// With every value known, the shape function must give the very shapes of the outputs, unless data decides them.
void ExpectExactShapes(const Example& example) {
  kernels::Operation operation{.def = kernels::OpRegistry::Global().Find(example.op), .attrs = example.attrs};
  for (const kernels::AttrSpec& spec : operation.def->signature.attrs) {
    if (spec.default_value && !operation.attrs.Find(spec.name)) operation.attrs.Set(spec.name, *spec.default_value);
  }
  operation.outputs.resize(example.outputs.size());
  std::vector<Tensor> values = example.inputs;
  std::vector<kernels::Input> inputs(values.size());
  for (int i = 0; i < values.size(); ++i) inputs[i].tensor = &values[i];
  const kernels::Shapes shapes = Must(operation.def->shape(kernels::ShapeContext(operation, inputs)));
  for (int i = 0; i < shapes.size(); ++i) {
    const bool count_is_open = shapes[i].rank() > 0 && shapes[i][0] == Shape::kUnknown;
    EXPECT_EQ(shapes[i].From(count_is_open), example.outputs[i].shape().From(count_is_open));
  }
}

void Check(std::initializer_list<Example> examples) {
  for (const Example& example : examples) {
    SCOPED_TRACE(Cat("Example ", &example - examples.begin(), ", of ", example.op));
    const std::vector<Tensor> outputs = Must(OpRunner().Run(example.op, example.inputs, example.attrs));
    ASSERT_EQ(outputs.size(), example.outputs.size());
    for (int i = 0; i < outputs.size(); ++i) EXPECT_THAT(outputs[i], IsTensor(example.outputs[i]));
    ExpectExactShapes(example);
  }
}

TEST(ArrayOps, ReadChangeAndFillShapes) {
  Check({
      {"Shape", {Iota({2, 0, 3})}, {I({2, 0, 3})}},
      {"ShapeN", {S(1), Iota({4})}, {Long({}), Long({4})}, {{"out_type", DType::kInt64}}},
      {"Size", {Iota({2, 3})}, {S(6)}},
      {"Rank", {Iota({2, 3})}, {S(2)}},
      {"Reshape", {Iota({2, 3}), I({-1, 2})}, {Iota({3, 2})}},
      {"Reshape", {Iota({0, 6}), Long({2, 0, -1})}, {Iota({2, 0, 3})}},
      {"Reshape", {Iota({0, 3}), I({-1, 2})}, {Iota({0, 2})}},
      {"Reshape", {Iota({0, 5}), I({0, -1, 2})}, {Iota({0, 2, 2})}},
      {"Reshape", {Iota({1}), I({})}, {S(0)}},
      {"ExpandDims", {Iota({2}), S(-1)}, {Iota({2, 1})}},
      {"Squeeze", {Iota({1, 2, 1})}, {Iota({2})}},
      {"Squeeze", {Iota({1, 2, 1})}, {Iota({1, 2})}, {{"squeeze_dims", std::vector<int64_t>{2, -1}}}},
      {"BroadcastArgs", {I({2, 1, 0}), I({3, 1})}, {I({2, 3, 0})}},
      {"BroadcastGradientArgs", {I({2, 1, 1}), I({3, 1})}, {I({1, 2}), I({0, 2})}},
      {"BroadcastGradientArgs", {I({1, 2}), I({1, 2})}, {I({}), I({})}},
      {"InvertPermutation", {I({2, 0, 1})}, {I({1, 2, 0})}},
      {"Fill", {I({1, 2}), Scalar<std::string>("a")}, {Tensor::Of<std::string>({1, 2}, {"a", "a"})}},
      {"Fill", {S(2), I({7})}, {I({7, 7})}},
      {"ZerosLike", {I({1, 2})}, {I({0, 0})}},
      {"OnesLike", {Vector({Half(3), Half(4)})}, {Vector({Half(1), Half(1)})}},
  });
}

TEST(ArrayOps, JoinAndSplit) {
  Check({
      {"Pack", {S(0), S(1)}, {Iota({2})}},
      {"Pack", {Iota({2})}, {Iota({1, 2})}},
      {"Pack", {I({0, 2}), I({1, 3})}, {Iota({2, 2})}, Int("axis", -1)},
      {"ConcatV2", {I({2, 1}, {0, 3}), Iota({2, 0}), I({2, 2}, {1, 2, 4, 5}), S(-1)}, {Iota({2, 3})}},
      {"ConcatV2", {Iota({kHuge, 0}), Iota({kHuge, 0}), S(1)}, {Iota({kHuge, 0})}},
      {"ConcatOffset", {S(1), I({2, 3}), I({2, 4}), I({2, 1})}, {I({0, 0}), I({0, 3}), I({0, 7})}},
      {"Unpack", {Iota({2, 2})}, {I({0, 1}), I({2, 3})}, Int("num", 2)},
      {"Unpack", {Iota({2, 2})}, {I({0, 2}), I({1, 3})}, {{"num", int64_t{2}}, {"axis", int64_t{-1}}}},
      {"Unpack", {Iota({0, 1, 2})}, {Iota({0, 2})}, {{"num", int64_t{1}}, {"axis", int64_t{1}}}},
      {"Unpack", {Iota({0, 2})}, {}, Int("num", 0)},
      {"Split", {S(1), Iota({2, 2})}, {I({2, 1}, {0, 2}), I({2, 1}, {1, 3})}, Int("num_split", 2)},
      {"SplitV", {Iota({4}), I({1, 0, -1}), S(0)}, {I({0}), I({}), I({1, 2, 3})}, Int("num_split", 3)},
  });
}

TEST(ArrayOps, Rearrange) {
  Check({
      {"Slice", {Iota({3, 3}), I({1, 1}), I({-1, 1})}, {I({2, 1}, {4, 7})}},
      {"Slice", {Iota({3}), I({3}), I({-1})}, {I({})}},
      {"Transpose", {Iota({2, 3}), I({-1, 0})}, {I({3, 2}, {0, 3, 1, 4, 2, 5})}},
      {"Transpose", {Iota({kHuge, 0}), I({1, 0})}, {Iota({0, kHuge})}},
      {"ReverseV2", {Iota({2, 2}), I({-1})}, {I({2, 2}, {1, 0, 3, 2})}},
      {"ReverseV2", {Iota({2, 2}), I({1, 0})}, {I({2, 2}, {3, 2, 1, 0})}},
      {"BroadcastTo", {Iota({2, 1}), I({1, 2, 2})}, {I({1, 2, 2}, {0, 0, 1, 1})}},
      {"Tile", {Iota({2, 1}), I({2, 2})}, {I({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1})}},
      {"Tile", {Iota({0, 0}), Long({kHuge, kHuge})}, {Iota({0, 0})}},
      {"Pad", {I({1, 1}, {5}), I({2, 2}, {1, 0, 1, 1})}, {I({2, 3}, {0, 0, 0, 0, 5, 0})}},
      {"PadV2", {I({}), I({1, 2}, {1, 1}), S(7)}, {I({7, 7})}},
  });
}

TEST(ArrayOps, StridedSlicesFollowPython) {
  const Tensor row = Iota({5});
  Check({
      {"StridedSlice", {row, I({1}), I({99}), I({2})}, {I({1, 3})}},
      {"StridedSlice", {row, I({-2}), I({-99}), I({-2})}, {I({3, 1})}},
      {"StridedSlice", {row, I({3}), I({1}), I({1})}, {I({})}},
      {"StridedSlice", {row, I({0}), I({2}), I({-1})}, {I({4, 3})}, Int("begin_mask", 1)},
      {"StridedSlice", {row, I({1}), I({1}), I({-1})}, {I({1, 0})}, Int("end_mask", 1)},
      {"StridedSlice", {row, I({-1}), I({0}), I({1})}, {S(4)}, Int("shrink_axis_mask", 1)},
      {"StridedSlice", {row, Long({kHuge}), Long({-kHuge - 1}), Long({-kHuge - 1})}, {I({4})}},
      {"StridedSlice", {S(3), I({0}), I({0}), I({0})}, {I({3})}, Int("new_axis_mask", 1)},
      {"StridedSlice",
       {Iota({2, 1, 3}), I({0, 0, 1}), I({0, 0, 0}), I({1, 1, 1})},
       {I({1, 2, 1}, {1, 4})},
       {{"new_axis_mask", int64_t{1}}, {"ellipsis_mask", int64_t{2}}, {"shrink_axis_mask", int64_t{4}}}},
      {"StridedSliceGrad", {I({4}), I({3}), I({0}), I({-2}), I({7, 8})}, {I({0, 8, 0, 7})}},
  });
}

TEST(ArrayOps, FollowIndices) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensor words = Vector<std::string>({"b", "a", "b"});
  Check({
      {"Gather", {Iota({3, 2}), S(2)}, {I({4, 5})}},
      {"Gather", {words, I({1, 1})}, {Vector<std::string>({"a", "a"})}},
      {"GatherV2", {Iota({2, 3}), Long({2, 0}), S(-1)}, {I({2, 2}, {2, 0, 5, 3})}},
      {"GatherV2", {Iota({2, 2, 2}), I({2, 1}, {1, 0}), S(2)}, {I({2, 2, 1}, {1, 3, 4, 6})}, Int("batch_dims", -1)},
      {"GatherV2", {Iota({kHuge, 0}), I({}), S(1)}, {Iota({kHuge, 0})}},
      {"GatherNd", {Iota({2, 3}), I({2, 2}, {1, 2, 0, 1})}, {I({5, 1})}},
      {"GatherNd", {Iota({2}), Iota({2, 0})}, {I({2, 2}, {0, 1, 0, 1})}},
      {"GatherNd", {I({8, 9}), I({2, 1}, {2, 1})}, {I({0, 9})}, {{"bad_indices_policy", std::string("IGNORE")}}},
      {"Unique", {words}, {Vector<std::string>({"b", "a"}), I({0, 1, 0})}},
      {"Unique", {Vector({nan, 0.0F, -0.0F, nan})}, {Vector({nan, 0.0F, nan}), I({0, 1, 1, 2})}},
      {"DynamicStitch", {I({3, 0}), S(3), I({5, 6}), S(7)}, {I({6, 0, 0, 7})}, Int("N", 2)},
      {"ParallelDynamicStitch", {I({1, 0}), I({2, 3}, {3, 4, 5, 0, 1, 2})}, {Iota({2, 3})}, Int("N", 1)},
  });
}

TEST(ArrayOps, MirrorShiftAndKeepDiagonals) {
  const Attrs reflect = {{"mode", "REFLECT"}};
  const Attrs symmetric = {{"mode", "SYMMETRIC"}};
  Check({
      {"MirrorPad", {Iota({3}), I({1, 2}, {2, 1})}, {I({2, 1, 0, 1, 2, 1})}, reflect},
      {"MirrorPad", {Iota({1, 2}), I({2, 2}, {1, 0, 0, 2})}, {I({2, 4}, {0, 1, 1, 0, 0, 1, 1, 0})}, symmetric},
      {"MirrorPadGrad", {Iota({6}), I({1, 2}, {2, 1})}, {I({2, 9, 4})}, reflect},
      {"MirrorPadGrad", {Iota({2, 4}), I({2, 2}, {1, 0, 0, 2})}, {I({1, 2}, {14, 14})}, symmetric},
      {"Roll", {Iota({2, 3}), Long({kHuge, -2, 3}), I({0, -1, 1})}, {I({2, 3}, {5, 3, 4, 2, 0, 1})}},
      {"ReverseSequence", {Iota({2, 3}), I({2, 0})}, {I({2, 3}, {1, 0, 2, 3, 4, 5})}, Int("seq_dim", 1)},
      {"MatrixBandPart", {Iota({4, 2}), S(1), S(0)}, {I({4, 2}, {0, 0, 2, 3, 0, 5, 0, 0})}},
      {"Diag", {I({1, 2})}, {I({2, 2}, {1, 0, 0, 2})}},
      {"DiagPart", {Iota({2, 2, 2, 2})}, {I({2, 2}, {0, 5, 10, 15})}},
      {"ConjugateTranspose", {Vector({Complex64(1, 2)}), I({0})}, {Vector({Complex64(1, -2)})}},
  });
}

TEST(ArrayOps, ChangeFormats) {
  Check({
      {"Bitcast", {S(0x20001)}, {Vector<int16_t>({1, 2})}, {{"T", DType::kInt32}, {"type", DType::kInt16}}},
      {"Bitcast", {Vector<int16_t>({1, 2})}, {S(0x20001)}, {{"T", DType::kInt16}, {"type", DType::kInt32}}},
      {"AsString", {S(-7)}, {Scalar<std::string>("-007")}, {{"width", 4}, {"fill", "0"}}},
      {"AsString", {Scalar<uint16_t>(8)}, {Scalar<std::string>("8")}, {{"fill", "+"}}},
      {"AsString", {Scalar(Complex64(1, 2))}, {Scalar<std::string>("(1.0,2.0)")}, Int("precision", 1)},
      {"DataFormatVecPermute", {Iota({4})}, {I({0, 3, 1, 2})}},
      {"DataFormatVecPermute", {Iota({2, 2})}, {I({2, 2}, {2, 3, 0, 1})}, {{"dst_format", "WHCN"}}},
      {"DataFormatDimMap", {I({0, 1, -1})}, {I({0, 2, 1})}},
  });
}

TEST(ArrayOps, FindAndPlaceElements) {
  constexpr float kInf = std::numeric_limits<float>::infinity();
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensor sorted = I({1, 4}, {1, 3, 3, 5});
  Check({
      {"Where", {I({2, 2}, {0, 1, 2, 3})}, {Tensor::Of<int64_t>({3, 2}, {0, 1, 1, 0, 1, 1})}},
      {"OneHot", {I({1, 2}), S(2), S(7), S(0)}, {I({2, 2}, {0, 7, 0, 0})}},
      {"OneHot", {I({1, -1}), S(2), S(7), S(0)}, {I({2, 2}, {0, 0, 7, 0})}, Int("axis", 0)},
      {"TopKV2", {Vector({-0.0F, -kInf, 0.0F, nan, 1.0F}), S(3)}, {Vector({nan, 1.0F, -0.0F}), I({3, 4, 0})}},
      {"TopKV2", {I({2, 2}, {4, 4, -1, 0}), S(1)}, {I({2, 1}, {4, 0}), I({2, 1}, {0, 1})}},
      {"TopKV2", {Iota({2, 0}), S(0)}, {Iota({2, 0}), Iota({2, 0})}},
      {"InTopKV2",
       {Tensor::Of<float>({4, 2}, {1, 1, 2, 1, kInf, 0, 1, 2}), I({1, 1, 0, 2}), S(1)},
       {Vector({true, false, false, false})}},
      {"LowerBound", {sorted, I({1, 3}, {0, 3, 9})}, {I({1, 3}, {0, 1, 4})}},
      {"UpperBound", {sorted, I({1, 3}, {0, 3, 9})}, {I({1, 3}, {0, 3, 4})}},
      {"Bucketize", {I({-1, 0, 5})}, {I({0, 1, 2})}, {{"boundaries", std::vector<float>{0, 2.5}}}},
      {"UniqueWithCounts", {I({5, 3, 5})}, {I({5, 3}), I({0, 1, 0}), I({2, 1})}},
      {"ListDiff", {I({5, 3, 5, 1}), I({1, 3, 3})}, {I({5, 5}), I({0, 2})}},
      {"DynamicPartition", {Iota({3}), I({2, 0, 2})}, {I({1}), I({}), I({0, 2})}, Int("num_partitions", 3)},
      {"ScatterNd", {I({2, 1}, {1, 1}), I({3, 4}), I({2})}, {I({0, 7})}},
      {"TensorScatterUpdate",
       {Iota({2, 2}), I({2, 2}, {1, 0, 2, 0}), I({8, 9})},
       {I({2, 2}, {0, 1, 8, 3})},
       {{"bad_indices_policy", "IGNORE"}}},
      {"TensorScatterSub", {Vector({true}), I({1, 1}, {0}), Vector({true})}, {Vector({false})}},
      {"TensorScatterMin", {Iota({2, 2}), I({1}), I({9, 1})}, {I({2, 2}, {0, 1, 2, 1})}},
      {"TensorStridedSliceUpdate", {Iota({3}), I({1}), I({3}), I({1}), S(9)}, {I({0, 9, 9})}},
  });
}

TEST(ArrayOps, TopKAgreesWithAStableSort) {
  std::mt19937 bits(1);
  Tensor row(DType::kInt32, {5000});
  std::ranges::generate(row.elements<int32_t>(), [&] { return static_cast<int32_t>(bits() % 400) - 200; });
  Tensor order = Iota(row.shape());
  std::ranges::stable_sort(order.elements<int32_t>(), std::greater(), [&](int i) { return row.data<int32_t>()[i]; });
  for (const int k : {1, 7, 40, 2499, 5000}) {
    EXPECT_THAT(Must(OpRunner().Run("TopKV2", {row, S(k)}))[1], IsTensor(order.View(0, {k}))) << k;
  }
}

TEST(ArrayOps, ThreadsKeepTheOrderOfAScatter) {
  constexpr int kWidth = 1 << 17;
  const Tensor updates = Iota({4, kWidth});
  const Tensor result = OpRunner()("TensorScatterUpdate", {Iota({3, kWidth}), I({4, 1}, {2, 0, 1, 2}), updates});
  EXPECT_THAT(result, IsTensor(updates.View(kWidth, {3, kWidth})));
}

TEST(ArrayOps, WorkOnSparseTensors) {
  const auto pairs = [](std::initializer_list<int64_t> values) {
    return Tensor::Of({std::ssize(values) / 2, 2}, values);
  };
  Check({
      {"SparseReshape", {pairs({0, 2, 1, 1}), Long({2, 3}), Long({-1, 2})}, {pairs({1, 0, 2, 0}), Long({3, 2})}},
      {"SparseFillEmptyRows",
       {pairs({2, 1, 0, 1, 2, 0}), I({1, 2, 3}), Long({3, 2}), S(9)},
       {pairs({0, 1, 1, 0, 2, 1, 2, 0}), I({2, 9, 1, 3}), Vector({false, true, false}), Long({2, 0, 3})}},
      {"DenseToDenseSetOperation",
       {I({2, 3}, {3, 1, 3, 2, 2, 2}), I({2, 1}, {2, 2})},
       {pairs({0, 0, 0, 1}), I({1, 3}), Long({2, 2})},
       {{"set_operation", "a-b"}}},
  });
}

TEST(ArrayOps, NameWhatIsWrong) {
  struct Mistake {
    const char* op;
    std::vector<Tensor> inputs;
    const char* phrase;
    Attrs attrs;
  };
  const Tensor matrix = Iota({2, 3});
  const Tensor row = Iota({3});
  const Mistake mistakes[] = {
      {"Shape", {Iota({kHuge, 0})}, "does not fit in int32"},
      {"MirrorPad", {row, I({1, 2}, {3, 0})}, "must be less than the dimension size", {{"mode", "REFLECT"}}},
      {"MirrorPadGrad", {row, I({1, 2}, {2, 2})}, "smaller than its paddings", {{"mode", "SYMMETRIC"}}},
      {"Roll", {row, I({1, 1}), I({0})}, "of the same size"},
      {"ReverseSequence", {matrix, I({1, 4})}, "seq_lengths[1] = 4 is not in [0, 3]", Int("seq_dim", 1)},
      {"MatrixBandPart", {matrix, S(3), S(0)}, "at most the numbers of rows and columns"},
      {"SparseReshape", {Tensor(DType::kInt64, {0, 1}), Long({0}), Long({0, -1})}, "Cannot infer the missing size"},
      {"DiagPart", {matrix}, "twice over"},
      {"Bitcast", {row}, "the last size of [3] is not 2", {{"type", DType::kInt64}}},
      {"DataFormatVecPermute", {row}, "each of the axes 'NHWC'"},
      {"DataFormatDimMap", {row}, "must determine a permutation", {{"dst_format", "NCHH"}}},
      {"OneHot", {row, S(-1), S(1), S(0)}, "depth must be non-negative"},
      {"TopKV2", {row, S(4)}, "at least k columns"},
      {"Bucketize", {row}, "sorted boundaries", {{"boundaries", std::vector<float>{1, 0}}}},
      {"DynamicPartition", {row, row}, "= 2 is not in [0, 2)", Int("num_partitions", 2)},
      {"ScatterNd", {I({1, 1}, {3}), I({1}), I({3})}, "does not index into"},
      {"TensorScatterAdd", {matrix, I({1, 1}, {0}), row}, "updates must have shape [1,3]"},
      {"Reshape", {matrix, I({4})}, "6 values, but the requested shape has 4"},
      {"Reshape", {matrix, I({4, -1})}, "requires a multiple of 4"},
      {"Reshape", {matrix, I({0, -1})}, "the requested shape has 0"},
      {"Reshape", {matrix, I({-1, -1})}, "Only one input size may be -1"},
      {"Reshape", {matrix, Long({kHuge, 2})}, "overflow"},
      {"ExpandDims", {row, I({})}, "dim must be a scalar"},
      {"ExpandDims", {Iota(Shape(Ints(Shape::kMaxRank, 1))), S(0)}, "255 dimensions"},
      {"Squeeze", {row}, "Can not squeeze dim[0]", {{"squeeze_dims", std::vector<int64_t>{0}}}},
      {"BroadcastGradientArgs", {I({2}), I({3})}, "Incompatible shapes: [2] vs. [3]"},
      {"InvertPermutation", {I({0, 0})}, "0 is duplicated"},
      {"InvertPermutation", {I({0, 2})}, "2 is not between 0 and 2"},
      {"Fill", {I({-1}), S(0)}, "Dimension -1 must be >= 0"},
      {"Fill", {I({1}), I({})}, "value must be a scalar"},
      {"Pack", {row, matrix}, "Shapes of all inputs must match"},
      {"ConcatV2", {S(0), S(0), S(0)}, "Can't concatenate scalars"},
      {"ConcatV2", {matrix, row, S(0)}, "Ranks of all input tensors should match"},
      {"ConcatV2", {matrix, Iota({2, 2}), S(0)}, "Dimension 1 in both shapes must be equal"},
      {"ConcatV2", {Iota({kHuge, 0}), Iota({1, 0}), S(0)}, "overflow"},
      {"Unpack", {matrix}, "axis = -3 not in [-2, 2)", {{"num", int64_t{2}}, {"axis", int64_t{-3}}}},
      {"Unpack", {matrix}, "must equal 3", Int("num", 3)},
      {"Split", {S(0), row}, "should evenly divide", Int("num_split", 2)},
      {"SplitV", {row, I({4, -1}), S(0)}, "add up to 4", Int("num_split", 2)},
      {"SplitV", {row, Long({kHuge, kHuge, 5}), S(0)}, "no larger than the input", Int("num_split", 3)},
      {"Slice", {row, I({2}), I({2})}, "Expected size[0] in [0, 1], but got 2"},
      {"Slice", {matrix, I({0}), I({1})}, "begin to be a vector of length 2"},
      {"StridedSlice", {row, I({3}), I({4}), I({1})}, "slice index 3 of dimension 0", Int("shrink_axis_mask", 1)},
      {"StridedSlice", {row, I({0}), I({1}), I({0})}, "strides[0] must be non-zero"},
      {"StridedSlice", {row, I({0}), I({}), I({1})}, "1D equal size tensors"},
      {"StridedSlice", {row, I({0, 0}), I({1, 1}), I({1, 1})}, "input has only 1 dims"},
      {"StridedSlice", {row, I({0, 0}), I({1, 1}), I({1, 1})}, "Multiple ellipses", Int("ellipsis_mask", 3)},
      {"StridedSliceGrad", {I({3}), I({0}), I({2}), I({1}), I({1})}, "shape of dy was [1] instead of [2]"},
      {"Transpose", {matrix, I({0, 0})}, "1 is missing from {0,0}"},
      {"ReverseV2", {row, I({0, -1})}, "axis 0 specified more than once"},
      {"BroadcastTo", {row, I({1})}, "[3] cannot be broadcast to [1]"},
      {"Tile", {row, I({-1})}, "multiples[0] >= 0"},
      {"Tile", {row, Long({kHuge})}, "overflow"},
      {"Pad", {row, I({1, 2}, {0, -1})}, "Paddings must be non-negative"},
      {"Pad", {row, Tensor::Of<int64_t>({1, 2}, {0, kHuge})}, "overflow"},
      {"PadV2", {row, I({1, 2}, {1, 1}), I({})}, "constant_values must be a scalar"},
      {"Gather", {matrix, I({0, 7})}, "indices[1] = 7 is not in [0, 2)"},
      {"Gather", {matrix, I({2, 1}, {0, -1})}, "indices[1,0] = -1 is not in [0, 2)"},
      {"Gather", {S(0), S(0)}, "must be at least rank 1"},
      {"GatherV2", {matrix, I({0, 0, 0}), S(1)}, "params.shape[0]: 2 should be equal", Int("batch_dims", 1)},
      {"GatherNd", {matrix, I({2, 2}, {0, 1, 0, 7})}, "indices[1] = [0, 7] does not index into param shape [2,3]"},
      {"GatherNd", {row, I({0, 0})}, "must be <= params rank"},
      {"Unique", {matrix}, "x must be a vector"},
      {"DynamicStitch", {I({0, -1}), I({1, 2})}, "indices[1] = -1 is not in [0, 1)", Int("N", 1)},
      {"DynamicStitch", {I({0, 1}), row}, "does not start with", Int("N", 1)},
  };
  for (const Mistake& mistake : mistakes) {
    EXPECT_THAT(OpRunner().Run(mistake.op, mistake.inputs, mistake.attrs), IsInvalid(mistake.phrase)) << mistake.op;
  }
}

TEST(ArrayOps, ResultsTooLargeForMemoryAreErrors) {
  EXPECT_THAT(OpRunner().Run("BroadcastTo", {S(0), Long({kHuge})}),
              FailsWith(absl::StatusCode::kResourceExhausted, "Out of memory"));
}

TEST(ArrayOps, ShareABufferUnlessThatWastesItOrItChanges) {
  OpRunner op;
  Tensor table = Iota({100, 4});
  const auto shares = [&](const Tensor& result) {
    return result.raw() >= table.raw() && result.raw() < table.raw() + table.bytes();
  };
  const auto rows = [&](int count) { return op("Slice", {table, I({1, 0}), I({count, 4})}); };
  EXPECT_TRUE(shares(rows(50)));
  EXPECT_FALSE(shares(rows(1)));
  EXPECT_TRUE(shares(op("Unpack", {table}, Int("num", 100))));
  EXPECT_TRUE(shares(op("Bitcast", {table}, {{"type", DType::kUInt8}})));
  table.MarkVolatile();
  EXPECT_FALSE(shares(rows(50)));
  EXPECT_FALSE(shares(op("Unpack", {table}, Int("num", 100))));
  EXPECT_TRUE(shares(op("Reshape", {table, I({-1})})));
}

TEST(ArrayOps, ZerosLikeKeepsTheStructureOfListsAndOptionals) {
  const Variant list{
      .kind = Variant::Kind::kList, .items = {I({1, 2}), Tensor(), I({3, 4}), I({5})}, .element_dtype = DType::kInt32};
  // Four to the twentieth lists, if each were visited wherever it appears.
  Tensor nested = Scalar(list);
  for (int level = 1; level <= 20; ++level) {
    nested = Scalar(Variant{.kind = Variant::Kind::kSome, .nesting = level, .items = {nested, nested, nested, nested}});
  }
  Variant zeros = OpRunner()("ZerosLike", {nested}).item<Variant>();
  while (zeros.kind == Variant::Kind::kSome) zeros = Variant(zeros.items.back().item<Variant>());
  EXPECT_EQ(zeros.element_dtype, DType::kInt32);
  ASSERT_EQ(zeros.items.size(), 4);
  EXPECT_FALSE(zeros.items[1].defined());
  EXPECT_THAT(zeros.items[2], IsTensor(I({0, 0})));
  EXPECT_THAT(zeros.items[3], IsTensor(I({0})));
  EXPECT_THAT(list.items[0], IsTensor(I({1, 2})));
}

}  // namespace
}  // namespace graphmill::test
