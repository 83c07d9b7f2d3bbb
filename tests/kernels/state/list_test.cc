// Lists and optionals: the values that hold tensors.

#include <limits>

#include "common/allocator.h"
#include "common/variant.h"
#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

using testing::ElementsAre;

const Attrs kInts = {{"element_dtype", DType::kInt32}};

class ListOps : public testing::Test {
 protected:
  Tensor Reserve(const Tensor& shape, int size) { return op_("TensorListReserve", {shape, Scalar(size)}, kInts); }
  Tensor Of(std::initializer_list<Tensor> items) {
    Tensor list = Reserve(any_, 0);
    for (const Tensor& item : items) list = op_("TensorListPushBack", {list, item});
    return list;
  }
  Tensor Set(const Tensor& list, int index, const Tensor& item) {
    return op_("TensorListSetItem", {list, Scalar(index), item});
  }
  OpRunner::Result Get(const Tensor& list, int index) {
    return op_.Run("TensorListGetItem", {list, Scalar(index), any_}, kInts);
  }
  Tensor Stack(const Tensor& list) { return op_("TensorListStack", {list, any_}, kInts); }
  OpRunner::Result Gather(const Tensor& list, const Tensor& indices) {
    return op_.Run("TensorListGather", {list, indices, any_}, kInts);
  }
  OpRunner::Result Concat(const Tensor& list, const Tensor& leading_dims = Vector<int64_t>({})) {
    return op_.Run("TensorListConcatV2", {list, any_, leading_dims}, kInts);
  }

  OpRunner op_;
  const Tensor any_ = Scalar(-1);
  const Tensor scalar_ = Vector<int>({});
};

TEST_F(ListOps, ChangingAListLeavesTheOriginalAlone) {
  const Tensor list = Of({Scalar(1), Scalar(2)});
  EXPECT_THAT(Stack(Set(list, 0, Scalar(5))), IsTensor(Vector({5, 2})));
  const std::vector<Tensor> popped = Must(op_.Run("TensorListPopBack", {list, any_}, kInts));
  EXPECT_THAT(popped[1], IsTensor(Scalar(2)));
  EXPECT_THAT(op_("TensorListLength", {popped[0]}), IsTensor(Scalar(1)));
  EXPECT_THAT(Stack(op_("TensorListResize", {list, Scalar(3)})), IsTensor(Vector({1, 2, 0})));
  EXPECT_THAT(Stack(op_("TensorListConcatLists", {list, list}, kInts)), IsTensor(Vector({1, 2, 1, 2})));
  EXPECT_THAT(Stack(list), IsTensor(Vector({1, 2})));
}

TEST_F(ListOps, AListThatNobodyElseHoldsIsNotCopied) {
  for (const auto& [name, others] : std::vector<std::pair<std::string, std::vector<Tensor>>>{
           {"TensorListPushBack", {Scalar(1)}},
           {"TensorListSetItem", {Scalar(0), Scalar(1)}},
           {"TensorListPopBack", {scalar_}},
           {"TensorListScatterIntoExistingList", {Vector({1}), Vector({0})}}}) {
    std::vector<Tensor> inputs = others;
    const std::byte* before = inputs.insert(inputs.begin(), Reserve(scalar_, 2))->raw();
    EXPECT_EQ(op_(name, std::move(inputs), kInts).raw(), before) << name;
  }
}

TEST_F(ListOps, UnsetItemsAreZerosOfWhateverShapeIsKnown) {
  EXPECT_THAT(Must(Get(Reserve(Vector({2}), 1), 0))[0], IsTensor(Vector({0, 0})));
  const Tensor partly_set = Set(Reserve(any_, 2), 1, Vector({7}));
  EXPECT_THAT(Must(Get(partly_set, 0))[0], IsTensor(Vector({0})));
  EXPECT_THAT(Stack(partly_set), IsTensor(Tensor::Of<int>({2, 1}, {0, 7})));
  EXPECT_THAT(Get(Reserve(any_, 1), 0), IsInvalid("element_shape is not fully defined: <unknown>"));
  EXPECT_THAT(op_.Run("TensorListPopBack", {Reserve(Vector({-1, 2}), 1), Vector({1, 3})}, kInts),
              IsInvalid("Incompatible shapes during merge: [1,3] vs. [?,2]"));
}

TEST_F(ListOps, GatherNeedsOneFullShape) {
  EXPECT_EQ(Must(Gather(Reserve(Vector({1, 2}), 0), scalar_))[0].shape(), (Shape{0, 1, 2}));
  for (const Tensor& shape : {any_, Vector({-1, 2})}) {
    EXPECT_THAT(Gather(Reserve(shape, 0), scalar_), IsInvalid("non-fully-defined"));
    EXPECT_THAT(Gather(Reserve(shape, 1), Vector({0})), IsInvalid("non-fully-defined"));
  }
  const Tensor mixed = Of({Scalar(1), Scalar(2), Vector({3, 4})});
  EXPECT_THAT(Must(Gather(mixed, Vector({1, 0})))[0], IsTensor(Vector({2, 1})));
  EXPECT_THAT(Gather(mixed, Vector({0, 2})), IsInvalid("unequal shapes"));
}

TEST_F(ListOps, TensorsComeApartAndTogether) {
  const Tensor rows = Tensor::Of<int>({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor unstacked = op_("TensorListFromTensor", {rows, Vector({-1})});
  EXPECT_THAT(Stack(unstacked), IsTensor(rows));
  EXPECT_THAT(op_("TensorListElementShape", {unstacked}, {{"shape_type", DType::kInt64}}),
              IsTensor(Vector<int64_t>({-1})));
  const Tensor scattered = op_("TensorListScatterV2", {Vector({7, 8}), Vector({2, 0}), any_, Scalar(4)});
  EXPECT_THAT(Stack(scattered), IsTensor(Vector({8, 0, 7, 0})));
  EXPECT_THAT(Stack(op_("TensorListScatterIntoExistingList", {scattered, Vector({9}), Vector({4})})),
              IsTensor(Vector({8, 0, 7, 0, 9})));
  const Tensor lengths = Vector<int64_t>({1, 0, 2});
  EXPECT_THAT(Must(Concat(op_("TensorListSplit", {rows, any_, lengths}))),
              ElementsAre(IsTensor(rows), IsTensor(lengths)));
}

TEST_F(ListOps, ConcatInfersTheLengthOfAnUnsetItemOrIsToldIt) {
  const Tensor even = Set(Reserve(any_, 3), 0, Vector({1, 2}));
  EXPECT_THAT(Must(Concat(even))[0], IsTensor(Vector({1, 2, 0, 0, 0, 0})));
  EXPECT_THAT(Must(Concat(even, Vector<int64_t>({2, 0, 1})))[0], IsTensor(Vector({1, 2, 0})));
  const Tensor uneven = Set(even, 2, Vector({3}));
  EXPECT_THAT(Must(Concat(uneven, Vector<int64_t>({2, 1, 1})))[0], IsTensor(Vector({1, 2, 0, 3})));
  EXPECT_THAT(Concat(uneven), IsInvalid("uninitialized tensor at index 1 but leading_dims has only 0 elements"));
  EXPECT_THAT(Concat(uneven, Vector<int64_t>({2, -1, 1})), IsInvalid("length -1"));
}

TEST_F(ListOps, PushBackBatchGivesEachListItsRow) {
  const Tensor lists = Vector({Of({Scalar(1)}).item<Variant>(), Of({}).item<Variant>()});
  const Tensor pushed = op_("TensorListPushBackBatch", {lists, Vector({2, 3})});
  EXPECT_THAT(Stack(pushed.Row(0)), IsTensor(Vector({1, 2})));
  EXPECT_THAT(Stack(pushed.Row(1)), IsTensor(Vector({3})));
}

TEST_F(ListOps, NameWhatIsWrong) {
  const Tensor list = Reserve(scalar_, 2);
  const Tensor one = Scalar(1);
  const Tensor pair = Vector({1, 2});
  const struct {
    const char* op;
    std::vector<Tensor> inputs;
    const char* phrase;
  } cases[] = {
      {"TensorListReserve", {Scalar(3), one}, "must be a vector, or the scalar -1"},
      {"TensorListReserve", {Vector({-2}), one}, "negative dimension"},
      {"TensorListReserve", {any_, pair}, "must be a scalar"},
      {"TensorListReserve", {any_, Scalar(-1)}, "non-negative"},
      {"TensorListPushBack", {Tensor(DType::kVariant, {}), one}, "not a list"},
      {"TensorListPushBack", {Tensor(DType::kVariant, {0}), one}, "must be a scalar"},
      {"TensorListPushBack", {list, pair}, "incompatible shape"},
      {"TensorListPushBack", {op_("EmptyTensorList", {any_, Scalar(0)}, kInts), one}, "full list"},
      {"TensorListPopBack", {Of({}), any_}, "Trying to pop from an empty list"},
      {"TensorListGetItem", {list, Scalar(2), any_}, "Trying to access element 2 in a list with 2 elements"},
      {"TensorListGetItem", {list, scalar_, any_}, "must be a scalar"},
      {"TensorListGetItem", {op_("TensorListFromTensor", {Vector({1.0F}), any_}), one, any_}, "Invalid data types"},
      {"TensorListSetItem", {list, Scalar(-1), one}, "Trying to modify element -1 in a list with 2 elements"},
      {"TensorListGather", {list, Vector({-1}), any_}, "Trying to gather element -1"},
      {"TensorListFromTensor", {one, any_}, "at least a vector"},
      {"TensorListFromTensor", {pair, pair}, "Specified a list with shape [1,2] from a tensor with shape []"},
      {"TensorListScatterV2", {pair, Vector({0, -1}), any_, any_}, "non-negative"},
      {"TensorListScatterV2", {pair, pair, any_, Scalar(2)}, "at index 2 in list with size 2"},
      {"TensorListSplit", {pair, scalar_, Vector<int64_t>({2})}, "at least vectors"},
      {"TensorListConcatV2", {Of({}), any_, Vector<int64_t>({})}, "must be fully defined"},
      {"TensorListConcatLists", {list, Of({})}, "element shapes are not identical"},
  };
  for (const auto& c : cases) EXPECT_THAT(op_.Run(c.op, c.inputs, kInts), IsInvalid(c.phrase)) << c.op;
}

TEST_F(ListOps, ASizeBeyondTheMachineIsRefused) {
  const auto exhausted = FailsWith(absl::StatusCode::kResourceExhausted, "cannot hold");
  EXPECT_THAT(op_.Run("TensorListFromTensor", {Tensor(DType::kInt32, {int64_t{1} << 50, 0}), any_}), exhausted);
  if (MemoryLimit() >= size_t{128} << 30) return;
  const Tensor huge = Scalar(std::numeric_limits<int>::max());
  EXPECT_THAT(op_.Run("TensorListReserve", {any_, huge}, kInts), exhausted);
  EXPECT_THAT(op_.Run("TensorListSetItem", {Of({}), huge, huge}, {{"resize_if_index_out_of_bounds", true}}), exhausted);
}

TEST_F(ListOps, NestingIsBounded) {
  const Tensor empty = op_("EmptyTensorList", {any_, any_}, {{"element_dtype", DType::kVariant}});
  Tensor nested = empty;
  for (int depth = 0; depth < Variant::kMaxNesting; ++depth) nested = op_("TensorListPushBack", {empty, nested});
  EXPECT_THAT(op_.Run("TensorListPushBack", {empty, nested}), IsInvalid("may nest at most"));
  EXPECT_THAT(op_.Run("TensorListFromTensor", {nested.Reshaped({1}), any_}), IsInvalid("may nest at most"));
  EXPECT_THAT(op_.Run("OptionalFromValue", {nested}), IsInvalid("may nest at most"));
}

TEST(OptionalOps, GiveBackWhatTheyHoldAndNothingElse) {
  OpRunner op;
  const Attrs declared = {{"output_types", std::vector{DType::kInt32, DType::kFloat}},
                          {"output_shapes", std::vector{Shape(), Shape{-1}}}};
  const auto get = [&](const Tensor& optional) { return op.Run("OptionalGetValue", {optional}, declared); };
  const Tensor some = op("OptionalFromValue", {Scalar(1), Vector({2.0F})});
  const Tensor none = op("OptionalNone", {});
  EXPECT_THAT(op("OptionalHasValue", {some}), IsTensor(Scalar(true)));
  EXPECT_THAT(op("OptionalHasValue", {none}), IsTensor(Scalar(false)));
  EXPECT_THAT(Must(get(some)), ElementsAre(IsTensor(Scalar(1)), IsTensor(Vector({2.0F}))));
  EXPECT_THAT(get(none), IsInvalid("does not have a value"));
  EXPECT_THAT(get(op("OptionalFromValue", {Scalar(1)})), IsInvalid("has 1 components, expected 2"));
  EXPECT_THAT(get(op("OptionalFromValue", {Scalar(1), Scalar(2.0F)})), IsInvalid("is float[], expected float[?]"));
}

}  // namespace
}  // namespace graphmill::test
