#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/graph_file.h"
#include "master/server.h"

namespace graphmill::cli {

// Where `up` tells its command of the cluster, and where `run` looks for one.
inline constexpr char kTargetVariable[] = "GRAPHMILL_TARGET";

// What overrides the parts of TF_CONFIG.
struct TaskFlags {
  std::optional<std::string> cluster;  // JSON, or the name of a file that holds it.
  std::optional<std::string> job;
  std::optional<int> index;
};

// The value of a --cluster flag: JSON, or the name of a file that holds it.
StatusOr<ClusterSpec> ReadClusterFlag(const std::string& flag);

// Which task of which cluster to be.
StatusOr<master::ServerOptions> ChooseTask(const TaskFlags& flags);

// Serves until SIGTERM or SIGINT. Once the task listens, a line is written to `ready_fd`, which is then closed.
Status Serve(master::ServerOptions options, std::optional<int> ready_fd, std::optional<int> metrics_port);

struct UpOptions {
  int workers = 1;
  int ps = 0;
  std::vector<std::string> command;
};

// Runs a local cluster until the command ends or, without one, until SIGTERM or SIGINT. Returns the exit code.
StatusOr<int> Up(const UpOptions& options);

struct Feed {
  std::string tensor;
  std::string file;
};

struct RunOptions {
  ModelChoice model;
  std::vector<std::string> fetches;  // "NAME" to print one, or "NAME=FILE" to save it.
  std::vector<Feed> feeds;
  std::vector<std::string> init_nodes;
  std::string target;  // Empty for a task inside this process.
  std::optional<std::string> trace_file;
  bool soft_placement = false;
  int repeats = 0;
};

// Runs one step and prints what it fetched.
Status Run(const RunOptions& options);

}  // namespace graphmill::cli
