#include "tests/cli/shell.h"

namespace graphmill::test {
namespace {

using Ops = FromAShell;

TEST_F(Ops, ListsThoseThatMatchWithTheirDTypes) {
  EXPECT_EQ(Shell("graphmill ops ensureshape TOBOOL"),
            "EnsureShape  CPU, GPU  T: any\nToBool       CPU, GPU  T: plain, string\nexit 0\n");
}

TEST_F(Ops, SpellsOutTheDTypesInJson) {
  EXPECT_EQ(Shell("graphmill ops erfc --json"),
            R"([{"name":"Erfc","devices":["CPU","GPU"],"dtypes":{"T":["float","double","bfloat16","half"]}}])"
            "\nexit 0\n");
}

TEST_F(Ops, TheManualsPageIsCurrent) {
  EXPECT_EQ(Shell("graphmill ops --markdown | diff - '" GRAPHMILL_EXAMPLES "/../docs/ops.md'"), "exit 0\n")
      << "Run: graphmill ops --markdown > docs/ops.md";
}

TEST_F(Ops, NamesAPatternThatMatchesNone) {
  EXPECT_THAT(Shell("graphmill ops Identity Teleport"), Says("No op has 'Teleport' in its name", 1));
}

}  // namespace
}  // namespace graphmill::test
