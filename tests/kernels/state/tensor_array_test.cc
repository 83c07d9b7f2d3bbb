// TensorArrays and stacks: the state that lasts for one step.

#include <limits>

#include "common/allocator.h"
#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using testing::ContainsRegex;

const Attrs kFloat = {{"dtype", DType::kFloat}};

class TensorArrayOps : public testing::Test {
 protected:
  Tensor Make(int size, Attrs attrs = {}) {
    if (attrs.Find("dtype") == nullptr) attrs.Set("dtype", DType::kFloat);
    attrs.Set("tensor_array_name", std::string("foo"));
    return op_("TensorArrayV3", {Scalar(size)}, attrs);
  }
  Tensor Gradient(const Tensor& array, const std::string& source = "grad") {
    return op_("TensorArrayGradV3", {array, flow_}, {{"source", source}});
  }
  Status Write(const Tensor& array, int index, const Tensor& value) {
    return op_.Run("TensorArrayWriteV3", {array, Scalar(index), value, flow_}).status();
  }
  Status Split(const Tensor& array, const Tensor& value, const Tensor& lengths) {
    return op_.Run("TensorArraySplitV3", {array, value, lengths, flow_}).status();
  }
  OpRunner::Result TryRead(const Tensor& array, int index, const Attrs& attrs = kFloat) {
    return op_.Run("TensorArrayReadV3", {array, Scalar(index), flow_}, attrs);
  }
  Tensor Read(const Tensor& array, int index) { return Must(TryRead(array, index))[0]; }
  OpRunner::Result Gather(const Tensor& array, const Tensor& indices, const Attrs& attrs = kFloat) {
    return op_.Run("TensorArrayGatherV3", {array, indices, flow_}, attrs);
  }
  OpRunner::Result Concat(const Tensor& array) { return op_.Run("TensorArrayConcatV3", {array, flow_}, kFloat); }

  OpRunner op_;
  const Tensor flow_ = Scalar(0.0F);
};

TEST_F(TensorArrayOps, ReadsWhatWasWrittenOnce) {
  const Tensor array = Make(2);
  EXPECT_EQ(array.shape(), Shape{2});
  Must(Write(array, 0, Vector({1.0F, 2.0F})));
  EXPECT_THAT(Read(array, 0), IsTensor(Vector({1.0F, 2.0F})));
  EXPECT_THAT(TryRead(array, 0), IsInvalid("Could not read index 0 twice because it was cleared after a previous read "
                                           "(perhaps try setting clear_after_read = false?)"));
  EXPECT_THAT(Write(array, 0, Scalar(1.0F)), IsInvalid("because it has already been read"));

  const Tensor keeping = Make(1, {{"clear_after_read", false}});
  Must(Write(keeping, 0, Scalar(3.0F)));
  EXPECT_THAT(Read(keeping, 0), IsTensor(Read(keeping, 0)));
}

TEST_F(TensorArrayOps, NamesWhatIsWrongWithAWriteOrARead) {
  const Tensor array = Make(3, {{"identical_element_shapes", true}});
  EXPECT_THAT(Write(array, 0, Scalar<std::string>("x")),
              IsInvalid("TensorArray dtype is float but Op is trying to write dtype string"));
  EXPECT_THAT(TryRead(array, 0, {{"dtype", DType::kDouble}}),
              IsInvalid("TensorArray dtype is float but Op requested dtype double."));
  for (const int index : {-1, 3}) {
    EXPECT_THAT(Write(array, index, Scalar(1.0F)),
                IsInvalid(Cat("Tried to write to index ", index, " but array is not resizeable and size is: 3")));
    EXPECT_THAT(TryRead(array, index), IsInvalid(Cat("Tried to read from index ", index, " but array size is: 3")));
  }
  Must(Write(array, 2, Scalar(1.0F)));
  EXPECT_THAT(Cat(Write(array, 2, Scalar(1.0F)).message()),
              ContainsRegex("TensorArray foo_.*: Could not write to TensorArray index 2 because it has already been "
                            "written to\\."));
  EXPECT_THAT(Write(array, 1, Vector({1.0F})), IsInvalid("inferred element shape: []"));
  op_("TensorArrayCloseV3", {array});
  EXPECT_THAT(TryRead(array, 2), IsInvalid("has already been closed"));
}

TEST_F(TensorArrayOps, UnwrittenElementsAreZerosIfTheirShapeIsKnown) {
  EXPECT_THAT(Read(Make(1, {{"element_shape", Shape{2}}}), 0), IsTensor(Vector({0.0F, 0.0F})));
  EXPECT_THAT(TryRead(Make(1), 0), IsInvalid("the element shape is not fully defined"));
  EXPECT_THAT(Gather(Make(0), Vector<int>({})),
              FailsWith(StatusCode::kUnimplemented,
                        "TensorArray has size zero, but element shape <unknown> is not fully defined. Currently only "
                        "static shapes are supported when packing zero-size TensorArrays."));
  EXPECT_EQ(Must(Gather(Make(0), Vector<int>({}), {{"dtype", DType::kFloat}, {"element_shape", Shape{3}}}))[0].shape(),
            (Shape{0, 3}));
}

TEST_F(TensorArrayOps, ScatterGrowsADynamicArrayAndGatherUndoesIt) {
  const Tensor array = Make(0, {{"dynamic_size", true}});
  const Tensor rows = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  op_("TensorArrayScatterV3", {array, Vector({4, 1}), rows, flow_});
  EXPECT_THAT(op_("TensorArraySizeV3", {array, flow_}), IsTensor(Scalar(5)));
  EXPECT_THAT(Must(Gather(array, Vector({1, 4})))[0], IsTensor(Tensor::Of<float>({2, 2}, {3, 4, 1, 2})));
  EXPECT_THAT(op_.Run("TensorArrayScatterV3", {array, Vector({0}), rows, flow_}), IsInvalid("number of rows"));
  Must(Write(array, 0, Scalar(1.0F)));
  Must(Write(array, 2, Vector({1.0F})));
  EXPECT_THAT(Gather(array, Vector({0, 2})), IsInvalid("TensorArray has inconsistent shapes"));
}

TEST_F(TensorArrayOps, ConcatUndoesSplit) {
  const Tensor array = Make(3);
  const Tensor value = Tensor::Of<float>({3, 2}, {1, 2, 3, 4, 5, 6});
  Must(Split(array, value, Vector<int64_t>({2, 0, 1})));
  EXPECT_THAT(Must(Concat(array)), testing::ElementsAre(IsTensor(value), IsTensor(Vector<int64_t>({2, 0, 1}))));
}

TEST_F(TensorArrayOps, TheGradientOfASplitLeavesOutLaterWrites) {
  const Tensor array = Make(0, {{"dynamic_size", true}});
  Must(Split(array, Vector({1.0F, 2.0F}), Vector<int64_t>({1, 1})));
  Must(Write(array, 2, Vector({3.0F})));
  Must(Split(Gradient(array), Vector({4.0F, 5.0F, 6.0F}), Vector<int64_t>({1, 1, 1})));
  EXPECT_THAT(Must(Concat(Gradient(array)))[0], IsTensor(Vector({4.0F, 5.0F})));
}

TEST_F(TensorArrayOps, NamesWhatIsWrongWithASplitOrAConcat) {
  const Tensor three = Vector({1.0F, 2.0F, 3.0F});
  const Tensor one = Vector<int64_t>({1});
  EXPECT_THAT(Split(Make(3), three, Scalar<int64_t>(1)),
              IsInvalid("Expected lengths to be a vector, received shape: []"));
  EXPECT_THAT(Split(Make(3), three, one), IsInvalid("Expected sum of lengths to be equal to values.shape[0], but sum "
                                                    "of lengths is 1 and value's shape is: [3]"));
  EXPECT_THAT(Split(Make(2), three, Vector<int64_t>({4, -1})), IsInvalid("Invalid value in lengths: -1"));
  EXPECT_THAT(Split(Make(1), Scalar(1.0F), one),
              IsInvalid("Expected value to be at least a vector, but received shape: []"));
  EXPECT_THAT(Split(Make(2), Vector({1.0F}), one),
              IsInvalid("TensorArray's size is not equal to the size of lengths (2 vs. 1), and the TensorArray is not "
                        "marked as dynamically resizeable"));

  const auto concat = [&](std::initializer_list<Shape> shapes) {
    const Tensor array = Make(shapes.size());
    int index = 0;
    for (const Shape& shape : shapes) Must(Write(array, index++, Tensor::Zeros(DType::kFloat, shape)));
    return Concat(array);
  };
  EXPECT_THAT(concat({{}, {1}}), IsInvalid("Concat saw a scalar shape at index 0 but requires at least vectors"));
  EXPECT_THAT(concat({{1}, {1}, {1, 1}}),
              IsInvalid("TensorArray has inconsistent shapes. Index 0 has (excepting dimension 0) shape: [] but index "
                        "2 has (excepting dimension 0) shape: [1]"));
}

TEST_F(TensorArrayOps, GradientsAddUpForEachSource) {
  const Tensor array = Make(2, {{"dynamic_size", true}});
  Must(Write(array, 0, Vector({1.0F, 1.0F})));
  Must(Write(array, 1, Scalar(1.0F)));
  Read(array, 0);
  const Tensor three = Scalar(3.0F);
  Must(Write(Gradient(array), 1, three));
  Must(Write(Gradient(array), 1, Scalar(4.0F)));
  EXPECT_THAT(Write(Gradient(array), 1, Vector({1.0F})),
              IsInvalid("Could not aggregate to TensorArray index 1 because the existing shape is [] but the new input "
                        "shape is [1]"));
  EXPECT_THAT(Read(Gradient(array), 1), IsTensor(Scalar(7.0F)));
  EXPECT_THAT(three, IsTensor(Scalar(3.0F)));
  EXPECT_THAT(Read(Gradient(array, "other"), 1), IsTensor(Scalar(0.0F)));
  EXPECT_THAT(Read(Gradient(array), 0), IsTensor(Vector({0.0F, 0.0F}))) << "the shape outlasts the cleared value";

  const Tensor batched = op_("TensorArrayGradWithShape", {array, flow_, Vector({3})}, {{"source", std::string("j")}});
  EXPECT_EQ(Read(batched, 0).shape(), (Shape{3, 2}));
}

TEST_F(TensorArrayOps, AGradientFollowsLaterWrites) {
  const Tensor array = Make(1, {{"dynamic_size", true}});
  const Tensor first = Gradient(array);
  const Tensor second = Gradient(first);
  Must(Write(array, 0, Vector({1.0F, 1.0F})));
  Must(Write(array, 2, Vector({1.0F})));
  Must(Write(first, 2, Vector({5.0F})));
  EXPECT_THAT(Read(first, 0), IsTensor(Vector({0.0F, 0.0F})));
  EXPECT_THAT(Read(first, 2), IsTensor(Vector({5.0F})));
  EXPECT_THAT(Read(second, 2), IsTensor(Vector({0.0F})));
}

TEST_F(TensorArrayOps, ASumOfGradientsCanBeDifferentiated) {
  const Tensor first = Gradient(Make(1));
  Must(Write(first, 0, Scalar(1.0F)));
  Must(Write(first, 0, Scalar(2.0F)));
  Must(Write(Gradient(first), 0, Scalar(4.0F)));
  EXPECT_THAT(Read(Gradient(first), 0), IsTensor(Scalar(4.0F)));
  EXPECT_THAT(Read(Gradient(first), 0), IsTensor(Scalar(4.0F))) << "once for each term";
}

TEST_F(TensorArrayOps, AChainOfGradientsIsBounded) {
  OpRunner::Result next = std::vector{Make(1)};
  while (next.ok()) next = op_.Run("TensorArrayGradV3", {next->at(0), flow_}, {{"source", std::string("g")}});
  EXPECT_THAT(next, IsInvalid("Gradients may nest at most"));
}

TEST_F(TensorArrayOps, ASizeBeyondTheMachineIsRefused) {
  if (MemoryLimit() >= size_t{128} << 30) GTEST_SKIP() << "This machine could hold any array";
  constexpr int kHuge = std::numeric_limits<int>::max();
  const auto exhausted = FailsWith(StatusCode::kResourceExhausted, "cannot hold");
  EXPECT_THAT(op_.Run("TensorArrayV3", {Scalar(kHuge)}, kFloat), exhausted);
  EXPECT_THAT(Write(Make(0, {{"dynamic_size", true}}), kHuge, flow_), exhausted);
  EXPECT_THAT(op_.Run("TensorArrayV3", {Scalar(-1)}, kFloat), IsInvalid("must be >= 0"));
}

TEST(StepResources, OneThatHoldsItsOwnHandleGoesWithTheStep) {
  std::weak_ptr<Resource> watched;
  {
    OpRunner op;
    const Tensor stack = op("StackV2", {Scalar(-1)}, {{"elem_type", DType::kResource}});
    op("StackPushV2", {stack, stack});
    watched = stack.item<ResourceHandle>();
  }
  EXPECT_TRUE(watched.expired());
}

TEST(StackOps, PopInReverseWithinTheirBounds) {
  OpRunner op;
  const Attrs ints = {{"elem_type", DType::kInt32}};
  const Tensor stack = op("StackV2", {Scalar(2)}, ints);
  for (const int value : {1, 2}) EXPECT_THAT(op("StackPushV2", {stack, Scalar(value)}), IsTensor(Scalar(value)));
  EXPECT_THAT(op.Run("StackPushV2", {stack, Scalar(3)}), IsInvalid("overflowed its max_size (2)"));
  EXPECT_THAT(op.Run("StackPopV2", {stack}, {{"elem_type", DType::kFloat}}), IsInvalid("holds int32, not float"));
  for (const int value : {2, 1}) EXPECT_THAT(op("StackPopV2", {stack}, ints), IsTensor(Scalar(value)));
  EXPECT_THAT(op.Run("StackPopV2", {stack}, ints), IsInvalid("is empty"));
  op("StackCloseV2", {stack});
  EXPECT_THAT(op.Run("StackPushV2", {stack, Scalar(3)}), IsInvalid("has already been closed"));
}

}  // namespace
}  // namespace graphmill::test
