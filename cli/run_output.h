#pragma once

#include <string>
#include <vector>

#include "cli/json_writer.h"
#include "common/tensor.h"

namespace graphmill::cli {

struct Fetched {
  std::string name;
  std::string file;  // Where it is saved. Empty for one that is printed.
  Tensor tensor;
};

// What `graphmill run` has to show.
struct RunOutput {
  std::vector<Fetched> fetched;
  std::vector<double> milliseconds;  // Of each run but the first.
};

std::string RunText(const RunOutput& output);
void WriteJson(const RunOutput& output, JsonWriter& json);

}  // namespace graphmill::cli
