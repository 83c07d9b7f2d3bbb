#pragma once

#include <vector>

#include "common/tensor.h"
#include "tests/fuzz/inputs.pb.h"

namespace graphmill::fuzz {

// One of each dtype, and a list and an optional.
std::vector<Tensor> SampleTensors();

// Small sessions that succeed, and between them use control flow, functions, state, files and datasets. Their nodes
// take turns on the first `tasks` tasks of the job "worker".
std::vector<Steps> SampleSessions(int tasks);

}  // namespace graphmill::fuzz
