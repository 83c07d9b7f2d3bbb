#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "tests/cli/shell.h"
#include "tests/support/graph_builder.h"

namespace graphmill::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Check : public FromAShell {
 protected:
  // The output, with single spaces between its columns.
  std::string Checked(const std::string& flags = "") {
    folder_.Write("g.pb", g_.graph().SerializeAsString());
    std::string output = Shell("graphmill check g.pb " + flags);
    while (absl::StrReplaceAll({{"  ", " "}}, &output) > 0) continue;
    return output;
  }

  // A node of an op that graphmill lacks, which passes for an Identity with the builder.
  Out Unknown(const std::string& op, const Out& input) {
    Out out = g_.Named(absl::AsciiStrToLower(op)).Op("Identity", {input});
    g_.last_node().set_op(op);
    return out;
  }

  // Matches output that has `line` under the device of that task.
  static testing::Matcher<std::string> Places(int task, const std::string& line) {
    return ContainsRegex(Cat("task:", task, "/device:CPU:0[^\n]*\n( [^\n]*\n)* ", line, "\n"));
  }

  GraphBuilder g_;
};

TEST_F(Check, GivesEachNodesDeviceAndTheReason) {
  const Out x = g_.Named("x").Placeholder(DType::kFloat);
  const Out plain = g_.Named("plain").Op("Neg", {x});
  g_.On(OnTask(1));
  const Out asked = g_.Named("asked").Op("Square", {plain});
  const Out weight = g_.Variable("weight", DType::kFloat);
  g_.On(OnTask(2));
  g_.Named("read").Op("ReadVariableOp", {weight}, {{"dtype", DType::kFloat}});
  g_.Named("call").Call({asked}, [&](const Outs& arguments) {
    g_.On("");
    const Out inner = g_.Named("inner").Op("Neg", arguments);
    g_.On(OnTask(2));
    return Outs{inner};
  });
  g_.On("");
  g_.Named("shape").Op("Shape", {asked});
  const Outs array = g_.Named("array").Ops("TensorArrayV3", {g_.Constant(2)}, {{"dtype", DType::kFloat}});
  const Out write = g_.With(asked).Op("TensorArrayWriteV3", {array[0], g_.Named("index").Constant(0), asked, array[1]});

  const std::string output = Checked();
  const std::pair<int, std::string> expected[] = {
      {0, "x _Feed fed"},
      {0, "plain Neg default"},
      {1, "asked Square requested"},
      {1, "read ReadVariableOp resource " + weight.node},
      {2, "call/inner Neg the call's device"},
      {1, "shape Shape follows asked"},
      {1, "array TensorArrayV3 first write at " + write.node},
      {1, write.node + " TensorArrayWriteV3 colocated with asked"},
      {1, "index Const follows " + write.node},
  };
  for (const auto& [task, line] : expected) EXPECT_THAT(output, Places(task, line));
  EXPECT_THAT(output, AllOf(HasSubstr("plain /job:worker/task:0 -> /job:worker/task:1\n"), Says("It would run.", 0)));
}

TEST_F(Check, ListsAllMissingOpsAndAllConflictsAtOnce) {
  const Out one = g_.Named("one").Constant(1.0F);
  const Out blurred = Unknown("Blur", Unknown("Sharpen", one));
  g_.Named("call").Call({blurred}, [&](const Outs& arguments) { return Outs{Unknown("Emboss", arguments[0])}; });
  g_.Function({one}, [&](const Outs& arguments) { return Outs{Unknown("Dither", arguments[0])}; });
  g_.On(OnTask(7));
  g_.Named("far").Op("Neg", {blurred});
  g_.On("/GPU:99");
  g_.Named("fast").Op("Neg", {one});
  g_.On(OnTask(0));
  const Out here = g_.Named("here").Op("Neg", {one});
  g_.On(OnTask(1));
  g_.With(here).Op("Square", {one});

  const std::string cluster = R"(--cluster '{"worker": ["a:1", "b:1"]}')";
  const std::string output = Checked(cluster);
  for (const char* phrase : {"Blur blur\n", "Sharpen sharpen\n", "Emboss call/emboss\n", "/dither\n",
                             "far: Cannot assign a device: it asks for /job:worker/task:7, but",
                             "fast: Cannot assign a device: it asks for GPU:99", "Cannot colocate nodes here and",
                             "No device\n", "here Neg asks for /job:worker/task:0\n", "It would not run."}) {
    EXPECT_THAT(output, Says(phrase, 1));
  }
  EXPECT_THAT(Checked(cluster + " --soft-placement"), AllOf(Says("far: ", 1), Not(HasSubstr("fast: "))));
}

TEST_F(Check, LimitsItselfToOneStep) {
  const Out x = g_.Named("x").Placeholder(DType::kFloat);
  g_.Named("y").Op("Neg", {x});
  g_.Named("z").Op("Neg", {Unknown("Blur", x)});
  const std::tuple<const char*, const char*, int> cases[] = {
      {"--fetch y --feed x", "It would run.", 0},
      {"--fetch z --feed blur", "It would run.", 0},
      {"--fetch y", "x: The step needs this placeholder", 1},
      {"--fetch blur --feed x", "Blur blur", 1},
      {"--fetch w", "The fetch 'w' was not found", 1},
      {"--cluster '{}'", "no tasks", 2},
      {"--run y --feed x", "It would run.", 0},
      {"--run z --feed x", "Blur blur", 1},
  };
  for (const auto& [flags, phrase, exit_code] : cases) EXPECT_THAT(Checked(flags), Says(phrase, exit_code)) << flags;
}

TEST_F(Check, NamesAWrongEdgeAndABadFile) {
  const Out whole = g_.Named("whole").Constant(1);
  g_.Op("Neg", {g_.Constant(1.0F)});
  g_.last_node().set_input(0, whole.tensor);
  EXPECT_THAT(Checked(), Says("was passed int32 from whole:0", 1));
  folder_.Write("bad.pbtxt", "node { devise: 1 }");
  for (const char* file : {"bad.pbtxt", "absent.pb"})
    EXPECT_EQ(Shell(Cat("graphmill check ", file)), Shell(Cat("graphmill run --fetch x ", file)));
}

TEST_F(Check, SaysTheSameInJson) {
  const Out one = g_.Named("one").Constant(1.0F);
  g_.On(OnTask(1));
  g_.Named("y").Op("Neg", {one});
  g_.On(OnTask(0));
  g_.Named("z").Op("Neg", {Unknown("Blur", one)});
  const std::string output = Checked("--json");
  for (const char* part : {
           R"({"would_run":false,"missing_ops":[{"op":"Blur","nodes":["blur"]}],"problems":[],"nodes":[{)",
           R"({"name":"y","op":"Neg","task":"/job:worker/task:1","reason":"requested"})",
           R"("crossings":[{"tensor":"one","from":"/job:worker/task:)",
       }) {
    EXPECT_THAT(output, Says(part, 1));
  }
  EXPECT_THAT(Checked(R"(--json --run y --cluster '{"worker": ["a:1"]}')"),
              AllOf(HasSubstr(R"("problems":[{"message":"Cannot assign)"), Says(R"("op":"Neg","task":null)", 1)));
}

TEST_F(Check, DrawsNamesAsText) {
  const Out odd = g_.Named("a\"]; b [\\N&lt;\n").Constant(1);
  g_.On(OnTask(1));
  g_.Op("Neg", {odd});
  g_.On(OnTask(0));
  g_.Op("Neg", {odd});
  EXPECT_THAT(Checked("--dot"),
              AllOf(HasSubstr(R"([label="a\\\"]; b [\\\\N&amp;lt;\\n\nConst)"), Says("color=blue", 0)));
}

}  // namespace
}  // namespace graphmill::test
