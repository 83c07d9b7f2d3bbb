#include <filesystem>

#include "client/files.h"
#include "tests/client/modes.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::ElementsAre;
using testing::Key;
using testing::Pair;

constexpr char kModelV1[] = GRAPHMILL_FIXTURES "/model_v1";
constexpr char kModelV2[] = GRAPHMILL_FIXTURES "/model_v2";

class Savers : public InBothModes {
 protected:
  void Save(const Saver& saver) { eager() ? saver.Save(prefix_) : saver.Save(*session_, prefix_); }
  void Restore(const Saver& saver, const std::string& prefix) {
    eager() ? saver.Restore(prefix) : saver.Restore(*session_, prefix);
  }

  const ScratchFolder folder_;
  const std::string prefix_ = folder_.path("model");
};
GM_IN_BOTH_MODES(Savers);

TEST_P(Savers, BringBackWhatTheySaved) {
  const Variable weights({1.0F, 2.0F}, {.name = "weights"});
  const Variable note("first", {.name = "note"});
  const Saver saver({weights, note});
  Evaluate(weights.Read());
  Save(saver);
  EvaluateAll({weights.Assign({3, 4}), note.Assign("second")});
  Restore(saver, prefix_);
  EXPECT_THAT(Evaluate(weights.Read()), IsTensor(Vector({1.0F, 2.0F})));
  EXPECT_THAT(Evaluate(note.Read()), IsTensor(Scalar<std::string>("first")));
}

TEST_P(Savers, RestoreTensorFlowsVariablesUnderOtherNames) {
  const Variable mine({0.0F, 0.0F, 0.0F});
  Evaluate(mine.Read());
  Restore(Saver({{"weights/.ATTRIBUTES/VARIABLE_VALUE", mine}}), Cat(kModelV2, "/variables/variables"));
  EXPECT_THAT(Evaluate(mine.Read()), IsTensor(Vector({10.0F, 20.0F, 30.0F})));
}

TEST_P(Savers, SayWhatDoesNotFit) {
  const Variable pair({1, 2}, {.name = "v"});
  const Variable triple({1, 2, 3});
  Evaluate(pair.Read());
  const Saver saver({pair});
  EXPECT_THAT([&] { Restore(saver, prefix_); }, Throws(StatusCode::kNotFound, "model.index"));
  Save(saver);
  EXPECT_THAT([&] { Restore(Saver({{"v", triple}}), prefix_); }, ThrowsInvalid("v: shape in"));
  EXPECT_THAT([&] { Saver({pair, pair}); }, ThrowsInvalid("named 'v'"));
  EXPECT_THAT([&] { Saver(std::vector<Variable>()); }, ThrowsInvalid("no variables"));
  if (!eager()) {
    EXPECT_THAT([&] { saver.Save(prefix_); }, ThrowsInvalid("need a session"));
  }
}

TEST(ShardedSaver, WritesAShardOnEachTaskAndRestoresWithoutAnInitialiser) {
  const ScratchFolder folder;
  const LocalCluster cluster({{"ps", 2}, {"worker", 1}});
  const Graph graph;
  const DeviceScope spread(SpreadOverPs(2));
  const Value sum = Variable(1) + Variable(20) + Variable(300);
  const Saver saver(graph.variables());
  const Session before(cluster.target(), graph);
  before.Run(graph.initializer());
  saver.Save(before, folder.path("model"));
  EXPECT_TRUE(fs::exists(folder.path("model.data-00001-of-00002")));
  EXPECT_FALSE(fs::exists(folder.path("model_temp")));

  Session::Reset(cluster.target());
  const Session after(cluster.target(), graph);
  EXPECT_THAT([&] { after.Run(sum); }, Throws(StatusCode::kFailedPrecondition, "uninitialized"));
  saver.Restore(after, folder.path("model"));
  EXPECT_THAT(after.Run(sum), IsTensor(Scalar(321)));
}

TEST(SavedModels, OfTensorFlow2RunWithTheirVariablesTablesAndDefaults) {
  const SavedModel model(kModelV2);
  EXPECT_THAT(model.signatures(), ElementsAre(Key("serving_default"), Key("total")));
  EXPECT_THAT(model.Run({{"words", {"two", "one"}}}), ElementsAre(Pair("ids", IsTensor(Vector<int64_t>({2, 1}))),
                                                                  Pair("scores", IsTensor(Vector({60.0F, 40.0F})))));
  EXPECT_THAT(model.Run({{"words", Vector<std::string>({"two"})}, {"scale", 3}}, {.outputs = {"scores"}}),
              ElementsAre(Pair("scores", IsTensor(Vector({90.0F})))));
  EXPECT_THAT(model.Run({}, {.signature = "total"}).at("total"), IsTensor(Scalar(60.0F)));
}

TEST(SavedModels, OfTensorFlow1RunOnAClusterWithoutTouchingItsVariables) {
  const LocalCluster cluster({{"worker", 1}});
  const SavedModel model(kModelV1, {.target = cluster.target()});
  const auto outputs = model.Run(
      {{"words/indices", {{0, 0}, {0, 1}}}, {"words/values", {"two", "zero"}}, {"words/dense_shape", {1, 2}}});
  EXPECT_THAT(outputs.at("scores"), IsTensor(Vector({7.0F, 5.0F})));

  const Graph graph;
  const Value shared =
      Op("VariableV2", {}, {{"dtype", float32}, {"shape", Shape{2}}, {"shared_name", "weights/part_0"}});
  EXPECT_THAT(Session(cluster.target(), graph).Run(Op("IsVariableInitialized", {shared})), IsTensor(Scalar(false)));
}

TEST(SavedModels, ListWhatTheyHaveWhenAskedForSomethingElse) {
  const SavedModel model(kModelV2);
  const Tensor words = Vector<std::string>({"one"});
  EXPECT_THAT([&] { model.Run({}, {.signature = "sum"}); },
              Throws(StatusCode::kNotFound, "total() -> (total: float[])"));
  EXPECT_THAT([&] { model.Run({}); }, ThrowsInvalid("'words' is missing"));
  EXPECT_THAT([&] { model.Run({{"word", words}}); }, ThrowsInvalid("inputs are (scale: float[], words: string[?])"));
  EXPECT_THAT([&] { model.Run({{"words", "one"}}); }, ThrowsInvalid("takes a string[?], but is given a string[]"));
  EXPECT_THAT([&] { model.Run({{"words", words}}, {.outputs = {"id"}}); }, ThrowsInvalid("outputs are (ids: int64[?]"));
  EXPECT_THAT([] { SavedModel(kModelV1, {.tags = {"cpu"}}); }, Throws(StatusCode::kNotFound, "{serve}, {train, cpu}"));
  EXPECT_THAT([] { SavedModel(GRAPHMILL_FIXTURES); }, Throws(StatusCode::kNotFound, "no saved_model.pb"));
}

TEST(SavedModels, NameTheFileThatIsMissingOrDamaged) {
  const std::tuple<const char*, bool, StatusCode> cases[] = {
      {"variables/variables.index", true, StatusCode::kNotFound},
      {"variables/variables.data-00000-of-00001", false, StatusCode::kDataLoss},
      {"assets/words.txt", true, StatusCode::kNotFound},
      {"saved_model.pb", false, StatusCode::kInvalidArgument}};
  for (const auto& [file, missing, code] : cases) {
    const ScratchFolder copy;
    fs::copy(kModelV2, copy.path(), fs::copy_options::recursive);
    missing ? static_cast<void>(fs::remove(copy.path(file))) : fs::resize_file(copy.path(file), 8);
    EXPECT_THAT([&] { SavedModel(copy.path()); }, Throws(code, file));
  }
}

using ImageOps = InGraph;

TEST_F(ImageOps, GiveTensorFlowsResultsAndKnowTheirShapes) {
  graph_.Import(Must(client::ReadFile(GRAPHMILL_FIXTURES "/images/graph.pb")));
  for (int i = 0; i < 8; ++i) {
    const Value result = graph_.value(Cat("case_", i));
    const Tensor expected = Evaluate(graph_.value(Cat("expected_", i)));
    EXPECT_THAT(Evaluate(result), IsTensor(expected, 1e-5)) << i;
    EXPECT_EQ(result.shape(), expected.shape()) << i;
  }
}

TEST_F(ImageOps, RefuseSizesThatDoNotFit) {
  const Value x = Placeholder(float32, {3, 4, -1, 1});
  const std::tuple<const char*, int64_t, int64_t> cases[] = {
      {"SpaceToBatchND", 3, 0},         {"SpaceToBatchND", 0, 0}, {"SpaceToBatchND", 2, -2},
      {"SpaceToBatchND", 1, INT64_MAX}, {"BatchToSpaceND", 2, 0}, {"BatchToSpaceND", 3, 13},
      {"BatchToSpaceND", INT64_MAX, 0}};
  for (const auto& [op, block, margin] : cases) {
    const Operands inputs = {x, Vector({block}), Tensor::Of<int64_t>({1, 2}, {margin, 0})};
    const auto add = [&, name = op] { Op(name, inputs); };
    EXPECT_THAT(add, ThrowsInvalid("do not fit"));
  }
  EXPECT_THAT([&] { Op("ResizeBilinear", {x, {2, 0}}); }, ThrowsInvalid("must be positive"));
  EXPECT_THAT([&] { Op("ResizeNearestNeighbor", {x, {2, 2, 2}}); }, ThrowsInvalid("two elements"));
}

using OlderOps = InGraph;

TEST_F(OlderOps, InAFrozenGraphGiveTensorFlowsResult) {
  graph_.Import(Must(client::ReadFile(GRAPHMILL_FIXTURES "/frozen/graph.pb")));
  EXPECT_THAT(Evaluate(graph_.value("y")), IsTensor(Evaluate(graph_.value("expected")), 1e-5));
}

TEST_F(OlderOps, TakeAsAttributesWhatTheirSuccessorsTakeAsInputs) {
  const Value scores = Constant({{1.0F, 3.0F, 2.0F}, {6.0F, 5.0F, 4.0F}});
  const Values top = Ops("TopK", {scores}, {{"k", 2}});
  EXPECT_EQ(top[0].shape(), Shape({2, 2}));
  EXPECT_THAT(Evaluate(top[1]), IsTensor(Tensor::Of<int>({2, 2}, {1, 2, 0, 1})));
  EXPECT_THAT(Evaluate(Op("InTopK", {scores, {2, 2}}, {{"k", 2}})), IsTensor(Vector({true, false})));
  EXPECT_THAT([&] { Op("TopK", {scores}, {{"k", int64_t{1} << 40}}); }, ThrowsInvalid("int32"));
}

TEST_F(OlderOps, HoldStateAndTakeFeeds) {
  const Value variable = Op("Variable", {}, {{"dtype", int32}, {"shape", Shape()}});
  const Value x = Op("PlaceholderV2", {}, {{"dtype", int32}, {"shape", Shape{2}}});
  Evaluate(Op("Assign", {variable, x}), {{x, {1, 2}}});
  EXPECT_THAT(Evaluate(variable), IsTensor(Vector({1, 2})));
}

}  // namespace
}  // namespace graphmill::test
