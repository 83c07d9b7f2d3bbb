#include <absl/strings/str_replace.h>

#include "cli/graph_file.h"
#include "cli/npy.h"
#include "tests/cli/npy_file.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

using namespace std::string_literals;

TEST(Npy, ReadsWhatNumPyWrites) {
  const std::pair<NpyFile, Tensor> cases[] = {
      {{"'<f4'", "()", BytesOf<float>({1.5})}, Scalar(1.5F)},
      {{"'<f8'", "(0, 3)", ""}, Tensor(DType::kDouble, {0, 3})},
      {{"'<i8'", "(2,)", BytesOf<int64_t>({-1, 2}), "False", 2}, Vector<int64_t>({-1, 2})},
      {{"'|u1'", "(2L,)", "\x01\xFF", "False", 3}, Vector<uint8_t>({1, 255})},
      {{"'|b1'", "(3,)", "\0\1\2"s}, Vector({false, true, true})},
      {{"'<f2'", "()", "\0\x3C"s}, Scalar(Half(1.0F))},
      {{"'<V2'", "()", "\x80\x3F"}, Scalar(BFloat16(1.0F))},
      {{"'>i2'", "(2,)", "\x01\x02\xFF\xFE"}, Vector<int16_t>({258, -2})},
      {{"'>c8'", "()", "\x3F\x80\0\0\x40\0\0\0"s}, Scalar(Complex64(1, 2))},
      {{"'<i4'", "(2, 3, 2)", BytesOf<int>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}), "True"},
       Tensor::Of<int>({2, 3, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})},
      {{"'|S3'", "(2, 2)", "abc\0\0\0x\0yz\0\0"s, "True"}, Tensor::Of<std::string>({2, 2}, {"abc", "x\0y"s, "", "z"})},
      {{"'<U2'", "(3,)", BytesOf<char32_t>({U'a', U'é', U'€', U'😀', 0, 0})}, Vector<std::string>({"aé", "€😀", ""})},
  };
  for (const auto& [file, tensor] : cases) EXPECT_THAT(Must(cli::ParseNpy(file.Bytes())), IsTensor(tensor));
}

TEST(Npy, SaysWhatIsWrong) {
  const std::pair<NpyFile, const char*> cases[] = {
      {{"'<f4'", "(1,)", "12345"}, "bytes left over"},
      {{"'<f4'", "(4611686018427387904,)", "1234"}, "it is cut off"},
      {{"'<f4'", "(4294967296, 4294967296)"}, "[4294967296,4294967296]"},
      {{"'<f4'", "(-1,)"}, "its shape (-1,) is not a list of sizes"},
      {{"'<f4'", "()", "1234", "Maybe"}, "fortran_order"},
      {{"'<f4'", "()", "1234", "False", 4}, "version 4"},
      {{"'<M8[s]'", "()"}, "NumPy's dtype '<M8[s]'"},
      {{"'|O'", "()"}, "pickled Python objects"},
      {{"[('a', '<f4')]", "()"}, "records"},
      {{"'<U1'", "()", "1234"}, "no Unicode character"},
  };
  for (const auto& [file, phrase] : cases) EXPECT_THAT(cli::ParseNpy(file.Bytes()), IsInvalid(phrase));
  EXPECT_THAT(cli::ParseNpy("PK\3\4"), IsInvalid(".npz archive"));
  EXPECT_THAT(cli::ParseNpy("1,2,3\n"), IsInvalid("not a .npy file"));
}

TEST(Npy, WritesWhatNumPyWould) {
  const std::pair<Tensor, NpyFile> cases[] = {
      {Scalar(1.5F), {"'<f4'", "()", BytesOf<float>({1.5})}},
      {Tensor(DType::kInt64, {0, 3}), {"'<i8'", "(0, 3)", ""}},
      {Vector<std::string>({"abc", "", "d"}), {"'|S3'", "(3,)", "abc\0\0\0d\0\0"s}},
  };
  for (const auto& [tensor, file] : cases) EXPECT_EQ(Must(cli::FormatNpy(tensor)), file.Bytes());
  EXPECT_THAT(cli::FormatNpy(Tensor(DType::kVariant, {})), IsInvalid("no dtype for a variant"));
}

TEST(Npy, NoticesACutAtAnyByte) {
  const std::string file = NpyFile{"'<i4'", "(2,)", "12345678"}.Bytes();
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THAT(cli::ParseNpy(file.substr(0, size)), IsInvalid("cut off"));
}

constexpr char kGraph[] = R"(node {
  name: "a"
  op: "F"
  experimental_debug_info { original_node_names: "b" }
  experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_ARRAY } }
}
library {
  function {
    signature { name: "F" output_arg { name: "y" handle_data { dtype: DT_FLOAT } } description: "Does things." }
    attr { key: "_noinline" value { b: true } }
    arg_attr { key: 0 value { attr { key: "_output_shapes" value { list { shape { dim { size: -1 } } } } } } }
  }
}
debug_info { files: "model.py" }
)";

TEST(GraphFile, ReadsTheSameGraphInEveryForm) {
  const ScratchFolder folder;
  const tensorflow::GraphDef graph = Must(cli::ReadGraph(folder.Write("plain.pbtxt", kGraph)));
  EXPECT_EQ(graph.ShortDebugString(), R"(node { name: "a" op: "F" } )"
                                      R"(library { function { signature { name: "F" output_arg { name: "y" } } } })");
  const std::pair<const char*, std::string> forms[] = {
      {"binary.pb", graph.SerializeAsString()},
      {"text.pb", kGraph},
      {"model.ckpt-7.meta", Cat("meta_info_def { tags: 'train' } graph_def {", kGraph, "}")},
      {"windows.pbtxt", "\xEF\xBB\xBF" + absl::StrReplaceAll(kGraph, {{"\n", "\r\n"}})},
  };
  for (const auto& [name, bytes] : forms) {
    EXPECT_EQ(Must(cli::ReadGraph(folder.Write(name, bytes))).DebugString(), graph.DebugString()) << name;
  }
}

TEST(GraphFile, PointsAtAMistake) {
  std::string nested = "node { experimental_type {";
  for (int depth = 0; depth < 100'000; ++depth) nested += " args {";
  const std::tuple<const char*, std::string, const char*> cases[] = {
      {"g.pbtxt", "node {\n  name \"a\"\n}", "g.pbtxt:2:8: Expected \":\""},
      {"g.pbtxt", "node {\n  devise: \"a\"\n}", "g.pbtxt:2:9: Message type \"tensorflow.NodeDef\" has no field named"},
      {"g.pbtxt", "node { debug_info {} }", "no field named \"debug_info\""},
      {"g.pbtxt", "node {\n  name: \"a\"", "g.pbtxt:2:12: "},
      {"g.pbtxt", nested, "too deep"},
      {"g.pbtxt", "\xFF\xFEn\0"s, "g.pbtxt is in UTF-16"},
      {"g.pb", "\x0A\x06\x0A\x01", "g.pb is cut off"},
      {"g.pb", "", "g.pb holds no nodes"},
  };
  const ScratchFolder folder;
  for (const auto& [name, bytes, phrase] : cases) {
    EXPECT_THAT(cli::ReadGraph(folder.Write(name, bytes)), IsInvalid(phrase));
  }
}

}  // namespace
}  // namespace graphmill::test
