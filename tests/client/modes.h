#pragma once

#include <graphmill/graphmill.h>

#include <optional>
#include <string>

#include "tests/support/matchers.h"

namespace graphmill::test {

// Matches a function that throws an Error with that code, and with `phrase` in its message.
MATCHER_P2(Throws, code, phrase, "") {
  try {
    arg();
  } catch (const Error& error) {
    *result_listener << "it throws " << error.what();
    return error.code() == code && std::string(error.what()).find(phrase) != std::string::npos;
  }
  *result_listener << "it throws nothing";
  return false;
}

inline auto ThrowsInvalid(const std::string& phrase) { return Throws(absl::StatusCode::kInvalidArgument, phrase); }

// A test that builds a graph, and runs it in this process.
class InGraph : public testing::Test {
 protected:
  Tensor Evaluate(const Value& value, std::vector<Feed> feeds = {}) const {
    return session_.Run(value, {std::move(feeds)});
  }

  Graph graph_;
  Session session_{graph_};
};

// A test that runs once eagerly and once in a graph: `using Suite = InBothModes; GM_IN_BOTH_MODES(Suite);` and TEST_P.
class InBothModes : public testing::TestWithParam<bool> {
 protected:
  InBothModes() {
    if (!eager()) session_.emplace(graph_.emplace());
  }

  static bool eager() { return GetParam(); }

  // In one step. Variables that are new since the last one are initialised first.
  std::vector<Tensor> EvaluateAll(const Values& values) {
    std::vector<Tensor> tensors;
    if (eager()) {
      for (const Value& value : values) tensors.push_back(value.defined() ? value.tensor() : Tensor());
      return tensors;
    }
    for (const std::vector<Variable> variables = graph_->variables(); initialised_ < variables.size(); ++initialised_) {
      session_->Run(variables[initialised_].initializer());
    }
    const Results results = session_->Run(values);
    return {results.begin(), results.end()};
  }
  Tensor Evaluate(const Value& value) { return EvaluateAll({value})[0]; }

  std::optional<Graph> graph_;
  std::optional<Session> session_;

 private:
  size_t initialised_ = 0;
};

#define GM_IN_BOTH_MODES(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), [](const auto& mode) { return mode.param ? "Eager" : "Graph"; })

}  // namespace graphmill::test
