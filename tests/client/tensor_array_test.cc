// What a TensorArray holds, and refuses. The comment above a test names its counterpart in TensorFlow's own suite.

#include "tests/client/container_testing.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

constexpr DType kDTypes[] = {float32, float64, int32, int64, complex64, complex128, string_};
constexpr int64_t kAny = Shape::kUnknown;

// The numbers in any of those types. A complex one gets an imaginary part too.
Tensor Typed(DType dtype, const Operand& numbers) {
  const EagerScope now;
  const Value reals = Constant(numbers, float64);
  if (dtype == complex64 || dtype == complex128) return (Cast(reals, dtype) * std::complex(1.0, -1.0)).tensor();
  if (dtype != string_) return Cast(reals, dtype).tensor();
  Tensor texts(string_, reals.shape());
  std::ranges::transform(reals.tensor().elements<double>(), texts.data<std::string>(), [](double x) { return Cat(x); });
  return texts;
}

TensorArray Ragged(int size, DType dtype = float32) { return {dtype, size, {.name = "foo", .infer_shape = false}}; }

using Arrays = InBothModes;
GM_IN_BOTH_MODES(Arrays);
using ArraysInAGraph = InGraph;

// testTensorArrayWriteRead
TEST_P(Arrays, GiveBackWhatWasWritten) {
  const TensorArray array = Ragged(3).Write(0, {{4, 5}}).Write(1, {{1}}).Write(2, -3);
  EXPECT_THAT(EvaluateAll({array.Read(0), array.Read(1), array.Read(2)}),
              ElementsAre(IsFloats({{4, 5}}), IsFloats({{1}}), IsFloats(-3)));
}

// testTensorArrayWritePack
TEST_P(Arrays, StackTheirElements) {
  for (const DType dtype : kDTypes) {
    const TensorArray array = TensorArray(dtype, 3)
                                  .Write(0, Typed(dtype, {{4, 5}}))
                                  .Write(1, Typed(dtype, {{6, 7}}))
                                  .Write(2, Typed(dtype, {{8, 9}}));
    const Value stacked = array.Stack();
    EXPECT_EQ(stacked.shape(), (Shape{3, 1, 2}));
    EXPECT_THAT(Evaluate(stacked), IsTensor(Typed(dtype, {{{4, 5}}, {{6, 7}}, {{8, 9}}})));
  }
}

// testEmptyTensorArrayPack
TEST_P(Arrays, StackEmptyElements) {
  const Tensor empty(float32, {0, 1});
  const TensorArray array = TensorArray(float32, 3).Write(0, empty).Write(1, empty).Write(2, empty);
  EXPECT_EQ(Evaluate(array.Stack()).shape(), (Shape{3, 0, 1}));
}

// testTensorArrayWriteConcat
TEST_P(Arrays, ConcatenateElementsOfDifferentLengths) {
  for (const DType dtype : kDTypes) {
    const TensorArray array = Ragged(3, dtype)
                                  .Write(0, Typed(dtype, {{4, 5}, {104, 105}, {204, 205}}))
                                  .Write(1, Typed(dtype, {{6, 7}, {106, 107}}))
                                  .Write(2, Typed(dtype, {{8, 9}}));
    EXPECT_THAT(Evaluate(array.Concat()),
                IsTensor(Typed(dtype, {{4, 5}, {104, 105}, {204, 205}, {6, 7}, {106, 107}, {8, 9}})));
  }
}

// testTensorArrayReadOrPackNotAllValuesAvailableFillsZeros
// testTensorArrayReadOrPackNotAllValuesAvailableInferShapeFillsZeros
TEST_P(Arrays, ReadAsZerosWhereUnwrittenIfTheShapeIsGivenOrInferred) {
  EXPECT_THAT(Evaluate(TensorArray(float32, 3, {.element_shape = {1, 2}}).Read(0)), IsFloats({{0, 0}}));
  for (const Shape& given : {Shape{1, 2}, Shape::UnknownRank()}) {
    const auto middle_only = [&] { return TensorArray(float32, 3, {.element_shape = given}).Write(1, {{4, 5}}); };
    EXPECT_THAT(Evaluate(middle_only().Read(0)), IsFloats({{0, 0}}));
    EXPECT_THAT(Evaluate(middle_only().Stack()), IsFloats({{{0, 0}}, {{4, 5}}, {{0, 0}}}));
    EXPECT_THAT(Evaluate(middle_only().Concat()), IsFloats({{0, 0}, {4, 5}, {0, 0}}));
  }
}

// testTensorArrayUnpackRead
// testTensorArraySplitRead
TEST_P(Arrays, TakeATensorApartByRowsOrByLengths) {
  struct Case {
    Operand whole;
    std::vector<int> lengths;  // None to unstack.
    Operands parts;
  };
  const Case cases[] = {
      {{1, 2, 3}, {}, {1, 2, 3}},
      {{{1.0, 1.1}, {2.0, 2.1}, {3.0, 3.1}}, {}, {{1.0, 1.1}, {2.0, 2.1}, {3.0, 3.1}}},
      {Tensor(float64, {3, 0}), {}, Operands(3, Tensor(float64, {0}))},
      {Tensor(float64, {0}), {0, 0, 0}, Operands(3, Tensor(float64, {0}))},
      {{1, 2, 3}, {2, 0, 1}, {{1, 2}, Tensor(float64, {0}), {3}}},
      {{{1, 101}, {2, 201}, {3, 301}}, {2, 0, 1}, {{{1, 101}, {2, 201}}, Tensor(float64, {0, 2}), {{3, 301}}}},
  };
  for (const DType dtype : kDTypes) {
    for (const Case& c : cases) {
      const Tensor whole = Typed(dtype, c.whole);
      const TensorArray array =
          c.lengths.empty() ? Ragged(3, dtype).Unstack(whole) : Ragged(3, dtype).Split(whole, Constant(c.lengths));
      const std::vector<Tensor> parts = EvaluateAll({array.Read(0), array.Read(1), array.Read(2)});
      for (int i = 0; i < 3; ++i) EXPECT_THAT(parts[i], IsTensor(Typed(dtype, c.parts[i])));
    }
  }
}

// testTensorArrayWriteWrongIndexOrDataTypeFails
TEST_P(Arrays, RefuseAWriteOfTheWrongTypeOrOutOfRange) {
  const TensorArray array = Ragged(3);
  EXPECT_THAT([&] { Evaluate(array.Write(0, "wrong_type_scalar").flow()); },
              ThrowsInvalid("TensorArray dtype is float but Op is trying to write dtype string"));
  for (const int index : {-1, 3}) {
    EXPECT_THAT([&] { Evaluate(array.Write(index, 3).flow()); },
                ThrowsInvalid(Cat("Tried to write to index ", index, " but array is not resizeable and size is: 3")));
  }
}

// testTensorArrayReadWrongIndexOrDataTypeFails
TEST_P(Arrays, RefuseAReadOfTheWrongTypeOrOutOfRange) {
  const TensorArray array = Ragged(3).Write(0, {{4, 5}});
  const auto read_doubles = [&] {
    Evaluate(Op("TensorArrayReadV3", {array.handle(), 0, array.flow()}, {{"dtype", float64}}));
  };
  EXPECT_THAT(read_doubles, ThrowsInvalid("TensorArray dtype is float but Op requested dtype double."));
  for (const int index : {-1, 3}) {
    EXPECT_THAT([&] { Evaluate(array.Read(index)); },
                ThrowsInvalid(Cat("Tried to read from index ", index, " but array size is: 3")));
  }
}

// testTensorArrayWriteMultipleFails
TEST_P(Arrays, RefuseASecondWrite) {
  EXPECT_THAT([&] { Evaluate(TensorArray(float32, 3).Write(2, 3).Write(2, 3).flow()); },
              ThrowsInvalid("Could not write to TensorArray index 2 because it has already been written to."));
}

// testTensorArrayConcatIncompatibleShapesFails
TEST_P(Arrays, RefuseToConcatenateScalarsOrUnlikeRows) {
  EXPECT_THAT([&] { Evaluate(Ragged(3).Write(0, 3).Write(1, 4).Write(2, {3}).Concat()); },
              ThrowsInvalid("Concat saw a scalar shape at index 0 but requires at least vectors"));
  EXPECT_THAT([&] { Evaluate(Ragged(3).Write(0, {3}).Write(1, {4}).Write(2, {{3}}).Concat()); },
              ThrowsInvalid("TensorArray has inconsistent shapes. Index 0 has (excepting dimension 0) shape: [] but "
                            "index 2 has (excepting dimension 0) shape: [1]"));
}

// testTensorArraySplitIncompatibleShapesFails
TEST_P(Arrays, RefuseLengthsThatDoNotFit) {
  const auto splitting = [&](int size, const Operand& rows, const Operand& lengths) {
    return [=, this] { Evaluate(Ragged(size).Split(rows, lengths).flow()); };
  };
  const Value hidden_scalar = eager() ? Constant(1) : PlaceholderWithDefault(1, Shape::UnknownRank());
  EXPECT_THAT(splitting(3, {1, 2, 3}, hidden_scalar),
              ThrowsInvalid("Expected lengths to be a vector, received shape: []"));
  EXPECT_THAT(splitting(3, {1, 2, 3}, {1}), ThrowsInvalid("Expected sum of lengths to be equal to values.shape[0], but "
                                                          "sum of lengths is 1 and value's shape is: [3]"));
  EXPECT_THAT(splitting(1, 1, {1}), ThrowsInvalid("Expected value to be at least a vector, but received shape: []"));
  EXPECT_THAT(splitting(2, {1}, {1}), ThrowsInvalid("TensorArray's size is not equal to the size of lengths (2 vs. 1), "
                                                    "and the TensorArray is not marked as dynamically resizeable"));
}

// testMultiTensorArray
TEST_P(Arrays, AreIndependentOfEachOther) {
  const Value four = TensorArray(float32, 1, {.name = "foo"}).Write(0, 4).Read(0);
  const Value five = TensorArray(float32, 1, {.name = "bar"}).Write(0, 5).Read(0);
  EXPECT_THAT(Evaluate(four + five), IsFloats(9));
}

// testTensorArrayReadTwice
TEST_P(Arrays, CanBeReadTwiceOnlyIfNotClearedAfterARead) {
  const auto read_twice = [&](bool clear) {
    const TensorArray array = TensorArray(float32, 2, {.clear_after_read = clear}).Unstack({{1, -1}, {10, -10}});
    const ControlDependencies after({array.Read(0)});
    return Evaluate(array.Read(0));
  };
  EXPECT_THAT([&] { read_twice(true); },
              ThrowsInvalid("Could not read index 0 twice because it was cleared after a "
                            "previous read (perhaps try setting clear_after_read = false?)"));
  EXPECT_THAT(read_twice(false), IsFloats({1, -1}));
}

// testSizeTensorArray
TEST_P(Arrays, TellTheirSize) { EXPECT_THAT(Evaluate(TensorArray(float32, 3).Size()), IsTensor(Scalar(3))); }

// testCloseTensorArray
// testWriteCloseTensorArray
TEST_P(Arrays, CanBeClosedWrittenOrNotAndAreThenGone) {
  for (const TensorArray& array : {TensorArray(float32, 3), Ragged(3).Write(0, {{4, 5}}).Write(1, {3})}) {
    const Value closed = array.Close();
    EXPECT_NO_THROW(Evaluate(closed));
    const ControlDependencies after({closed});
    EXPECT_THAT([&] { Evaluate(array.Size()); }, ThrowsInvalid("has already been closed"));
  }
}

// testTensorArrayIdentity
TEST_P(Arrays, WaitThroughAnIdentity) {
  const auto after_counting = [](const TensorArray& array, const Variable& count) {
    const ControlDependencies after({count.AssignAdd(1)});
    return array.Identity();
  };
  const Variable first(0.0F);
  const Variable second(0.0F);
  const TensorArray floats = after_counting(Ragged(2).Write(0, 0), first);
  const TensorArray ints = after_counting(TensorArray(int32, 4).Write(0, 1), second);
  const Values reads = {floats.Read(0), ints.Read(0), floats.Size(), ints.Size()};
  EXPECT_EQ(floats.dtype(), float32);
  EXPECT_EQ(ints.dtype(), int32);
  EXPECT_EQ(reads[0].shape(), eager() ? Shape() : Shape::UnknownRank());
  EXPECT_EQ(reads[1].shape(), Shape());
  EXPECT_THAT(EvaluateAll(reads),
              ElementsAre(IsFloats(0), IsTensor(Scalar(1)), IsTensor(Scalar(2)), IsTensor(Scalar(4))));
  EXPECT_THAT(EvaluateAll({first.Read(), second.Read()}), ElementsAre(IsFloats(1), IsFloats(1)));
}

// testWriteShape
TEST_P(Arrays, TakeTheirElementShapeFromAWrite) {
  const TensorArray once = TensorArray(float32, 3).Write(0, {4, 5});
  EXPECT_EQ(once.Read(0).shape(), Shape{2});
  EXPECT_EQ(once.Write(1, {6, 7}).Read(1).shape(), Shape{2});
  EXPECT_THAT([&] { return once.Write(0, {4, 5, 6}); }, ThrowsInvalid("Inconsistent shapes: saw [3]"));
}

// testPartlyUnknownShape
TEST_F(ArraysInAGraph, MergeWhatEachWriteTellsOfTheShape) {
  const auto unknown = [](const Shape& shape) { return Placeholder(float32, shape); };
  TensorArray array = TensorArray(float32, 6).Write(0, unknown({kAny, kAny, kAny, 3}));
  EXPECT_EQ(array.Read(0).shape(), (Shape{kAny, kAny, kAny, 3}));
  array = array.Write(1, unknown({kAny, kAny, kAny, 3}));
  EXPECT_EQ(array.Read(0).shape(), (Shape{kAny, kAny, kAny, 3}));
  array = array.Write(2, unknown(Shape::UnknownDims(4)));
  EXPECT_EQ(array.Read(0).shape(), (Shape{kAny, kAny, kAny, 3}));
  array = array.Write(3, unknown({kAny, kAny, 2, kAny}));
  EXPECT_EQ(array.Read(0).shape(), (Shape{kAny, kAny, 2, 3}));
  array = array.Scatter({4, 5}, unknown({2, kAny, 4, 2, 3}));
  EXPECT_EQ(array.Read(0).shape(), (Shape{kAny, 4, 2, 3}));
  array = array.Split(unknown({10, 4, 2, 3}), Constant({5, 5}));
  EXPECT_EQ(array.Read(0).shape(), (Shape{5, 4, 2, 3}));
}

// testWriteUnknownShape
TEST_F(ArraysInAGraph, LearnNothingFromAnUnknownShape) {
  EXPECT_EQ(TensorArray(float32, 3).Write(0, Placeholder(float32)).Read(0).shape(), Shape::UnknownRank());
}

// testUnpackShape
TEST_P(Arrays, TakeTheirElementShapeFromRows) {
  const TensorArray rows = TensorArray(float32, 0, {.dynamic_size = true}).Unstack({{1, -1}, {10, -10}, {100, -100}});
  const Value first = rows.Read(0);
  EXPECT_EQ(first.shape(), Shape{2});
  const TensorArray more = rows.Write(3, {4, 5});
  const ControlDependencies after({first});
  EXPECT_THAT([&] { Evaluate(more.Read(0)); }, ThrowsInvalid("Could not read index 0 twice because it was cleared"));
  EXPECT_EQ(more.Read(1).shape(), Shape{2});
  EXPECT_THAT([&] { return more.Write(4, {4, 5, 6}); }, ThrowsInvalid("Inconsistent shapes: saw [3]"));
}

// testSplitShape
TEST_P(Arrays, TakeTheirElementShapeFromAnEvenSplitOnly) {
  const auto split = [](const Operand& lengths) {
    return TensorArray(float32, 0, {.dynamic_size = true}).Split({{1, -1}, {2, -2}, {3, -3}}, lengths);
  };
  EXPECT_EQ(split({1, 1, 1}).Read(0).shape(), (Shape{1, 2}));
  const TensorArray uneven = split({1, 2});
  if (eager()) {
    EXPECT_EQ(uneven.Read(0).shape(), (Shape{1, 2}));
    EXPECT_EQ(uneven.Read(1).shape(), (Shape{2, 2}));
  } else {
    EXPECT_EQ(uneven.Read(0).shape(), Shape::UnknownRank());
    EXPECT_EQ(uneven.handle().node().attr<Shape>("element_shape"), Shape::UnknownRank());
  }
}

// testTensorArrayEvalEmpty
TEST_P(Arrays, CannotStackNothingOfUnknownShape) {
  EXPECT_THAT([&] { Evaluate(Ragged(0).Stack()); },
              Throws(absl::StatusCode::kUnimplemented,
                     "TensorArray has size zero, but element shape <unknown> is not fully defined. Currently only "
                     "static shapes are supported when packing zero-size TensorArrays."));
}

// testTensorArrayEvalEmptyWithDefault
TEST_P(Arrays, StackNothingOnceAWriteHasToldTheShape) {
  const TensorArray array(float32, 0);
  EXPECT_THAT(Evaluate(array.Size()), IsTensor(Scalar(0)));
  std::ignore = array.Unstack(Zeros({0, 3, 5}));
  EXPECT_EQ(Evaluate(array.Stack()).shape(), (Shape{0, 3, 5}));
  EXPECT_EQ(Evaluate(array.Concat()).shape(), (Shape{0, 5}));
}

TEST_P(Arrays, RefuseABadSize) {
  EXPECT_THAT([] { TensorArray(float32, {1, 2}); }, ThrowsInvalid("The size of a TensorArray"));
  EXPECT_THAT([&] { Evaluate(TensorArray(float32, -2).Stack()); }, ThrowsInvalid("must be >= 0, but is -2"));
}

TEST_P(Arrays, OfDifferentKindsPassThroughOneFunction) {
  const Function doubled("doubled", [](const TensorArray& array) { return array.Write(1, array.Read(0) * 2); });
  EXPECT_THAT(Evaluate(doubled(TensorArray(float32, 2).Write(0, {1, 2})).Read(1)), IsFloats({2, 4}));
  EXPECT_THAT(Evaluate(doubled(TensorArray(int32, 2).Write(0, 3)).Read(1)), IsTensor(Scalar(6)));
}

// TensorFlow's server could not run the gradient of a loop whose handle varies, for it has no lists of handles.
TEST_F(ArraysInAGraph, KeepTheirHandleThroughBranchesAndCalls) {
  const TensorArray array(float32, 1);
  const Function write("write", [](const TensorArray& empty) { return empty.Write(0, 1); });
  EXPECT_TRUE(Cond(
                  true, [&] { return write(array); }, [&] { return array; })
                  .handle()
                  .is(array.handle()));
}

// Placement.

class ArraysOnThreeWorkers : public testing::Test {
 protected:
  static std::string Task(int index) { return Cat("/job:worker/task:", index); }

  // Runs the values, and gives the tasks on which ops on arrays ran.
  std::set<std::string> TasksUsed(const Values& values) {
    results_ = Session(cluster_.target(), graph_).Run(values, {.trace = true});
    const Trace trace = results_->trace();
    std::set<std::string> tasks;
    for (const Trace::Node& node : trace.nodes()) {
      if (node.op.starts_with("TensorArray")) tasks.insert(trace.devices()[node.device].task);
    }
    return tasks;
  }

  static TensorArray FilledInALoopOnTask1(const TensorArray& empty) {
    const auto body = [](const Value& i, const TensorArray& array) {
      return On(Task(1), [&] { return std::tuple{i + 1, array.Write(i, 0)}; });
    };
    return std::get<1>(While(
        std::tuple{0, empty}, [](auto i, auto) { return i < 2; }, body));
  }

  LocalCluster cluster_{{"worker", 3}};
  Graph graph_;
  std::optional<Results> results_;
};

// testTensorArrayGetsDeviceFromFirstWrite
TEST_F(ArraysOnThreeWorkers, LiveWithTheirFirstWrite) {
  const auto on_task_0 = [](int size) { return On(Task(0), [&] { return TensorArray(float32, size); }); };
  TensorArray written = on_task_0(2);
  TensorArray unstacked = on_task_0(3);
  TensorArray split = on_task_0(2);
  On(Task(1), [&] {
    written = written.Write(0, 1);
    unstacked = unstacked.Unstack({1, 2});
    split = split.Split({1, 2}, {1, 1});
  });
  On(Task(2), [&] {
    written = written.Write(1, 1);
    unstacked = unstacked.Write(2, 3);
  });
  EXPECT_THAT(TasksUsed({written.flow(), written.Grad("grad").flow(), unstacked.flow(), split.flow()}),
              ElementsAre(Task(1)));
  EXPECT_EQ(results_->trace().TaskOf(written), Task(1));
}

// testTensorArrayGetsDeviceFromFirstWriteInWhileLoop
TEST_F(ArraysOnThreeWorkers, LiveWithTheirFirstWriteInALoop) {
  const TensorArray array = FilledInALoopOnTask1(On(Task(0), [] { return TensorArray(float32, 2); }));
  EXPECT_THAT(TasksUsed({array.flow()}), ElementsAre(Task(1)));
  EXPECT_EQ(results_->trace().TaskOf(array), Task(1));
}

// testTensorArrayDisabledColocateWithFirstWriteCall
TEST_F(ArraysOnThreeWorkers, StayWhereTheyAreMadeIfToldTo) {
  const TensorArray array = On(Task(0), [] { return TensorArray(float32, 2, {.colocate_with_first_write = false}); });
  EXPECT_THAT(TasksUsed({FilledInALoopOnTask1(array).flow()}), ElementsAre(Task(0)));
}

TEST_F(ArraysOnThreeWorkers, StayWithALoopThatIsPlacedAsAWhole) {
  const DeviceScope scope(Task(2));
  const auto [count, array] = While(
      std::tuple{0, TensorArray(int32, 2)}, [](auto i, auto) { return i < 2; },
      [](auto i, auto filling) {
        return std::tuple{i + 1, filling.Write(i, i)};
      });
  EXPECT_THAT(TasksUsed({array.Stack()}), ElementsAre(Task(2)));
}

TEST_F(ArraysOnThreeWorkers, KeepTheirGradientsBesideThemInLoopsAndBranches) {
  const Value x = On(Task(2), [] { return Constant(2.0F); });
  const auto body = [&](const Value& i, const Value& power, const TensorArray& powers) {
    const Value next = TensorArray(float32, 1).Write(0, On(Task(1), [&] { return power * x; })).Read(0);
    const auto write = [&] { return On(Task(1), [&] { return powers.Write(i, next * 1); }); };
    return std::tuple{i + 1, next, Cond(i > 0, write, [&] { return powers; })};
  };
  const TensorArray powers = std::get<2>(While(
      std::tuple{0, 1.0F, TensorArray(float32, 3)}, [](auto i, auto, auto) { return i < 3; }, body));
  const Value slope = Gradients(Sum(powers.Stack()), {x})[0];  // Of x^2 + x^3.
  EXPECT_THAT(TasksUsed({slope, Gradients(slope, {x})[0]}), ElementsAre(Task(1)));
  EXPECT_THAT(std::vector(results_->begin(), results_->end()), ElementsAre(IsFloats(16), IsFloats(14)));
}

}  // namespace
}  // namespace graphmill::test
