#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/graph_file.h"
#include "common/status.h"

namespace graphmill::cli {

struct CheckOptions {
  ModelChoice model;
  std::optional<std::string> cluster;  // JSON, or the name of a file that holds it.
  std::vector<std::string> fetches;
  std::vector<std::string> feeds;
  bool soft_placement = false;
  bool dot = false;
};

// Prints where the graph would run, or why it would not. Returns the exit code.
StatusOr<int> Check(const CheckOptions& options);

}  // namespace graphmill::cli
