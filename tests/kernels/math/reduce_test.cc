#include <cmath>

#include "tests/kernels/math/fixture.h"

namespace graphmill::test {
namespace {

using kernels::CastTo;

class ReducingOps : public OnEachInstructionSet {};
INSTANTIATE_TEST_SUITE_P(Math, ReducingOps, OnEachInstructionSet::All());

Tensor Filled(const Shape& shape, float value) {
  Tensor tensor(DType::kFloat, shape);
  std::ranges::fill(tensor.elements<float>(), value);
  return tensor;
}

TEST_P(ReducingOps, SumAlongEverySetOfAxes) {
  for (const Shape& shape : {Shape{}, {3, 1, 4, 2, 5}, {2, 8269}, {5501, 3}, {2, 67, 530}, {3, 0, 2}}) {
    const Tensor x = SmallNumbers(shape);
    for (int mask = 0; mask < 1 << shape.rank(); ++mask) {
      Shape kept = shape;
      Ints axes;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if ((mask >> axis & 1) == 0) continue;
        kept[axis] = 1;
        axes.push_back(axis % 2 == 0 ? axis : axis - shape.rank());
      }
      Tensor expected = Tensor::Zeros(DType::kDouble, kept);
      for (int64_t i = 0; i < x.size(); ++i)
        expected.data<double>()[BroadcastSource(kept, shape, i)] += x.data<double>()[i];
      const Tensor indices = Must(FromInts(DType::kInt64, {std::ssize(axes)}, axes));
      EXPECT_THAT(op("Sum", {x, indices}, {{"keep_dims", true}}), IsTensor(expected))
          << Cat(shape, " along ", Join(axes, ","));
    }
  }
}

TEST_P(ReducingOps, GiveTheSameOnEveryType) {
  const Tensor x = SmallNumbers({5, 77});
  for (const DType dtype : DTypesOf(RealTypes::kSet)) {
    for (const char* name : {"Sum", "Mean", "Max", "Min", "ArgMax", "ArgMin"}) {
      for (const int axis : {0, 1}) {
        const Tensor y = op(name, {CastTo(dtype, x), Scalar(axis)});
        EXPECT_THAT(y, IsTensor(CastTo(y.dtype(), op(name, {x, Scalar(axis)})), 1e-6)) << Cat(name, " of ", dtype);
      }
    }
  }
}

TEST_P(ReducingOps, KeepLongSumsPrecise) {
  constexpr int64_t kCount = 1 << 22;
  const Tensor tenths = Filled({kCount, 2}, 0.1F);
  const Tensor ids = Tensor::Zeros(DType::kInt32, {kCount});
  EXPECT_THAT(op("Sum", {tenths, Vector({0, 1})}), IsTensor(Scalar(0.2F * kCount), 2e-6));
  EXPECT_THAT(op("Sum", {tenths, Scalar(0)}), IsTensor(Filled({2}, 0.1F * kCount), 2e-6));
  EXPECT_THAT(op("UnsortedSegmentSum", {tenths, ids, Scalar(1)}), IsTensor(Filled({1, 2}, 0.1F * kCount), 1e-4));
  EXPECT_THAT(op("Cumsum", {tenths, Scalar(0)}).Row(kCount - 1), IsTensor(Filled({2}, 0.1F * kCount), 2e-6));
  EXPECT_THAT(op("L2Loss", {tenths}), IsTensor(Scalar(0.01F * kCount), 2e-6));
  EXPECT_THAT(op("Sum", {CastTo(DType::kHalf, Filled({10000}, 1)), Scalar(0)}), IsTensor(Scalar(Half(10000))));
}

TEST_P(ReducingOps, FindAnExtremeOrNanAtAnyPosition) {
  for (int position = 0; position < 149; ++position) {
    for (const auto& [name, value] : {std::pair("Max", 2.0F), {"Min", -2.0F}, {"Max", kNan}, {"Min", kNan}}) {
      Tensor x = Filled({149}, 1);
      x.data<float>()[position] = value;
      EXPECT_THAT(op(name, {x, Scalar(0)}), IsTensor(Scalar(value))) << name << " at " << position;
    }
  }
}

TEST_P(ReducingOps, LocateTheFirstExtremeAndPassOverNan) {
  for (int64_t position = 1; position < 1100; position += 13) {
    Tensor x = Filled({1100}, 1);
    x.item<float>() = kNan;
    x.data<float>()[position] = x.data<float>()[1099] = 2;
    EXPECT_THAT(op("ArgMax", {x, Scalar(0)}), IsTensor(Scalar(position)));
    EXPECT_THAT(op("ArgMin", {op("Neg", {x}), Scalar(0)}), IsTensor(Scalar(position)));
  }
}

TEST_P(ReducingOps, LocateTheFirstExtremeOfNarrowColumns) {
  for (int64_t row = 1; row < 1100; row += 13) {
    Tensor x = Filled({1100, 3}, 1);
    x.item<float>() = kNan;
    for (const int64_t at : {row, std::min<int64_t>(row + 60, 1099)}) x.data<float>()[3 * at] = 2;
    x.data<float>()[3 * (1100 - row) + 2] = 2;
    EXPECT_THAT(op("ArgMax", {x, Scalar(0)}), IsTensor(Vector<int64_t>({row, 0, 1100 - row})));
  }
}

TEST_P(ReducingOps, KeepRunningTotalsEitherWay) {
  const Tensor x = Tensor::Of({3, 2}, {1, 2, 3, 4, 5, 6});
  const struct {
    std::string name;
    int axis;
    bool exclusive, reverse;
    Tensor expected;
  } cases[] = {
      {"Cumsum", 0, false, false, Vector({1, 2, 4, 6, 9, 12})},
      {"Cumsum", -1, false, true, Vector({3, 2, 7, 4, 11, 6})},
      {"Cumsum", 1, true, false, Vector({0, 1, 0, 3, 0, 5})},
      {"Cumprod", 0, true, true, Vector({15, 24, 5, 6, 1, 1})},
  };
  for (const auto& [name, axis, exclusive, reverse, expected] : cases) {
    for (const DType dtype : DTypesOf(NumericTypes::kSet)) {
      EXPECT_THAT(op(name, {CastTo(dtype, x), Scalar(axis)}, {{"exclusive", exclusive}, {"reverse", reverse}}),
                  IsTensor(CastTo(dtype, expected).Reshaped(x.shape())))
          << Cat(name, " of ", dtype);
    }
  }
  const Tensor wide = SmallNumbers({3, 600});
  EXPECT_THAT(op("Cumsum", {wide, Scalar(0)}).Row(2), IsTensor(op("Sum", {wide, Scalar(0)})));
}

TEST_P(ReducingOps, GroupRowsInEveryWay) {
  const Tensor x = Vector({2, -4, 6, 8});
  const Tensor ids = Vector({0, 2, 2, 2});
  const Tensor rows = Vector({3, 0, 0, 3});
  const struct {
    std::string name;
    std::vector<Tensor> steering;
    Tensor expected;
  } cases[] = {
      {"SegmentSum", {ids}, Vector({2, 0, 10})},
      {"SegmentMean", {Vector({1, 1, 2, 2})}, Vector({0, -1, 7})},
      {"SegmentProd", {ids}, Vector({2, 1, -192})},
      {"SegmentMin", {ids}, Vector({2, 0, -4})},
      {"UnsortedSegmentMax", {Vector({1, 0, 1, -1}), Scalar(2)}, Vector({-4, 6})},
      {"SparseSegmentMean", {rows, ids}, Vector({8, 0, 4})},
      {"SparseSegmentSqrtN", {rows, Vector({1, 1, 1, 1})}, Vector({0, 10})},
      {"SparseSegmentSumWithNumSegments", {rows, ids, Scalar(4)}, Vector({8, 0, 12, 0})},
      {"SparseSegmentMeanGrad", {rows, ids, Scalar(5)}, Vector({4, 0, 0, 4, 0})},
      {"SparseSegmentSumGradV2", {rows, ids, Scalar(5)}, Vector({12, 8})},
  };
  for (const auto& [name, steering, expected] : cases) {
    for (const DType dtype : DTypesOf(FloatingTypes::kSet)) {
      std::vector<Tensor> inputs = steering;
      inputs.insert(inputs.begin(), CastTo(dtype, x));
      EXPECT_THAT(op(name, inputs), IsTensor(CastTo(dtype, expected))) << Cat(name, " of ", dtype);
    }
  }
  EXPECT_THAT(op("UnsortedSegmentMax", {Vector({Half(1)}), Vector({1}), Scalar(2)}),
              IsTensor(Vector({Half(-65504), Half(1)})));
}

TEST(Einsum, TakesDiagonalsSumsBroadcastsAndContracts) {
  OpRunner op;
  const Tensor m = Tensor::Of({2, 2}, {1, 2, 3, 4});
  const Tensor v = Vector({1, 10});
  const struct {
    std::string equation;
    std::vector<Tensor> inputs;
    Tensor expected;
  } cases[] = {
      {"ii->", {m}, Scalar(5)},
      {"i->ii", {v}, Tensor::Of({2, 2}, {1, 0, 0, 10})},
      {"...j->j...", {m}, Tensor::Of({2, 2}, {1, 3, 2, 4})},
      {"ij,jk->ki", {m, m}, Tensor::Of({2, 2}, {7, 15, 10, 22})},
      {"ji,kj->ik", {m, m}, Tensor::Of({2, 2}, {7, 15, 10, 22})},
      {"ij,k->ik", {m, v}, Tensor::Of({2, 2}, {3, 30, 7, 70})},
      {"ij,ij->i", {m, m}, Vector({5, 25})},
      {"...i,...i->...", {v.Reshaped({1, 1, 2}), m}, Tensor::Of({1, 2}, {21, 43})},
      {"ij,j->i", {Tensor(DType::kInt32, {2, 0}), Vector<int32_t>({})}, Vector({0, 0})},
  };
  for (const auto& [equation, inputs, expected] : cases)
    EXPECT_THAT(op("Einsum", inputs, {{"equation", equation}}), IsTensor(expected)) << equation;
  const std::pair<std::string, std::string> refused[] = {
      {"ij,j", "exactly one '->'"},       {"ij->i", "Expected 1 inputs"}, {"i,j->", "to have rank 1"},
      {"ij,k->l", "'l' is on no input"},  {"i.,j->", "dot outside"},      {"...i,j->i", "no ellipsis"},
      {"ij,j->i", "Expected dimension 2"}};
  for (const auto& [equation, phrase] : refused)
    EXPECT_THAT(op.Run("Einsum", {m, Vector({1, 2, 3})}, {{"equation", equation}}), IsInvalid(phrase));
}

TEST_P(ReducingOps, EdgeValuesFollowTensorFlow) {
  const Tensor nothing = Vector<float>({});
  const Tensor flags = Tensor::Of({2, 3}, {true, true, false, true, false, false});
  const struct {
    std::string name;
    Tensor input;
    Tensor expected;
  } cases[] = {
      {"Max", nothing, Scalar(-kInf)},
      {"Min", Vector<int8_t>({}), Scalar<int8_t>(127)},
      {"Prod", nothing, Scalar(1.0F)},
      {"Prod", Vector<Complex64>({{0, 2}, {0, 3}}), Scalar(Complex64(-6))},
      {"Mean", nothing, Scalar(kNan)},
      {"Mean", Vector<int32_t>({}), Scalar(0)},
      {"Mean", Vector({-3, -4}), Scalar(-3)},
      {"Mean", Vector<int8_t>({100, 100, 100}), Scalar<int8_t>(100)},
      {"EuclideanNorm", Vector({Half(300), Half(400)}), Scalar(Half(500))},
      {"EuclideanNorm", Vector<Complex64>({{3, 4}}), Scalar(Complex64(5))},
      {"EuclideanNorm", Vector({-2, 2}), Scalar(2)},
      {"All", flags, Vector({true, false, false})},
      {"Any", flags, Vector({true, true, false})},
      {"ArgMax", Vector({kNan, 1.0F, 2.0F, 2.0F}), Scalar<int64_t>(2)},
      {"ArgMin", flags, Vector<int64_t>({0, 1, 0})},
  };
  for (const auto& [name, input, expected] : cases)
    EXPECT_THAT(op(name, {input, Scalar(0)}), IsTensor(expected)) << name;
}

TEST_P(ReducingOps, SumSegmentsAndDropNegativeIds) {
  const Tensor data = Tensor::Of({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_THAT(op("UnsortedSegmentSum", {data, Tensor::Of({2, 2}, {2, -1, 0, 2}), Scalar(3)}),
              IsTensor(Tensor::Of({3, 2}, {5, 6, 0, 0, 8, 10})));
  const Tensor wide = SmallNumbers({3, 1100});
  EXPECT_THAT(op("UnsortedSegmentSum", {wide, Vector({0, 0, 0}), Scalar(1)}).Row(0),
              IsTensor(op("Sum", {wide, Scalar(0)})));
}

TEST_P(ReducingOps, MultiplyMatricesOfEveryFormAndSize) {
  const auto at = [](const Tensor& m, bool transposed, int64_t row, int64_t column) {
    return m.data<double>()[transposed ? column * m.dim(1) + row : row * m.dim(1) + column];
  };
  for (const Shape& sizes : {Shape{2, 3, 4},
                             {3, 2, 19},
                             {1, 70, 33},
                             {33, 70, 1},
                             {1, 600, 1},
                             {17, 9, 23},
                             {2, 0, 3},
                             {49, 400, 17},
                             {53, 390, 3},
                             {5, 35, 64},
                             {3, 384, 400},
                             {3, 130, 21},
                             {270, 40, 5},
                             {13, 4200, 18}}) {
    for (const int form : {0, 1, 2, 3}) {
      const bool flip_a = (form & 1) != 0;
      const bool flip_b = (form & 2) != 0;
      const Tensor a = SmallNumbers(flip_a ? Shape{sizes[1], sizes[0]} : sizes.Slice(0, 2));
      const Tensor b = SmallNumbers(flip_b ? Shape{sizes[2], sizes[1]} : sizes.From(1));
      Tensor expected = Tensor::Zeros(DType::kDouble, sizes.Removing(1));
      for (int64_t i = 0; i < expected.size(); ++i) {
        const auto [row, column] = std::div(i, sizes[2]);
        for (int64_t k = 0; k < sizes[1]; ++k)
          expected.data<double>()[i] += at(a, flip_a, row, k) * at(b, flip_b, k, column);
      }
      for (const DType dtype : DTypesOf(Union<FloatingTypes, ComplexTypes, Types<int32_t, int64_t>>::kSet)) {
        EXPECT_THAT(
            op("MatMul", {CastTo(dtype, a), CastTo(dtype, b)}, {{"transpose_a", flip_a}, {"transpose_b", flip_b}}),
            IsTensor(dtype == DType::kBFloat16 && !OpsRunOnGpu()
                         ? kernels::TruncateTo(dtype, CastTo(DType::kFloat, expected))
                         : CastTo(dtype, expected)))
            << Cat(dtype, sizes, " in form ", form);
      }
    }
  }
}

TEST_P(ReducingOps, BatchMatMulBroadcastsConjugatesAndWidens) {
  const Tensor a = SmallNumbers({2, 1, 3, 4});
  const Tensor b = SmallNumbers({3, 4, 5});
  const Tensor c = op("BatchMatMulV2", {a, b});
  ASSERT_EQ(c.shape(), Shape({2, 3, 3, 5}));
  for (int i = 0; i < 6; ++i)
    EXPECT_THAT(c.Row(i / 3).Row(i % 3), IsTensor(op("MatMul", {a.Row(i / 3).Row(0), b.Row(i % 3)})));
  EXPECT_THAT(op("BatchMatMulV2", {a, b.Row(0)}).Row(1).Row(0), IsTensor(c.Row(1).Row(0)));

  const Tensor i = Tensor::Of<Complex64>({1, 1}, {{0, 1}});
  EXPECT_THAT(op("BatchMatMulV2", {i, i}, {{"adj_x", true}}), IsTensor(Tensor::Of<Complex64>({1, 1}, {1})));
  EXPECT_THAT(op("MatMul", {i, i}, {{"transpose_a", true}}), IsTensor(Tensor::Of<Complex64>({1, 1}, {-1})));
  EXPECT_THAT(op("BatchMatMulV3", {Tensor::Of<int8_t>({1, 1}, {-100}), Tensor::Of<uint8_t>({1, 1}, {200})},
                 {{"Tout", DType::kInt32}}),
              IsTensor(Tensor::Of({1, 1}, {-20000})));
}

TEST(Cross, IsPerpendicularToBothVectors) {
  OpRunner op;
  const Tensor a = Tensor::Of<int>({2, 3}, {1, 0, 0, 1, 2, 3});
  const Tensor b = Tensor::Of<int>({2, 3}, {0, 1, 0, 4, 5, 6});
  EXPECT_THAT(op("Cross", {a, b}), IsTensor(Tensor::Of<int>({2, 3}, {0, 0, 1, -3, 6, -3})));
  EXPECT_THAT(op.Run("Cross", {a, b.Row(0)}), IsInvalid("Incompatible ranks"));
  EXPECT_THAT(op.Run("Cross", {Scalar(1), Scalar(1)}), IsInvalid("at least 1D"));
  EXPECT_THAT(op.Run("Cross", {Vector({1, 2}), Vector({3, 4})}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "3-element vectors"));
}

TEST(ReducingErrors, NameTheCause) {
  const Tensor row = Tensor::Of({1, 2}, {1, 2});
  const struct {
    std::string name;
    std::vector<Tensor> inputs;
    std::string phrase;
  } cases[] = {
      {"Sum", {row, Scalar(2)}, "Invalid reduction dimension (2"},
      {"Sum", {row, Vector({1, -1})}, "duplicate dimension"},
      {"ArgMax", {row, Scalar(-3)}, "Expected dimension in the range [-2, 2)"},
      {"ArgMax", {row, Vector<int32_t>({})}, "dim must be a scalar"},
      {"ArgMin", {Vector<float>({}), Scalar(0)}, "Reduction axis 0 is empty"},
      {"UnsortedSegmentSum", {row, Vector({0}), Scalar(0)}, "segment_ids[0] = 0 is out of range [0, 0)"},
      {"UnsortedSegmentSum", {row, Vector({0}), Scalar(-1)}, "must not be negative"},
      {"UnsortedSegmentSum", {row, Vector({0, 0}), Scalar(1)}, "does not start with"},
      {"Cumsum", {row, Scalar(2)}, "Expected scan axis in the range [-2, 2)"},
      {"SegmentSum", {row, Vector({-1})}, "segment ids must be >= 0"},
      {"SegmentSum", {row, Vector({std::numeric_limits<int64_t>::max()})}, "but the last is"},
      {"SegmentSum", {row, Vector({0, 0})}, "same size as dimension 0"},
      {"SparseSegmentSum", {row, Vector({0, 0}), Vector({1, 0})}, "not increasing"},
      {"SparseSegmentSum", {row, Vector({1}), Vector({0})}, "indices[0] == 1 out of range [0, 1)"},
      {"SparseSegmentSumWithNumSegments", {row, Vector({0}), Vector({1}), Scalar(1)}, "must be < num_segments"},
      {"SparseSegmentSumGrad", {Filled({1}, 1), Vector({2}), Vector({0}), Scalar(2)}, "Index 2 out of range"},
      {"SparseSegmentSumGrad", {Filled({1}, 1), Vector({0}), Vector({-1}), Scalar(2)}, "Segment id -1 out of range"},
      {"MatMul", {row, row}, "Matrix size-incompatible"},
      {"MatMul", {row, Vector({1, 2})}, "In[1] is not a matrix"},
      {"MatMul",
       {Tensor(DType::kFloat, {int64_t{1} << 40, 0}), Tensor(DType::kFloat, {0, int64_t{1} << 40})},
       "too large"},
      {"BatchMatMulV2", {Filled({2, 1, 1}, 1), Filled({3, 1, 1}, 1)}, "compatible batch dimensions"},
  };
  for (const auto& [name, inputs, phrase] : cases) EXPECT_THAT(OpRunner().Run(name, inputs), IsInvalid(phrase));
}

}  // namespace
}  // namespace graphmill::test
