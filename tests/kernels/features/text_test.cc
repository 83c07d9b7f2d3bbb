#include <limits>

#include "tests/kernels/features/calls.h"

namespace graphmill::test {
namespace {

using namespace std::string_literals;

TEST(StringOps, JoinAndMatch) {
  ExpectOutcomes({
      {"StringJoin",
       {Texts({"a", ""}), Text("b"), Texts({"c", "d"})},
       Gives(Texts({"a/b/c", "/b/d"})),
       {{"separator", "/"}}},
      {"StringJoin", {}, Gives(Text(""))},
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

}  // namespace
}  // namespace graphmill::test
