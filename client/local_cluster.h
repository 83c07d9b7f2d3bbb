#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/process.h"
#include "common/cluster_spec.h"
#include "common/file_descriptor.h"

namespace graphmill::client {

struct LocalClusterOptions {
  std::map<std::string, int> jobs;    // How many tasks each has: {{"ps", 1}, {"worker", 2}}.
  std::string program = "graphmill";  // A path, or a name to look up in PATH.
  std::chrono::milliseconds start_timeout = std::chrono::seconds(30);
  std::vector<std::string> flags;  // For every `graphmill serve`.
};

// A `graphmill serve` process for each task, on loopback ports. They log to our standard error, and end when this
// object or this process does, even by SIGKILL. Not thread-safe. Every `task` below must be one of spec().
class LocalCluster {
 public:
  // Returns once all tasks listen.
  static StatusOr<LocalCluster> Start(const LocalClusterOptions& options);

  const ClusterSpec& spec() const { return spec_; }

  // "grpc://127.0.0.1:PORT"
  std::string target(const TaskId& task = {"worker", 0}) const { return Cat("grpc://", spec_.at(task)); }

  // To signal the task, or to learn whether it has died.
  Process& process(const TaskId& task) { return *tasks_.at(task).process; }

  // Ends the task as a crash would, and returns once it is gone.
  void Kill(const TaskId& task);

  // Kills the task if it runs, and returns once a new process listens at its address.
  Status Restart(const TaskId& task);

 private:
  struct Task {
    int port = 0;
    FileDescriptor reservation;  // Keeps the kernel from handing the port to others while the task is down.
    FileDescriptor ready;        // The task writes here once it listens.
    std::unique_ptr<Process> process;
  };

  explicit LocalCluster(LocalClusterOptions options) : options_(std::move(options)) {}

  Status StartTasks();
  Status Launch(const TaskId& id);
  Status AwaitListening(const TaskId& id);

  LocalClusterOptions options_;
  ClusterSpec spec_;
  std::map<TaskId, Task> tasks_;
};

}  // namespace graphmill::client
