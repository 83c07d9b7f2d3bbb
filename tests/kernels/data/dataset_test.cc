// The datasets that call no function. Expected orders and errors are TensorFlow's.

#include "tests/support/op_runner.h"
#include "tests/support/record_files.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using testing::HasSubstr;
using testing::StartsWith;

Tensor Int(int64_t value) { return Scalar(value); }
Tensor Text(const std::string& text) { return Scalar(text); }

// A dataset of one component, and the attributes that say so.
struct Data {
  Attrs attrs(const char* types = "output_types") const {
    return {{types, std::vector{dtype}}, {"output_shapes", std::vector{Shape::UnknownRank()}}};
  }

  Tensor handle;
  DType dtype = DType::kInt64;
};

class Datasets : public testing::Test {
 protected:
  OpRunner::Result Try(const char* op, const Data& input, std::vector<Tensor> arguments, const Attrs& more = {}) {
    arguments.insert(arguments.begin(), input.handle);
    Attrs attrs = input.attrs();
    for (const auto& [name, value] : more) attrs.Set(name, value);
    return op_.Run(op, arguments, attrs);
  }
  Data Then(const char* op, const Data& input, const std::vector<Tensor>& arguments = {}, const Attrs& more = {}) {
    return {Must(Try(op, input, arguments, more))[0], input.dtype};
  }
  Data Range(int64_t stop, int64_t start = 0, int64_t step = 1) {
    return {op_("RangeDataset", {Int(start), Int(stop), Int(step)}, Data().attrs())};
  }
  Data Batch(const Data& input, int64_t size, bool drop = false) {
    return Then("BatchDatasetV2", input, {Int(size), Scalar(drop)});
  }
  Data Repeat(const Data& input, int64_t count) { return Then("RepeatDataset", input, {Int(count)}); }
  Data Join(const Data& first, const Data& second) { return Then("ConcatenateDataset", first, {second.handle}); }
  Data Shuffle(const Data& input, bool again = true) {
    return Then("ShuffleDataset", input, {Int(4), Int(87654321), Int(1)}, {{"reshuffle_each_iteration", again}});
  }
  Data Files(const char* op, const std::string& first, const std::string& compression = "") {
    const Tensor names = Vector({folder_.Write("first", first), folder_.Write("empty", "")});
    return {op_(op, {names, Text(compression), Int(0)}), DType::kString};
  }

  Tensor Iterator(const Data& data) {
    const Tensor iterator = op_("AnonymousIteratorV3", {}, data.attrs());
    op_("MakeIterator", {data.handle, iterator});
    return iterator;
  }

  // The first elements, and the errors among them.
  std::string Read(const Data& data) {
    const Tensor iterator = Iterator(data);
    std::vector<std::string> seen;
    while (seen.size() < 12) {
      const OpRunner::Result next = op_.Run("IteratorGetNext", {iterator}, data.attrs());
      if (absl::IsOutOfRange(next.status())) break;
      seen.push_back(!next.ok()                     ? Cat("<", next.status().ToString(), ">")
                     : data.dtype == DType::kString ? graphmill::Join((*next)[0].elements<std::string>(), ",")
                                                    : graphmill::Join((*next)[0].elements<int64_t>(), ","));
    }
    return graphmill::Join(seen, " ");
  }

  OpRunner op_;
  const ScratchFolder folder_;
};

TEST_F(Datasets, GiveTheirElementsInOrder) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const Data uneven = Join(Batch(Range(3), 2), Batch(Range(3), 3));
  const Data slices = {
      op_("TensorSliceDataset", {Tensor::Of<int64_t>({2, 2}, {1, 2, 3, 4})}, Data().attrs("Toutput_types"))};
  const Data padded = {
      op_("PaddedBatchDatasetV2", {uneven.handle, Int(2), Vector<int64_t>({-1}), Int(9), Scalar(false)}, [] {
        Attrs attrs = Data().attrs("Toutput_types");
        attrs.Set("N", int64_t{1});
        return attrs;
      }())};
  const std::vector<std::pair<Data, std::string>> cases = {
      {Range(2, 9, -3), "9 6 3"},
      {Range(kMost, kMost - 1, 2), Cat(kMost - 1)},
      {slices, "1,2 3,4"},
      {Then("TakeDataset", Range(kMost), {Int(3)}), "0 1 2"},
      {Then("SkipDataset", Range(5), {Int(3)}), "3 4"},
      {Then("SkipDataset", Range(kMost), {Int(-1)}), ""},
      {Then("ShardDataset", Range(8), {Int(3), Int(1)}), "1 4 7"},
      {Repeat(Range(2), 2), "0 1 0 1"},
      {Repeat(Range(0), -1), ""},
      {Repeat(Then("CacheDataset", Shuffle(Range(6)), {Text("")}), 2), "0 4 5 2 3 1 0 4 5 2 3 1"},
      {Repeat(Shuffle(Range(6)), 2), "0 4 5 2 3 1 2 1 3 5 4 0"},
      {[&](const Data& twice) { return Join(twice, twice); }(Shuffle(Range(6))), "0 4 5 2 3 1 0 4 5 2 3 1"},
      {Batch(Range(5), 2), "0,1 2,3 4"},
      {Batch(Range(5), 2, true), "0,1 2,3"},
      {Batch(Range(3), kMost), "0,1,2"},
      {Then("UnbatchDataset", uneven), "0 1 2 0 1 2"},
      {padded, "0,1,2,9 0,1,2"},
      {Then("ParallelBatchDataset", Range(5), {Int(2), Int(-1), Scalar(false)}), "0,1 2,3 4"},
      {Repeat(Then("TakeDataset", Then("PrefetchDataset", Range(kMost), {Int(3)}), {Int(2)}), 2), "0 1 0 1"},
      {Then("IgnoreErrorsDataset", Batch(Join(uneven, Batch(Range(1), 1)), 3)), "0"},
      {Then("OptionsDataset", Range(2), {}, {{"serialized_options", std::string()}}), "0 1"},
  };
  for (const auto& [data, expected] : cases) EXPECT_EQ(Read(data), expected);
  const std::string once = Read(Shuffle(Range(6), false));
  EXPECT_EQ(Read(Repeat(Shuffle(Range(6), false), 2)), once + " " + once);
  EXPECT_THAT(Read(Batch(uneven, 2)), HasSubstr("Cannot batch tensors with different shapes in component 0"));
}

TEST_F(Datasets, RefuseWhatMakesNoSense) {
  const Data range = Range(3);
  EXPECT_THAT(Try("BatchDataset", range, {Int(0)}), IsInvalid("batch_size must be greater than zero"));
  EXPECT_THAT(Try("TakeDataset", range, {Vector<int64_t>({1})}), IsInvalid("count must be a scalar"));
  EXPECT_THAT(Try("ShardDataset", range, {Int(2), Int(2)}), IsInvalid("between 0 and 1"));
  EXPECT_THAT(Try("TakeDataset", {op_("OptionalNone", {})}, {Int(1)}), IsInvalid("Expected a dataset"));
  EXPECT_THAT(Try("CacheDataset", range, {Text("file")}), FailsWith(StatusCode::kUnimplemented, "in memory"));
  const Data misnamed = Then("TakeDataset", {range.handle, DType::kString}, {Int(1)});
  EXPECT_THAT(Read(misnamed), HasSubstr("expected an element of (string), but got (int64)"));

  const Tensor iterator = op_("AnonymousIteratorV3", {}, range.attrs());
  EXPECT_THAT(op_.Run("IteratorGetNext", {iterator}, range.attrs()),
              FailsWith(StatusCode::kFailedPrecondition, "has not been initialized"));
  EXPECT_THAT(op_.Run("MakeIterator", {misnamed.handle, iterator}), IsInvalid("Data type mismatch"));
  EXPECT_THAT(op_.Run("IteratorFromStringHandleV2", {Text("what")}), IsInvalid("Could not parse"));
}

TEST_F(Datasets, HaveALimitedSize) {
  Data deep = Range(2);
  for (int depth = 1; depth < 1000; ++depth) deep = Then("SkipDataset", deep, {Int(0)});
  EXPECT_EQ(Read(deep), "0 1");
  EXPECT_THAT(Try("SkipDataset", deep, {Int(0)}), IsInvalid("at most 1000 transformations deep"));
  Data wide = Range(2);
  for (int doublings = 0; doublings < 19; ++doublings) wide = Join(wide, wide);
  EXPECT_THAT(Try("ConcatenateDataset", wide, {wide.handle}), IsInvalid("at most 1000000 transformations"));
}

TEST_F(Datasets, AnOptionalIsEmptyAtTheEnd) {
  const Tensor iterator = Iterator(Range(1));
  for (const bool expected : {true, false, false}) {
    const Tensor next = op_("IteratorGetNextAsOptional", {iterator}, Data().attrs());
    EXPECT_THAT(op_("OptionalHasValue", {next}), IsTensor(Scalar(expected)));
  }
}

TEST_F(Datasets, ReadsThatAreCancelledLoseNoElement) {
  const Data data = Then("PrefetchDataset", Then("ShardDataset", Range(200'000), {Int(500), Int(0)}), {Int(2)});
  const Tensor iterator = Iterator(data);
  for (int64_t expected = 0; expected < 200'000;) {
    OpRunner impatient;
    auto pending = impatient.Start("IteratorGetNext", {iterator}, data.attrs());
    impatient.step().cancellation().Cancel(Cancelled("enough"));
    OpRunner::Result next = pending.get();
    if (absl::IsCancelled(next.status())) next = op_.Run("IteratorGetNext", {iterator}, data.attrs());
    ASSERT_EQ(Must(next)[0].item<int64_t>(), expected);
    expected += 500;
  }
}

TEST_F(Datasets, FilesReadAlikeHoweverTheyAreCompressed) {
  std::string large;
  for (int i = 0; large.size() < 400'000; ++i) large += Cat(i * 2654435761U);
  for (const std::string kind : {"", "ZLIB", "GZIP"}) {
    SCOPED_TRACE(kind);
    const std::string records = Compressed(Record("a") + Record(large) + Record(""), kind);
    EXPECT_TRUE(Read(Batch(Files("TFRecordDataset", records, kind), 9)) == "a," + large + ",");
    EXPECT_EQ(Read(Batch(Files("TextLineDataset", Compressed("a\r\n\nb\rc\nend", kind), kind), 9)), "a,,bc,end");
    EXPECT_TRUE(Read(Files("TextLineDataset", Compressed(large + "\n\r", kind), kind)) == large);
    const Tensor fixed = op_("FixedLengthRecordDatasetV2", {Text(folder_.Write("fixed", Compressed("HHabcdF", kind))),
                                                            Int(2), Int(2), Int(1), Int(0), Text(kind)});
    EXPECT_EQ(Read({fixed, DType::kString}), "ab cd");
  }
  EXPECT_EQ(Read(Files("TextLineDataset", Compressed("a\nb", "GZIP") + Compressed("c\nd", "GZIP"), "GZIP")), "a bc d");
}

TEST_F(Datasets, DamageIsReportedWithItsFileAndOffset) {
  const std::string first = Record("one");
  const std::string whole = first + Record("two");
  for (size_t at = first.size() + 1; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    const std::string place = Cat(" record at 19 in ", folder_.path("first"), ">");
    EXPECT_EQ(Read(Files("TFRecordDataset", flipped)), "one <DATA_LOSS: corrupted" + place);
    EXPECT_EQ(Read(Files("TFRecordDataset", whole.substr(0, at))), "one <DATA_LOSS: truncated" + place);
  }
  EXPECT_THAT(Read(Files("TFRecordDataset", WithChecksum(RawBytes(~uint64_t{0})))), HasSubstr("truncated record at 0"));
  for (const std::string kind : {"ZLIB", "GZIP"}) {
    const std::string packed = Compressed(whole, kind);
    EXPECT_THAT(Read(Files("TFRecordDataset", packed)), HasSubstr("is compression_type right?"));
    EXPECT_THAT(Read(Files("TFRecordDataset", whole, kind)), StartsWith("<DATA_LOSS"));
    for (size_t size = 1; size < packed.size(); ++size)
      EXPECT_THAT(Read(Files("TFRecordDataset", packed.substr(0, size), kind)), HasSubstr("DATA_LOSS")) << size;
  }
  const Tensor missing = op_("TextLineDataset", {Text(folder_.path("missing")), Text(""), Int(0)});
  EXPECT_THAT(Read({missing, DType::kString}), StartsWith("<NOT_FOUND"));
}

TEST_F(Datasets, FilesAreFoundByPattern) {
  std::filesystem::create_directory(folder_.path("sub"));
  for (const char* name : {"b1", "a2", "a1", "sub/a3"}) folder_.Write(name, "");
  const auto matching = [&](const char* pattern) { return op_("MatchingFiles", {Text(folder_.path(pattern))}); };
  EXPECT_THAT(matching("a*"), IsTensor(Vector({folder_.path("a1"), folder_.path("a2")})));
  EXPECT_THAT(matching("*/a?"), IsTensor(Vector({folder_.path("sub/a3")})));
  EXPECT_THAT(matching("b1"), IsTensor(Vector({folder_.path("b1")})));
  EXPECT_EQ(matching("none/*").size(), 0);
}

TEST_F(Datasets, ReadOnlyTheFilesThatTheirTaskMay) {
  op_.step().session().files = kernels::FileAccess::None();
  EXPECT_THAT(Read(Files("TextLineDataset", "secret")), StartsWith("<PERMISSION_DENIED"));
  EXPECT_THAT(op_.Run("MatchingFiles", {Text(folder_.path("*"))}),
              FailsWith(StatusCode::kPermissionDenied, "data-dir"));
}

}  // namespace
}  // namespace graphmill::test
