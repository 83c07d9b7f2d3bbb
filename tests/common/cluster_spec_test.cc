#include "common/cluster_spec.h"

#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

TEST(TfConfig, ReadsWhatLaunchersWrite) {
  const TfConfig config = Must(ParseTfConfig(R"({
    "cluster": {"chief": ["a.example:1", "[::1]:2"], "ps": [], "worker": {"7": "pod-7.train_job:65535"}},
    "task": {"type": "worker", "index": "7", "trial": "3"}, "environment": "cloud", "job": {"args": []}})"));
  const ClusterSpec expected = {
      {{"chief", 0}, "a.example:1"}, {{"chief", 1}, "[::1]:2"}, {{"worker", 7}, "pod-7.train_job:65535"}};
  EXPECT_EQ(config.cluster, expected);
  EXPECT_EQ(Must(config.Task()), (TaskId{"worker", 7}));
  EXPECT_EQ(Must(ParseTfConfig("\xEF\xBB\xBF{\r\n\"task\": null}\r\n")), TfConfig());
}

TEST(TfConfig, FindsItsTaskInEachDialect) {
  const std::pair<const char*, TaskId> cases[] = {
      {R"({"cluster": {"chief": null, "ps": ["me:1"]}, "task": {"type": "ps", "index": 0.0}})", {"ps", 0}},
      {R"({"cluster": {"evaluator": ["me:1"], "master": ["a:1"]}, "task": {"type": "evaluator"}})", {"evaluator", 0}},
      {R"({"sparseCluster": {"ps": ["a:1"], "worker": {"3": "me:1"}}, "task": {"type": "worker", "index": 3}})",
       {"worker", 3}},
      {R"({"sparseCluster": {"ps": ["me:1"], "worker": {}}, "task": {"type": "ps", "index": 2}})", {"ps", 2}},
  };
  for (const auto& [json, task] : cases) {
    const TfConfig config = Must(ParseTfConfig(json));
    ASSERT_EQ(Must(config.Task()), task) << json;
    EXPECT_EQ(config.cluster.at(task), "me:1") << json;
  }
}

TEST(ClusterSpec, MayComeInsideATfConfig) {
  EXPECT_EQ(Must(ParseClusterSpec(R"({"cluster": {"ps": ["a:1"]}, "task": {}})")), (ClusterSpec{{{"ps", 0}, "a:1"}}));
  EXPECT_EQ(Must(ParseClusterSpec(R"({"cluster": {"2": "a:1"}})")), (ClusterSpec{{{"cluster", 2}, "a:1"}}));
}

TEST(TfConfig, IsWrittenWithListsUnlessAJobHasGaps) {
  const TfConfig config{{{{"ps", 0}, "a:1"}, {{"ps", 1}, "a:2"}, {{"worker", 2}, "b:1"}}, "ps", 1};
  EXPECT_EQ(ToJson(config), R"({"cluster":{"ps":["a:1","a:2"],"worker":{"2":"b:1"}},"task":{"index":1,"type":"ps"}})");
  EXPECT_EQ(Must(ParseTfConfig(ToJson(config))), config);
}

TEST(TfConfig, ErrorsNameTheField) {
  const std::pair<std::string, const char*> cases[] = {
      {"{'cluster': {}}", "Malformed JSON: parse error at line 1, column 2"},
      {"{\"task\": 1e999}", "Malformed JSON: number overflow"},
      {std::string(10'000, '[') + std::string(10'000, ']'),
       "must be an object with a cluster and a task, not an array"},
      {R"({"cluster": ["a:1"]})", "cluster must be an object"},
      {R"({"cluster": {"my/job": []}})", "job named 'my/job'"},
      {R"({"cluster": {"ps": "a:1"}})", "cluster.ps must be a list of addresses, not \"a:1\""},
      {R"({"cluster": {"ps": ["a:1", 2]}})", "cluster.ps[1] must be a \"host:port\" string, not 2"},
      {R"({"cluster": {"ps": ["a"]}})", "cluster.ps[0]: 'a' is not of the form host:port"},
      {R"({"cluster": {"ps": ["grpc://a:1"]}})", "cluster.ps[0]: 'grpc://a:1' is not of the form host:port"},
      {R"({"cluster": {"ps": ["a:65536"]}})", "cluster.ps[0]: the port of 'a:65536'"},
      {R"({"cluster": {"ps": {"-1": "a:1"}}})", "cluster.ps[-1]: a task's index must be a whole number"},
      {R"({"cluster": {"ps": {"1": "a:1", "01": "a:2"}}})", "cluster.ps[1] is listed twice"},
      {R"({"cluster": {"ps": ["a:1"], "worker": ["a:1"]}})", "a:1 to both /job:ps/task:0 and /job:worker/task:0"},
      {R"({"task": "ps"})", "task must be an object"},
      {R"({"task": {"type": 0}})", "task.type must be the name of a job, not 0"},
      {R"({"task": {"index": 1.5}})", "task.index must be a whole number, not 1.5"},
      {R"({"task": {"index": 4294967296}})", "task.index must be a whole number"},
  };
  for (const auto& [json, phrase] : cases) EXPECT_THAT(ParseTfConfig(json), IsInvalid(phrase));
}

TEST(TfConfig, ChoosesATaskOnlyIfExactlyOneFits) {
  const ClusterSpec cluster = Must(ParseClusterSpec(R"({"ps": ["a:1"], "worker": ["b:1", "b:2"]})"));
  EXPECT_EQ(Must(TfConfig{cluster, "ps"}.Task()), (TaskId{"ps", 0}));
  EXPECT_THAT((TfConfig{cluster, "worker"}.Task()), IsInvalid("/job:worker/task:0 or /job:worker/task:1"));
  EXPECT_THAT((TfConfig{cluster, "worker", 2}.Task()), IsInvalid("has no /job:worker/task:2, only /job:ps/task:0, "));
  EXPECT_THAT((TfConfig{cluster, "evaluator", 0}.Task()), IsInvalid("An evaluator that it leaves out has no address"));
}

}  // namespace
}  // namespace graphmill::test
