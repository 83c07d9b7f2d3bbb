#pragma once

#include <future>
#include <string>
#include <vector>

#include "common/attrs.h"
#include "kernels/scopes.h"
#include "tests/support/matchers.h"

namespace graphmill::test {

// Whether GRAPHMILL_TEST_OPS_ON_GPU is set. Each op then runs on the first GPU if it can, with its tensors copied.
bool OpsRunOnGpu();

// Runs single ops as a step would. Type and count attributes are worked out from the inputs where they can be, and a
// reference is passed as the handle that its op gave.
class OpRunner {
 public:
  using Result = StatusOr<std::vector<Tensor>>;

  // Outputs must have their dtypes. With kShapesToo, the op's shape function, told less and less about the inputs, must
  // also never contradict them, which holds only if the attributes that declare shapes are true.
  enum class Checks { kDTypes, kShapesToo };

  OpRunner() = default;
  explicit OpRunner(Checks checks) : checks_(checks) {}

  Result Run(const std::string& op, std::vector<Tensor> inputs, Attrs attrs = {});

  // The first output of an op that must succeed.
  Tensor operator()(const std::string& op, std::vector<Tensor> inputs, Attrs attrs = {}) {
    std::vector<Tensor> outputs = Must(Run(op, std::move(inputs), std::move(attrs)));
    return outputs.empty() ? Tensor() : outputs[0];
  }

  // For an op that may wait.
  std::future<Result> Start(const std::string& op, std::vector<Tensor> inputs, Attrs attrs = {});

  kernels::StepScope& step() { return step_; }

 private:
  Checks checks_ = Checks::kShapesToo;
  kernels::SessionScope session_{"/job:test/replica:0/task:0/device:CPU:0"};
  kernels::StepScope step_{session_};
};

}  // namespace graphmill::test
