#include <limits>
#include <random>

#include "protos/summary.pb.h"
#include "tests/kernels/features/calls.h"

namespace graphmill::test {
namespace {

using namespace std::string_literals;

TEST(StringOps, JoinAndMatch) {
  const Tensor square = Texts({"a", "b", "c", "d"}).Reshaped({2, 2});
  ExpectOutcomes({
      {"StringJoin",
       {Texts({"a", ""}), Text("b"), Texts({"c", "d"})},
       Gives(Texts({"a/b/c", "/b/d"})),
       {{"separator", "/"}}},
      {"StringJoin", {}, Gives(Text(""))},
      {"ReduceJoin", {square, Scalar(0)}, Gives(Texts({"a.c", "b.d"})), {{"separator", "."}}},
      {"ReduceJoin", {square, Vector({0, 1})}, Gives(Text("acbd"))},
      {"ReduceJoin", {square, Scalar(-1)}, Gives(Texts({"ab", "cd"}).Reshaped({2, 1})), {{"keep_dims", true}}},
      {"ReduceJoin", {Texts({}), Scalar(0)}, Gives(Text(""))},
      {"ReduceJoin", {square, Vector({1, -1})}, Refused{"Duplicate reduction dimension"}},
      {"StringJoin", {Texts({"a"}), Texts({"b", "c"})}, Refused{"shapes do not match: [1] vs. [2]"}},
      {"StaticRegexFullMatch", {Texts({"s3://a", "/s3://a"})}, Gives(Vector({true, false})), {{"pattern", "^s3://.*"}}},
      {"StaticRegexFullMatch", {Text("a")}, Refused{"Invalid pattern: [a"}, {{"pattern", "[a"}}},
      {"StaticRegexReplace",
       {Text("a1b22")},
       Gives(Text("a<1>b<22>")),
       {{"pattern", "([0-9]+)"}, {"rewrite", "<\\1>"}}},
      {"StaticRegexReplace",
       {Text("a1b2")},
       Gives(Text("ab2")),
       {{"pattern", "[0-9]"}, {"rewrite", ""}, {"replace_global", false}}},
  });
}

TEST(StringOps, ReplaceInEveryStringOfALargeTensor) {
  OpRunner op;
  const auto many = [&](const char* text) { return op("Fill", {Vector({3000}), Text(text)}); };
  EXPECT_THAT(op("StaticRegexReplace", {many("a1")}, {{"pattern", "1"}, {"rewrite", "2"}}), IsTensor(many("a2")));
}

TEST(StringOps, ChangeTheCaseOfAsciiAlone) {
  const Tensor mixed = Texts({"", "@AZ[`az{", "\xc3\x89\xc3\xa9"});
  ExpectOutcomes({{"StringLower", {mixed}, Gives(Texts({"", "@az[`az{", "\xc3\x89\xc3\xa9"}))},
                  {"StringUpper", {mixed}, Gives(Texts({"", "@AZ[`AZ{", "\xc3\x89\xc3\xa9"}))},
                  {"StringLower", {mixed}, Refused{"encoding 'utf-8' is not supported"}, {{"encoding", "utf-8"}}}});
}

// The lengths cover each of FarmHash's branches.
TEST(StringOps, HashAsTensorFlowDoes) {
  ExpectOutcomes({{"StringToHashBucketFast",
                   {Texts({"", "a", "hello world", std::string(20, 'x'), std::string(50, 'y'), std::string(200, 'z')})},
                   Gives(Longs({1936946117179621456, 3694432073954588132, 6381520714923946011, 8233088228747857348,
                                1536034821532487699, 8728890208429024092})),
                   {{"num_buckets", std::numeric_limits<int64_t>::max()}}}});
}

TEST(StringOps, Split) {
  const Tensor lines = Texts({"a, b", "", ","});
  ExpectOutcomes({
      {"StringSplit", {lines, Text(" ,")}, Gives(Pairs({0, 0, 0, 1}), Texts({"a", "b"}), Longs({3, 2}))},
      {"StringSplit",
       {lines, Text(",")},
       Gives(Pairs({0, 0, 0, 1, 2, 0, 2, 1}), Texts({"a", " b", "", ""}), Longs({3, 2})),
       {{"skip_empty", false}}},
      {"StringSplit", {Texts({"ab"}), Text("")}, Gives(Pairs({0, 0, 0, 1}), Texts({"a", "b"}), Longs({1, 2}))},
      {"StringSplit", {Text("a"), Text("")}, Refused{"input"}},
      {"StringSplitV2",
       {lines, Text(", ")},
       Gives(Pairs({0, 0, 0, 1, 1, 0, 2, 0}), Texts({"a", "b", "", ","}), Longs({3, 2}))},
      {"StringSplitV2",
       {Texts({" a\t b c ", " "}), Text("")},
       Gives(Pairs({0, 0, 0, 1}), Texts({"a", "b c "}), Longs({2, 2})),
       {{"maxsplit", int64_t{1}}}},
  });
}

TEST(StringOps, DecodeNumbers) {
  const auto as = [](DType dtype) { return Attrs{{"out_type", dtype}}; };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  ExpectOutcomes({
      {"StringToNumber", {Texts({"1.5", " +2 ", "-1e40", "0xF"})}, Gives(Vector({1.5F, 2.0F, -kInfinity, 15.0F}))},
      {"StringToNumber", {Text(" -7")}, Gives(Scalar(-7)), as(DType::kInt32)},
      {"StringToNumber", {Text("2147483648")}, Refused{"could not correctly convert"}, as(DType::kInt32)},
      {"StringToNumber", {Text("1\n2")}, Refused{"'1\\n2'"}},
      {"DecodeRaw", {Texts({"\1\0"s, "\0\1"s})}, Gives(Tensor::Of<int16_t>({2, 1}, {1, 256})), as(DType::kInt16)},
      {"DecodeRaw",
       {Text("\x3f\x80\0\0\x40\0\0\0"s)},
       Gives(Vector({Complex64(1, 2)})),
       {{"out_type", DType::kComplex64}, {"little_endian", false}}},
      {"DecodeRaw", {Text("\2\0"s)}, Gives(Vector({true, false})), as(DType::kBool)},
      {"DecodeRaw", {Texts({"a", "bc"})}, Refused{"element 1 has size 2 != 1"}, as(DType::kInt8)},
      {"DecodeRaw", {Text("abc")}, Refused{"not a multiple of 2"}, as(DType::kInt16)},
  });
}

TEST(StringOps, DecodeCsv) {
  const Tensor required = Texts({});
  ExpectOutcomes({
      {"DecodeCSV",
       {Texts({"1,\"a,\"\"b\"", "NA,c", "\n2,"}), Longs({7}), Text("none")},
       Gives(Longs({1, 7, 2}), Texts({"a,\"b", "c", "none"})),
       {{"na_value", "NA"}}},
      {"DecodeCSV", {Text("a,b,\""), required}, Gives(Text("b")), {{"select_cols", std::vector<int64_t>{1}}}},
      {"DecodeCSV", {Text("\"a\""), required}, Gives(Text("\"a\"")), {{"use_quote_delim", false}}},
      {"DecodeCSV", {Text("a,b"), required}, Refused{"Expect 1 fields but have 2 in record 0"}},
      {"DecodeCSV", {Text("a,"), required, required}, Refused{"Field 1 is required but missing"}},
      {"DecodeCSV", {Text("a"), Longs({})}, Refused{"is not a valid int64: 'a'"}},
      {"DecodeCSV", {Text("\"a"), required}, Refused{"has to end with quote"}},
      {"DecodeCSV", {Text("a\r"), required}, Refused{"cannot have quotes/CRLFs"}},
  });
}

// A delimited field of fewer than 128 bytes.
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}
std::string Example(const std::string& key, const std::string& feature) {
  return Field(1, Field(1, Field(1, key) + Field(2, feature)));
}
std::string PackedInts(const std::string& varints) { return Field(3, Field(1, varints)); }

// A node that asks for the sparse strings "s", the int64s "d" of a dense shape, and the ragged floats "r".
OpRunner::Result Parse(const Tensor& records, const Shape& dense, const Tensor& fallback) {
  return OpRunner().Run("ParseExampleV2", {records, Texts({}), Texts({"s"}), Texts({"d"}), Texts({"r"}), fallback},
                        {{"num_sparse", int64_t{1}},
                         {"sparse_types", std::vector{DType::kString}},
                         {"dense_shapes", std::vector{dense}},
                         {"ragged_value_types", std::vector{DType::kFloat}},
                         {"ragged_split_types", std::vector{DType::kInt32}}});
}

const std::string kFullExample = Example("s", Field(1, Field(1, "a") + Field(1, ""))) +
                                 Example("d", PackedInts("\1\x80\1")) + Example("other", "\xff") + "\x10\5" +
                                 Example("r", Field(2, Field(1, "\0\0\x80\x3f"s)));

TEST(ParseExample, GivesEveryFormOfFeatureForABatchOrOneRecord) {
  const std::string unpacked = Example("r", Field(2, "\x0d\0\0\0\x40"s)) + Example("d", Field(3, "\x08\3\x08\4"));
  ExpectOutputs(Parse(Texts({kFullExample, "", unpacked}), {2}, Longs({8, 9})),
                {Pairs({0, 0, 0, 1}), Texts({"a", ""}), Longs({3, 2}), Pairs({1, 128, 8, 9, 3, 4}),
                 Vector({1.0F, 2.0F}), Vector({0, 1, 1, 2})});
  ExpectOutputs(Parse(Text(kFullExample), {-1}, Longs({0})),
                {Tensor::Of<int64_t>({2, 1}, {0, 1}), Texts({"a", ""}), Longs({2}), Longs({1, 128}), Vector({1.0F}),
                 Vector<int>({})});
  const Tensor uneven = Texts({Example("d", PackedInts("\5")), kFullExample});
  EXPECT_THAT(Must(Parse(uneven, {-1}, Longs({-1})))[3], IsTensor(Pairs({5, -1, 1, 128})));
  ExpectOutcomes({{"ParseExample",
                   {Texts({kFullExample}), Texts({}), Text("d"), Longs({})},
                   Gives(Pairs({1, 128})),
                   {{"Nsparse", int64_t{0}},
                    {"Ndense", int64_t{1}},
                    {"sparse_types", std::vector<DType>()},
                    {"dense_shapes", std::vector{Shape{2}}}}}});
}

TEST(ParseExample, ReadsIntegersOfEveryLengthWhereverTheyLie) {
  for (int bits = 0; bits < 64; ++bits) {
    const auto number = static_cast<int64_t>(0xdb6db6db6db6db6d >> bits);
    std::string varint;
    for (uint64_t rest = number; rest != 0; rest >>= 7) varint += static_cast<char>(rest | 0x80);
    varint.back() &= 0x7f;
    const Tensor record = Text(Example("d", PackedInts(Cat("\1", varint, "\2\3\4\5\6\7\x08", varint))));
    EXPECT_THAT(Must(Parse(record, {-1}, Longs({0})))[3], IsTensor(Longs({1, number, 2, 3, 4, 5, 6, 7, 8, number})));
  }
}

TEST(ParseExample, TakesTheLastEntryForAKeyButAnEmptyOneOnlyForSparseBatches) {
  const std::string record = kFullExample + Example("d", PackedInts("\5\6")) + Example("d", "") + Example("s", "");
  const std::vector<Tensor> batch = Must(Parse(Texts({record}), {2}, Longs({})));
  EXPECT_THAT(batch[1], IsTensor(Texts({})));
  EXPECT_THAT(batch[3], IsTensor(Pairs({5, 6})));
  EXPECT_THAT(Must(Parse(Text(record), {2}, Longs({})))[1], IsTensor(Texts({"a", ""})));
}

TEST(ParseExample, NamesWhatIsWrong) {
  const Tensor records = Texts({kFullExample});
  EXPECT_THAT(Parse(Texts({""}), {2}, Longs({})), IsInvalid("Feature: d (data type: int64) is required"));
  EXPECT_THAT(Parse(records, {3}, Longs({})), IsInvalid("Key: d, Index: 0.  Number of int64 values != expected"));
  EXPECT_THAT(Parse(records, {-1, 3}, Longs({0})), IsInvalid("not a multiple of stride length"));
  EXPECT_THAT(Parse(records, {-1, 0}, Longs({0})), IsInvalid("not a multiple of stride length"));
  EXPECT_THAT(Parse(records, {2}, Texts({})), IsInvalid("Data types don't match"));
  EXPECT_THAT(Parse(records, {2}, Longs({0})), IsInvalid("must be empty or [2]"));
  EXPECT_THAT(Parse(records, {2, -1}, Longs({0})), IsInvalid("unknown inner dimensions"));
  for (const std::string& varints : {"\1\x80"s, std::string(10, '\x80') + "\1"}) {
    EXPECT_THAT(Parse(Text(Example("d", PackedInts(varints))), {-1}, Longs({0})), IsInvalid("Could not parse"));
  }
}

TEST(ParseExample, ParsesOrRefusesEveryDamagedRecord) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string record =
        kFullExample.substr(0, round % 4 == 0 ? 1 + random() % kFullExample.size() : std::string::npos);
    record[random() % record.size()] = static_cast<char>(random() % (round % 2 == 0 ? 32 : 256));
    const OpRunner::Result result = Parse(Text(record), {-1}, Longs({0}));
    EXPECT_TRUE(result.ok() || absl::IsInvalidArgument(result.status())) << result.status();
  }
}

TEST(ParseExample, KeepsTheOrderOfALargeBatchAndReportsItsFirstError) {
  constexpr int64_t kRecords = 5000;
  Tensor records(DType::kString, {kRecords});
  Tensor expected(DType::kInt64, {kRecords});
  for (int64_t i = 0; i < kRecords; ++i) {
    records.data<std::string>()[i] = Example("d", PackedInts({static_cast<char>(i % 127)}));
    expected.data<int64_t>()[i] = i % 127;
  }
  EXPECT_THAT(Must(Parse(records, {}, Longs({})))[3], IsTensor(expected));
  std::fill(records.data<std::string>() + 1234, records.data<std::string>() + kRecords, kFullExample);
  EXPECT_THAT(Parse(records, {}, Longs({})), IsInvalid("Index: 1234."));
}

TEST(SummaryOps, WriteWhatTensorBoardReads) {
  const std::string loss = Field(1, Field(1, "loss") + "\x15\0\0\0\x40"s);
  const std::string image = Field(1, Field(1, "picture") + Field(4, "\x08\2") + Field(9, ""));
  ExpectOutcomes({
      {"ScalarSummary", {Text("loss"), Scalar(2)}, Gives(Text(loss))},
      {"ScalarSummary", {Text("loss"), Vector({2})}, Refused{"not the same shape"}},
      {"TensorSummaryV2",
       {Text("t"), Text("x"), Text("")},
       Gives(Text(Field(1, Field(1, "t") + Field(8, "\x08\7" + Field(2, "") + Field(8, "x")) + Field(9, ""))))},
      {"MergeSummary", {Text(loss), Texts({"", image})}, Gives(Text(loss + image))},
      {"MergeSummary", {Text(loss), Text(loss)}, Refused{"Duplicate tag loss"}},
      {"MergeSummary", {Text("\xff")}, Refused{"Could not parse"}},
      {"HistogramSummary", {Text("h"), Scalar(std::nanf(""))}, Refused{"Nan in summary histogram for: h"}},
  });
  tensorflow::Summary summary;
  const Tensor values = Vector({0.0, 1.0, 1.0, std::numeric_limits<double>::max()});
  ASSERT_TRUE(summary.ParseFromString(OpRunner()("HistogramSummary", {Text("h"), values}).item<std::string>()));
  const tensorflow::HistogramProto& histogram = summary.value(0).histo();
  EXPECT_EQ(histogram.num(), 4);
  EXPECT_THAT(histogram.bucket(), testing::ElementsAre(0, 1, 0, 2, 0, 1));
  EXPECT_NEAR(histogram.bucket_limit(3), 1.00897, 1e-5);
}

}  // namespace
}  // namespace graphmill::test
