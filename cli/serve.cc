#include <malloc.h>

#include <cstdlib>

#include <absl/synchronization/mutex.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/log.h"
#include "cli/metrics.h"
#include "cli/signals.h"
#include "common/file_descriptor.h"

namespace graphmill::cli {
namespace {

// These settings reach the whole process, so a task inside somebody else's program leaves them alone.
void TuneProcess() {
  // Debian builds Abseil with this on, and gRPC takes dozens of its locks for each message.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Otherwise each of gRPC's and protobuf's large buffers goes back to the system, and costs page faults again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

}  // namespace

StatusOr<ClusterSpec> ReadClusterFlag(const std::string& flag) {
  if (flag.find_first_of("{[") != std::string::npos) return From("--cluster", ParseClusterSpec(flag));
  GM_ASSIGN_OR_RETURN(const std::string json, From("--cluster takes JSON or a file", ReadFile(flag)));
  return From(flag, ParseClusterSpec(json));
}

StatusOr<master::ServerOptions> ChooseTask(const TaskFlags& flags) {
  TfConfig config;
  const char* variable = std::getenv("TF_CONFIG");
  const bool flags_say_all = flags.cluster && flags.job && flags.index;
  if (variable != nullptr && *variable != '\0' && !flags_say_all) {
    GM_ASSIGN_OR_RETURN(config, From("TF_CONFIG", ParseTfConfig(variable)));
  }
  if (flags.cluster) {
    GM_ASSIGN_OR_RETURN(config.cluster, ReadClusterFlag(*flags.cluster));
  } else if (config.cluster.empty()) {
    return InvalidArgument("There is no cluster to join: give TF_CONFIG a \"cluster\", or pass --cluster");
  }
  if (flags.job) config.job = flags.job;
  if (flags.index) config.index = flags.index;

  const StatusOr<TaskId> task = config.Task();
  if (!task.ok()) {
    return InvalidArgument(task.status().message(), ". Choose with --job and --task, or with \"task\" in TF_CONFIG");
  }
  return master::ServerOptions{.cluster = std::move(config.cluster), .task = *task};
}

Status Serve(master::ServerOptions options, std::optional<int> ready_fd, std::optional<int> metrics_port) {
  // Checked first, or gRPC might give the number to a socket of its own.
  if (ready_fd && fcntl(*ready_fd, F_GETFD) < 0) return absl::ErrnoToStatus(errno, Cat("--ready-fd ", *ready_fd));
  const SignalQueue stop_signals{SIGTERM, SIGINT};
  std::signal(SIGPIPE, SIG_IGN);  // A task outlives the reader of its log.

  TuneProcess();
  std::unique_ptr<master::Server> server;
  Metrics metrics;  // Goes before the server that it reads.
  if (metrics_port) options.on_step_end = metrics.StepObserver();
  GM_ASSIGN_OR_RETURN(server, master::Server::Start(options));
  if (metrics_port) GM_RETURN_IF_ERROR(metrics.Listen(*metrics_port, *server));
  LogInfo(Cat(options.task, " (pid ", getpid(), ") listens on grpc://", options.cluster.at(options.task)));
  if (ready_fd) {
    const FileDescriptor ready(*ready_fd);
    if (write(ready.number(), "\n", 1) < 0) return absl::ErrnoToStatus(errno, Cat("--ready-fd ", *ready_fd));
  }
  stop_signals.Next();
  return OkStatus();
}

}  // namespace graphmill::cli
