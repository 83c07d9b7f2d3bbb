#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

template <class A, class B>
concept Addable = requires(const A& a, const B& b) {
  a + b;
};
static_assert(Addable<Value, Tensor> && Addable<int, Variable> && Addable<Operand, Operand>);
static_assert(!Addable<Shape, Shape> && !Addable<Tensor, int> && !Addable<std::vector<int>, std::vector<int>>);

class TypedOps : public InBothModes {
 protected:
  struct Row {
    Value actual;
    Operand expected;  // A literal keeps its C++ type.
  };

  void Expect(const std::vector<Row>& rows) {
    for (const auto& [actual, expected] : rows) {
      const Tensor tensor = expected.is_literal() ? expected.AsTensor() : Evaluate(expected.As());
      EXPECT_THAT(Evaluate(actual), IsTensor(tensor, 1e-6)) << ToString(expected.where());
      EXPECT_TRUE(actual.shape().CompatibleWith(tensor.shape())) << ToString(expected.where());
    }
  }

  void Run(const Value& change) { EvaluateAll({change}); }

  const Value m_ = Constant({{1, 2, 3}, {4, 5, 6}});
};
GM_IN_BOTH_MODES(TypedOps);

TEST_P(TypedOps, OperatorsMeanWhatTheyDoInPython) {
  const Value i = Constant({-7, 6});
  const Value b = Constant({true, false});
  const Variable v(2.0f);
  Expect({
      {1 + i * 2 - -i, {-20, 19}},
      {i / 2, {-3.5, 3.0}},
      {21 / i, {-3.0, 3.5}},
      {Cast(i, int8) / 2, {-3.5f, 3.0f}},
      {i % 4, {1, 2}},
      {FloorDiv(i, 2), {-4, 3}},
      {TruncateDiv(i, 2), {-3, 3}},
      {v * v / 8, 0.5f},
      {i + Vector({1, 2}), {-6, 8}},
      {Constant("a") + "b", "ab"},
      {Stack({i == 6, i != 6, i<6, i <= 6, i> 6, i >= 6}, 1),
       {{false, true, true, true, false, false}, {true, false, false, true, false, true}}},
      {Stack({b & false, true | b, b ^ true, ~b}), {{false, false}, {true, true}, {false, true}, {false, true}}},
      {Stack({i & 3, i | 1, i ^ 2, ~i}), {{1, 2}, {-7, 7}, {-5, 4}, {6, -7}}},
  });
}

TEST_P(TypedOps, ComputeElementwise) {
  const Value x = Constant(-2.25);
  Expect({
      {Stack({Abs(x), Sign(x), Floor(x), Square(x), Relu(x)}), {2.25, -1, -3, 5.0625, 0}},
      {Stack({Sqrt(-x), Rsqrt(4.0), Reciprocal(4.0), Log(Exp(x))}), {1.5, 0.5, 0.25, -2.25}},
      {Stack({Sin(1.0), Cos(1.0), Tanh(1.0), Sigmoid(0.0)}), {std::sin(1), std::cos(1), std::tanh(1), 0.5}},
      {Stack({Pow(x, 2), Maximum(x, 1), Minimum(x, 1), AddN({x, x, 1})}), {5.0625, 1, -2.25, -3.5}},
      {Conj(std::complex(1.0, 2.0)), std::complex(1.0, -2.0)},
      {Cast(x, int32), -2},
      {Where(m_ > 2, m_, 0), {{0, 0, 3}, {4, 5, 6}}},
  });
  EXPECT_TRUE(Conj(x).is(x));
  EXPECT_TRUE(Cast(x, float64).is(x));
}

TEST_P(TypedOps, ReduceAndMultiply) {
  const std::complex i(0.0, 1.0);
  Expect({
      {Stack({Sum(m_), Prod(m_), Max(m_), Min(m_)}), {21, 720, 6, 1}},
      {Stack({Sum(m_, -1), Mean(m_, 1), Prod(m_, 1), Max(m_, 1), Min(m_, 1)}),
       {{6, 15}, {2, 5}, {6, 120}, {3, 6}, {1, 4}}},
      {Sum(m_, {0, 1}, true), {{21}}},
      {Mean({1.0, 2.0}), 1.5},
      {Stack({All(m_ > 1), Any(m_ > 1)}), {false, true}},
      {Stack({All(m_ > 1, 1), Any(m_ > 3, 1)}), {{false, true}, {false, true}}},
      {Stack({ArgMax(m_), ArgMin(m_)}), {int64_t{5}, 0}},
      {Stack({ArgMax(m_, 1, int32), ArgMin(m_, 1, int32)}), {{2, 2}, {0, 0}}},
      {UnsortedSegmentSum({1, 2, 4}, {1, -1, 1}, 2), {0, 5}},
      {SegmentMax({1, 2, 4}, {0, 0, 2}), {2, 0, 4}},
      {SparseSegmentSum({1, 2, 4}, {2, 2}, {0, 0}, 2), {8, 0}},
      {Sum(Shuffle({1, 2, 4}, 7)), 7},
      {RandomUniform({3}, 0, 1000, {.dtype = int32, .key = Constant({1, 2})}), {140, 849, 294}},
      {MatMul(m_, m_, {.transpose_b = true}), {{14, 32}, {32, 77}}},
      {MatMul({{1, 1}}, Cast(m_, float32)), {{5.0f, 7, 9}}},
      {MatMul(Stack({m_, -m_}), {{1}, {0}, {0}}), {{{1}, {4}}, {{-1}, {-4}}}},
      {MatMul({{{i}}}, {{{2}}}, {.transpose_a = true}), {{{2.0 * i}}}},
  });
}

TEST_P(TypedOps, MakeAndRearrangeTensors) {
  Expect({
      {Concat({Zeros({1}), Ones({1}), Fill({2}, 7.0f)}), {0.0f, 1, 7, 7}},
      {Concat({ZerosLike({5}), OnesLike({5}), Range(2), Range(5, 0, -3)}), {0, 1, 0, 1, 5, 2}},
      {Ones({1}, bool_), {true}},
      {Range(0, 1, 0.5), {0, 0.5}},
      {Concat({ShapeOf(m_), {SizeOf(m_), RankOf(m_)}, BroadcastShapes({2, 1}, {4})}), {2, 3, 6, 2, 2, 4}},
      {Snapshot(Identity(IdentityN({1, m_})[1])), m_},
      {Reshape(m_, {-1, 2}), {{1, 2}, {3, 4}, {5, 6}}},
      {Squeeze(ExpandDims({{1}}, 0), {0, 1}), {1}},
      {BroadcastTo(1, {2}), {1, 1}},
      {Transpose(m_), {{1, 4}, {2, 5}, {3, 6}}},
      {InvertPermutation({1, 2, 0}), {2, 0, 1}},
      {Tile(Reverse({1, 2}, {0}), {2}), {2, 1, 2, 1}},
      {Pad(Pad({1}, {{1, 0}}), {{0, 1}}, 9), {0, 1, 9}},
      {Slice(m_, {1, 1}, {1, -1}), {{5, 6}}},
      {Concat({m_}), m_},
      {Split(m_, 3, 1)[2], {{3}, {6}}},
      {SplitBySizes({1, 2, 3}, {1, -1})[1], {2, 3}},
      {Gather(m_, {2, 0}, 1), {{3, 1}, {6, 4}}},
      {Gather(m_, {2, 0}, 1, 1), {3, 4}},
      {GatherNd(m_, {{1, 0}}), {4}},
      {DynamicStitch({{0, 2}, 1}, {{7, 9}, 8}), {7, 8, 9}},
      {Unique({5, 3, 5}).first, {5, 3}},
      {Unique({5, 3, 5}).second, {0, 1, 0}},
      {Format("{} and {}", {1, {2, 3}}), "1 and [2 3]"},
  });
}

TEST_P(TypedOps, SliceAsNumPyDoes) {
  const Value one = Constant(1);
  Expect({
      {m_[1], {4, 5, 6}},
      {m_[-1][size_t{0}], 4},
      {m_[{0, 2}], 3},
      {m_[one], {4, 5, 6}},
      {m_[{Cast(one, int64), Span{one}}], {5, 6}},
      {m_[Span{1, 30}], {{4, 5, 6}}},
      {m_[{kAll, -1}], {3, 6}},
      {m_[{0, Span{.end = -1}}], {1, 2}},
      {m_[{0, Span{0, std::numeric_limits<int64_t>::max(), 2}}], {1, 3}},
      {m_[{kEllipsis, kNewAxis, Span{.step = -1}}], {{{3, 2, 1}}, {{6, 5, 4}}}},
      {m_[kEllipsis], m_},
  });
  EXPECT_THAT([&] { m_[2]; }, ThrowsInvalid("out of bounds"));
  EXPECT_THAT(([&] { m_[{0, 0, 0}]; }), ThrowsInvalid("input has only 2 dims"));
  EXPECT_THAT(([&] { m_[{kEllipsis, kEllipsis}]; }), ThrowsInvalid("Multiple ellipses"));
  EXPECT_THAT([&] { m_[m_]; }, ThrowsInvalid("Use Gather"));
  EXPECT_THAT([&] { m_[Span{0.5}]; }, ThrowsInvalid("must be an integer scalar"));
}

TEST_P(TypedOps, DrawFromTheirDistributions) {
  const Value uniform = RandomUniform({1000}, 2, 4, {.dtype = float64, .seed = 0});
  const Value dice = RandomUniform({1000}, 1, 7, {.dtype = int32, .seed = 1});
  const Value normal = RandomNormal({1000}, {.seed = 2});
  Expect({
      {All((uniform >= 2) & (uniform < 4)) & (Abs(Mean(uniform) - 3) < 0.1), true},
      {Stack({Min(dice), Max(dice)}), {1, 6}},
      {(Max(normal) > 2) & (Abs(Mean(Square(normal)) - 1) < 0.2), true},
      {All(Abs(TruncatedNormal({1000})) <= 2) & All(RandomUniform({1000}) < 1), true},
  });
}

TEST_P(TypedOps, CheckAndPrint) {
  Run(Assert(true));
  EXPECT_THAT([&] { Run(Assert(false)); }, ThrowsInvalid("ops_test.cc"));
  EXPECT_THAT(([&] { Run(Assert(Sum(m_) < 0, {"the sum is", Sum(m_)})); }), ThrowsInvalid("[the sum is] [21]"));
  EXPECT_THAT([&] { Run(CheckNumerics(Log(0.0), "the loss")); }, ThrowsInvalid("the loss"));
  EXPECT_THAT([&] { EnsureShape(m_, {6}); }, ThrowsInvalid("not compatible"));
  testing::internal::CaptureStderr();
  Run(Print("row {}", {m_[0]}));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "row [1 2 3]\n");
}

TEST_P(TypedOps, BlameTheCallersLine) {
  const auto here = [](Location where = Location()) { return ThrowsInvalid(ToString(where)); };
  EXPECT_THAT([&] { m_ + Ones({3}); }, here());
  EXPECT_THAT([&] { m_ + 0.5; }, here());
  EXPECT_THAT([&] { m_ / Ones({3}, int64); }, here());
  EXPECT_THAT([&] { TruncateDiv(true, false); }, here());
  EXPECT_THAT([&] { MatMul(m_, m_); }, here());
  EXPECT_THAT([&] { Reshape(m_, {4}); }, here());
  EXPECT_THAT([&] { Split(m_, 4); }, here());
  EXPECT_THAT([&] { Zeros({1}, DType::kResource); }, here());
  EXPECT_THAT([&] { Concat({}); }, here());
  EXPECT_THAT([&] { Stack({}); }, here());
  EXPECT_THAT([&] { AddN({}); }, here());
  EXPECT_THAT([&] { DynamicStitch({0}, {}); }, here());
  EXPECT_THAT([&] { m_[5]; }, here());
}

TEST_P(TypedOps, ChangePartsOfVariables) {
  const Variable v(Cast(m_, float32));
  Run(ScatterUpdate(v, {0}, 0));
  Run(ScatterAdd(v, {1, 1}, {{1, 0, 0}, {1, 0, 0}}));
  Run(AssignSlice(v, {kAll, -1}, {8, 9}));
  const Variable counter(0);
  Expect({
      {v.Read(), {{0.0f, 0, 8}, {6, 5, 9}}},
      {GatherNd(v, {{1, 0}}), {6.0f}},
      {CountUpTo(counter, 1), 0},
  });
  EXPECT_THAT([&] { Run(CountUpTo(counter, 1)); }, Throws(absl::StatusCode::kOutOfRange, "limit"));
}

TEST_P(TypedOps, ApplyDenseAndSparseGradientsAlike) {
  const IndexedSlices sparse = {Constant({1.0, 2.0}), Constant({1, 1}), Constant({2})};
  for (const Gradient& gradient : {Gradient(sparse), Gradient(sparse.ToValue())}) {
    const auto zeros = [] { return Variable({0.0, 0.0}); };
    const std::array variables = {zeros(), zeros(), zeros()};
    Run(ApplyGradientDescent(variables[0], gradient, 0.5));
    Run(ApplyMomentum(variables[1], Variable({0.0, 2.0}), gradient, 1, {.momentum = 0.5}));
    Run(ApplyAdam(variables[2], zeros(), zeros(), gradient, 0.25, 1));
    Expect({{Stack({variables[0], variables[1], variables[2]}), {{0, -1.5}, {0, -4}, {0, -0.25}}}});
    EXPECT_THAT([&] { ApplyGradientDescent(variables[0], {}, 1); }, ThrowsInvalid("There is no gradient"));
  }
}

TEST_P(TypedOps, QueuesKeepOrderUntilTheyRunDry) {
  const FifoQueue queue({float32, string_}, {.shapes = {{}, {}}});
  const FifoQueue other({float32, string_}, {.shapes = {{}, {}}});
  Run(queue.Enqueue({1, "a"}));
  Run(queue.EnqueueMany({{2, 3, 4}, {"b", "c", "d"}}));
  Run(queue.Close());
  Expect({{queue.Size(), 4}, {other.Size(), 0}});
  EXPECT_THAT(EvaluateAll(queue.Dequeue()), ElementsAre(IsTensor(Scalar(1.0f)), IsTensor(Scalar<std::string>("a"))));
  const Value two = queue.DequeueMany(2)[0];
  EXPECT_EQ(two.shape(), Shape({2}));
  Expect({{two, {2.0f, 3.0f}}, {queue.DequeueUpTo(5)[0], {4.0f}}});
  EXPECT_THAT([&] { EvaluateAll(queue.Dequeue()); }, Throws(absl::StatusCode::kOutOfRange, "closed"));
}

using StaticShapes = InGraph;

TEST_F(StaticShapes, KeepAllThatIsKnown) {
  const Value x = Placeholder(float32, {-1, 4, 5});
  const Value n = Placeholder(int32, {});
  const Value anything = Placeholder(float32);
  const std::vector<std::pair<Value, Shape>> rows = {
      {Reshape(x, {n, 3}), {-1, 3}},
      {Fill(ShapeOf(x), 1), x.shape()},
      {BroadcastTo(1, {n, 2}), {-1, 2}},
      {RandomNormal({2, n}), {2, -1}},
      {Sum(anything), {}},
      {x[n], {4, 5}},
      {x[{kEllipsis, Span{n}, Span{1, 3}}], {-1, -1, 2}},
      {x[{kNewAxis, kAll, n}], {1, -1, 5}},
      {anything[n], Shape::UnknownRank()},
  };
  for (const auto& [value, shape] : rows) EXPECT_EQ(value.shape(), shape) << value;
}

TEST_F(StaticShapes, AreMeasuredOnlyWhenUnknown) {
  const Value known = Placeholder(float32, {2, 3});
  EXPECT_THAT(Evaluate(Concat({ShapeOf(known), {SizeOf(known), RankOf(known)}})), IsTensor(Vector({2, 3, 6, 2})));
  const Value x = Placeholder(float32);
  EXPECT_THAT(Evaluate(Concat({ShapeOf(Transpose(x)), {SizeOf(x), RankOf(x)}}), {{x, {{1, 2, 3}}}}),
              IsTensor(Vector({3, 1, 3, 2})));
}

}  // namespace
}  // namespace graphmill::test
