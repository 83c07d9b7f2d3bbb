#include "tests/cli/npy_file.h"
#include "tests/cli/shell.h"

namespace graphmill::test {
namespace {

class SavedModelCommands : public FromAShell {
 protected:
  SavedModelCommands() {
    std::filesystem::create_symlink(GRAPHMILL_FIXTURES "/model_v1", folder_.path("v1"));
    std::filesystem::create_symlink(GRAPHMILL_FIXTURES "/model_v2", folder_.path("v2"));
    folder_.Write("words.npy", NpyFile{"'|S3'", "(2,)", "twoone"}.Bytes());
  }
};

TEST_F(SavedModelCommands, RunPrintsOrSavesASignaturesOutputs) {
  constexpr char kAll[] = "ids: int64[2] = [2 1]\nscores: float[2] = [60 40]\nexit 0\n";
  EXPECT_EQ(Shell("graphmill run v2 --feed words=words.npy"), kAll);
  EXPECT_THAT(Shell("graphmill up --workers 1 -- graphmill run v2 --feed words=words.npy"),
              testing::HasSubstr("[60 40]"));
  EXPECT_EQ(Shell("cd v2; graphmill run saved_model.pb --signature total"), "total: float[] = 60\nexit 0\n");
  EXPECT_THAT(Shell("graphmill run v2 --feed words=words.npy --fetch scores=out.npy --repeat 2"),
              Says("scores: float[2] is in out.npy\n2 more steps: median ", 0));
  EXPECT_EQ(Shell("cat out.npy"), (NpyFile{"'<f4'", "(2,)", BytesOf<float>({60, 40})}.Bytes() + "exit 0\n"));
}

TEST_F(SavedModelCommands, RunReachesTheGraphsOwnTensors) {
  EXPECT_THAT(Shell("graphmill run v1 --fetch weights/part_0:0"), Says("= [5 5]", 0));
  EXPECT_THAT(Shell("graphmill run v1 --tag cpu --tag train --fetch seven"), Says("= 7", 0));
}

TEST_F(SavedModelCommands, SayWhatTheModelOffers) {
  EXPECT_THAT(Shell("graphmill run v2 --signature predict"), Says("\n  total() -> (total: float[])", 1));
  EXPECT_THAT(Shell("graphmill run v1"), Says("words/values: string[?]", 1));
  EXPECT_THAT(Shell("graphmill run v1 --tag cpu --tag train"), Says("name some with --fetch", 1));
  EXPECT_THAT(Shell("graphmill run missing --signature total"), Says("missing is not a SavedModel", 1));
}

TEST_F(SavedModelCommands, CheckCoversTheLoadingAndOneSignature) {
  const std::string output = Shell("graphmill check v2");
  for (const char* phrase :
       {"RestoreV2", "InitializeTableFromTextFileV2", "LookupTableFindV2", "() -> (total: float[])"})
    EXPECT_THAT(output, Says(phrase, 0));
  EXPECT_THAT(Shell("graphmill check v2 --json"),
              Says(R"({"name":"total","inputs":[],"outputs":[{"name":"total","dtype":"float","shape":[]}]})", 0));
  EXPECT_THAT(
      Shell("mkdir odd; sed s/GatherV2/Scramble/ v1/saved_model.pbtxt >odd/saved_model.pbtxt; graphmill check odd"),
      Says("Ops that graphmill lacks\n  Scramble", 1));
}

}  // namespace
}  // namespace graphmill::test
