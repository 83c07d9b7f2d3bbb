#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/graph_file.h"
#include "common/cluster_spec.h"

namespace graphmill::cli {

struct CheckOptions {
  ModelChoice model;
  std::optional<ClusterSpec> cluster;
  std::vector<std::string> fetches;
  std::vector<std::string> feeds;
  std::vector<std::string> run_nodes;
  bool soft_placement = false;
  bool dot = false;
  bool json = false;
};

// Prints where the graph would run, or why it would not. Returns the exit code.
StatusOr<int> Check(const CheckOptions& options);

}  // namespace graphmill::cli
