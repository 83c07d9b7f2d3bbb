#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/graph_file.h"
#include "client/master_stub.h"
#include "master/server.h"

namespace graphmill::cli {

// Where `up` tells its command of the cluster, and where `run` looks for one.
inline constexpr char kTargetVariable[] = "GRAPHMILL_TARGET";

// What overrides the parts of TF_CONFIG.
struct TaskFlags {
  std::optional<ClusterSpec> cluster;
  std::optional<std::string> job;
  std::optional<int> index;
};

// Which task of which cluster to be.
Status ChooseTask(const TaskFlags& flags, master::ServerOptions& options);

struct ServeOptions {
  master::ServerOptions server;
  std::optional<int> ready_fd;  // Once the task listens, a line is written here, and it is closed.
  std::optional<int> metrics_port;
  bool public_metrics = false;
  std::chrono::milliseconds drain = std::chrono::seconds(3);
  std::chrono::milliseconds exit_when_idle{0};  // Zero for never.
};

// Serves until SIGTERM or SIGINT, or until it has been idle for long enough, and then drains. If a kernel is still
// running a second after that, it ends the process rather than return.
Status Serve(ServeOptions options);

struct UpOptions {
  int workers = 1;
  int ps = 0;
  std::vector<std::string> command;
};

// Runs a local cluster until the command ends or, without one, until SIGTERM or SIGINT. Returns the exit code.
StatusOr<int> Up(const UpOptions& options);

struct TensorAndFile {
  std::string tensor;
  std::string file;
};

struct RunOptions {
  ModelChoice model;
  std::vector<TensorAndFile> fetches;  // One without a file is printed.
  std::vector<TensorAndFile> feeds;
  std::vector<std::string> run_nodes;
  std::vector<std::string> init_nodes;
  std::string target;  // Empty for a task inside this process.
  client::Access access;
  std::optional<std::string> trace_file;
  bool soft_placement = false;
  int repeats = 0;
  bool json = false;
};

// Runs one step and prints what it fetched.
Status Run(const RunOptions& options);

}  // namespace graphmill::cli
