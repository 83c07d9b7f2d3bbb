// Shapes, tensors, device names, and their forms on the wire.

#include <google/protobuf/text_format.h>

#include "common/allocator.h"
#include "common/device_name.h"
#include "common/tensor_proto.h"
#include "common/tensor_text.h"
#include "common/variant.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

StatusOr<Tensor> Read(const std::string& text) {
  tensorflow::TensorProto proto;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proto)) << text;
  return FromProto(proto);
}

TEST(Shape, BroadcastsWhatIsKnown) {
  EXPECT_EQ(Must(Broadcast({2, 1, -1}, {-1, 3})), (Shape{2, -1, 3}));
  EXPECT_EQ(Must(Broadcast({0}, {1})), Shape{0});
  EXPECT_THAT(Broadcast({2, 3}, {2}), IsInvalid("Incompatible shapes: [2,3] vs. [2]"));
}

TEST(Shape, RefusesSizesThatOverflowEvenWhenEmpty) {
  EXPECT_THAT((Shape{0, int64_t{1} << 40, int64_t{1} << 40}.Check()), IsInvalid("too large"));
}

TEST(Tensor, IsUniqueOnlyWhenNoViewSharesItsElements) {
  Tensor matrix = Tensor::Of<int32_t>({2, 2}, {1, 2, 3, 4});
  const Tensor row = matrix.Row(1);
  EXPECT_FALSE(matrix.unique());
  EXPECT_FALSE(row.unique());
  matrix = Tensor();
  EXPECT_TRUE(row.unique());
  EXPECT_THAT(row, IsTensor(Vector({3, 4})));
}

TEST(Tensor, FreezingCopiesOnlyAVolatileBuffer) {
  Tensor tensor = Vector({1, 2});
  EXPECT_EQ(Tensor(tensor).Frozen().raw(), tensor.raw());
  tensor.MarkVolatile();
  const Tensor frozen = tensor.Reshaped({2, 1}).Frozen();
  tensor.item<int32_t>() = 7;
  EXPECT_EQ(frozen.item<int32_t>(), 1);
}

TEST(Tensor, LargerThanMemoryIsResourceExhausted) {
  const auto allocate = []() -> StatusOr<Tensor> { return Tensor(DType::kFloat, {1 << 30, 1 << 20}); };
  EXPECT_THAT(CatchOutOfMemory(allocate), FailsWith(absl::StatusCode::kResourceExhausted, "[1073741824,1048576]"));
}

TEST(Allocator, HandsAFreedBufferToASimilarRequest) {
  void* first = AllocateLarge(1'000'000);
  FreeLarge(first, 1'000'000);
  void* second = AllocateLarge(1'000'100);
  EXPECT_EQ(second, first);
  FreeLarge(second, 1'000'100);
}

TEST(TensorText, ElidesTheMiddleOfEachDimension) {
  EXPECT_EQ(TensorText(Tensor::Of<int32_t>({2, 3}, {1, 2, 3, 4, 5, 6}), 1), "[[1 ... 3]\n [4 ... 6]]");
}

TEST(TensorProto, RepeatsTheLastListedValue) {
  EXPECT_THAT(Must(Read("dtype: DT_INT8 tensor_shape { dim { size: 3 } } int_val: [1, -2]")),
              IsTensor(Vector<int8_t>({1, -2, -2})));
  EXPECT_THAT(Must(Read("dtype: DT_FLOAT tensor_shape { dim { size: 2 } }")), IsTensor(Vector({0.0F, 0.0F})));
}

TEST(TensorProto, DoesNotRepeatAVariant) {
  const Tensor two = Must(Read(R"(dtype: DT_VARIANT tensor_shape { dim { size: 2 } }
                                  variant_val { type_name: "tensorflow::data::Optional" metadata: "\1" })"));
  EXPECT_EQ(two.elements<Variant>()[0].kind, Variant::Kind::kSome);
  EXPECT_EQ(two.elements<Variant>()[1].kind, Variant::Kind::kEmpty);
}

TEST(TensorProto, AnEmptyTensorMayListAFillValue) {
  EXPECT_EQ(Must(Read("dtype: DT_STRING tensor_shape { dim { size: 0 } } string_val: ''")).shape(), Shape{0});
}

TEST(TensorProto, ReadsPackedStrings) {
  EXPECT_THAT(Must(Read(R"(dtype: DT_STRING tensor_shape { dim { size: 2 } } tensor_content: "\2\1abc")")),
              IsTensor(Vector<std::string>({"ab", "c"})));
}

TEST(TensorProto, PacksStringsAsItReadsThem) {
  for (const Tensor& strings :
       {Vector<std::string>({"", std::string(300, 'x'), "c"}), Vector<std::string>({""}), Vector<std::string>({})}) {
    tensorflow::TensorProto proto;
    PackStrings(strings, proto);
    EXPECT_EQ(proto.string_val_size(), 0);
    EXPECT_THAT(Must(FromProto(proto)), IsTensor(strings));
  }
}

TEST(TensorProto, NamesWhatIsMalformed) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "dtype is missing"},
      {"dtype: DT_QINT8", "DT_QINT8 is not supported"},
      {"dtype: DT_FLOAT tensor_shape { dim { size: -5 } }", "negative dimension, -5"},
      {"dtype: DT_FLOAT tensor_shape { unknown_rank: true }", "must be fully known"},
      {"dtype: DT_FLOAT float_val: [1, 2]", "2 values are too many for shape []"},
      {"dtype: DT_FLOAT tensor_content: 'abc'", "tensor_content has 3 bytes"},
      {R"(dtype: DT_STRING tensor_content: "\7a")", "does not hold strings"},
      {R"(dtype: DT_VARIANT variant_val { type_name: "tensorflow::TensorList" metadata: "\1\5" })", "malformed"},
  };
  for (const auto& [text, phrase] : cases) EXPECT_THAT(Read(text), IsInvalid(phrase)) << text;
}

TEST(TensorProto, KeepsAListWithItsUnsetItems) {
  const Variant list{.kind = Variant::Kind::kList,
                     .items = {Tensor(), Vector({1, 2}), Tensor()},
                     .element_dtype = DType::kInt32,
                     .element_shape = {-1}};
  tensorflow::TensorProto proto;
  ToProto(Scalar(list), proto);
  const Variant copy = Must(FromProto(proto)).item<Variant>();
  ASSERT_EQ(copy.items.size(), 3);
  EXPECT_FALSE(copy.items[0].defined() || copy.items[2].defined());
  EXPECT_THAT(copy.items[1], IsTensor(Vector({1, 2})));
  EXPECT_EQ(copy.element_shape, Shape{-1});
  EXPECT_EQ(copy.max_size, -1);
}

TEST(DeviceName, ReadsEverySpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},
      {"/job:worker/task:1/cpu:0", "/job:worker/task:1/device:CPU:0"},
      {"/task:3/job:ps/replica:0", "/job:ps/replica:0/task:3"},
      {"/device:GPU:*", "/device:GPU:*"},
      {"/device:cpu", "/device:CPU:*"},
      {"GPU:1", "/device:GPU:1"},
      {"/job:*/task:*/device:XLA_CPU:0", "/device:XLA_CPU:0"},
  };
  for (const auto& [text, canonical] : cases) EXPECT_EQ(ToString(Must(DeviceName::Parse(text))), canonical);
}

TEST(DeviceName, QuotesThePartThatIsMalformed) {
  for (const std::string part : {"task:-1", "task:", "job:1st", "tsak:0", "worker", "cpu:0:0", "task:99999999999"}) {
    EXPECT_THAT(DeviceName::Parse("/replica:0/" + part), IsInvalid("cannot read '" + part + "'"));
  }
}

TEST(DeviceName, TakesNoTaskNumberFromAnotherJob) {
  const DeviceName worker = Must(DeviceName::Parse("/job:worker/task:2/cpu:0"));
  EXPECT_EQ(ToString(Must(DeviceName::Parse("/job:ps")).FilledFrom(worker)), "/job:ps/device:CPU:0");
  EXPECT_EQ(ToString(Must(DeviceName::Parse("/task:1")).FilledFrom(worker)), "/job:worker/task:1/device:CPU:0");
}

}  // namespace
}  // namespace graphmill::test
