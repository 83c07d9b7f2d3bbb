#include <malloc.h>
#include <sys/resource.h>

#include <cstdlib>
#include <future>
#include <thread>

#include <absl/synchronization/mutex.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/log.h"
#include "cli/metrics.h"
#include "cli/signals.h"
#include "common/file_descriptor.h"
#include "common/memory.h"

namespace graphmill::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kIdlePoll = std::chrono::milliseconds(250);
constexpr auto kDrainPoll = std::chrono::milliseconds(2);
constexpr auto kPatienceWithKernels = std::chrono::seconds(1);

// These settings reach the whole process, so a task inside somebody else's program leaves them alone.
void TuneProcess() {
  // Debian builds Abseil with this on, and gRPC takes dozens of its locks for each message.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Otherwise each of gRPC's and protobuf's large buffers goes back to the system, and costs page faults again.
  // Nothing makes a thread's heap give up what it keeps, so that must be a small part of the limit.
  const int kept = static_cast<int>(std::min<size_t>(128 << 20, MemoryLimit() / 64));
  mallopt(M_MMAP_THRESHOLD, std::min(32 << 20, kept / 2));
  mallopt(M_TRIM_THRESHOLD, kept);
  // Each client takes a descriptor and each other task two, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

std::string Greeting(const master::ServerOptions& options) {
  return Cat(options.task, " (pid ", getpid(), ") listens on grpc://", options.cluster.at(options.task),
             options.tls.empty() ? "" : " with mutual TLS", options.insecure ? " with --insecure" : "",
             options.loopback_port ? Cat(", and on grpc://127.0.0.1:", *options.loopback_port) : "");
}

void AwaitIdleOrSignal(const master::Server& server, std::chrono::milliseconds idle_for, const SignalQueue& signals) {
  while (server.TimeWithoutClients() < idle_for) {
    if (signals.Comes(kIdlePoll)) return;
  }
  LogInfo("The last client has gone, so the task ends");
}

void Drain(master::Server& server, std::chrono::milliseconds patience) {
  server.Drain();
  for (const auto deadline = Clock::now() + patience; !server.IsDrained(); std::this_thread::sleep_for(kDrainPoll)) {
    if (Clock::now() >= deadline) return LogInfo("Cancelling the steps still in flight");
  }
}

}  // namespace

Status ChooseTask(const TaskFlags& flags, master::ServerOptions& options) {
  TfConfig config;
  const char* variable = std::getenv("TF_CONFIG");
  const bool flags_say_all = flags.cluster && flags.job && flags.index;
  if (variable != nullptr && *variable != '\0' && !flags_say_all) {
    GM_ASSIGN_OR_RETURN(config, From("TF_CONFIG", ParseTfConfig(variable)));
  }
  if (flags.cluster) {
    config.cluster = *flags.cluster;
  } else if (config.cluster.empty()) {
    return InvalidArgument("There is no cluster to join: give TF_CONFIG a \"cluster\", or pass --cluster");
  }
  if (flags.job) config.job = flags.job;
  if (flags.index) config.index = flags.index;

  const StatusOr<TaskId> task = config.Task();
  if (!task.ok()) {
    return InvalidArgument(task.status().message(), ". Choose with --job and --task, or with \"task\" in TF_CONFIG");
  }
  options.cluster = std::move(config.cluster);
  options.task = *task;
  return OkStatus();
}

Status Serve(ServeOptions options) {
  const std::optional<int> ready_fd = options.ready_fd;
  // Checked first, or gRPC might give the number to a socket of its own.
  if (ready_fd && fcntl(*ready_fd, F_GETFD) < 0) return absl::ErrnoToStatus(errno, Cat("--ready-fd ", *ready_fd));
  const SignalQueue stop_signals{SIGTERM, SIGINT};
  std::signal(SIGPIPE, SIG_IGN);  // A task outlives the reader of its log.

  TuneProcess();
  std::unique_ptr<master::Server> server;
  std::optional<Metrics> metrics;  // Goes before the server that it reads.
  if (options.metrics_port) options.server.on_step_end = metrics.emplace().StepObserver();
  GM_ASSIGN_OR_RETURN(server, master::Server::Start(options.server));
  if (metrics) GM_RETURN_IF_ERROR(metrics->Listen(*options.metrics_port, options.public_metrics, *server));
  LogInfo(Greeting(options.server));
  if (ready_fd) {
    const FileDescriptor ready(*ready_fd);
    if (write(ready.number(), "\n", 1) < 0) return absl::ErrnoToStatus(errno, Cat("--ready-fd ", *ready_fd));
  }
  if (options.exit_when_idle.count() > 0) {
    AwaitIdleOrSignal(*server, options.exit_when_idle, stop_signals);
  } else {
    stop_signals.Next();
  }
  Drain(*server, options.drain);

  metrics.reset();
  const std::future<void> stopped = std::async(std::launch::async, [&] { server = nullptr; });
  if (stopped.wait_for(kPatienceWithKernels) == std::future_status::timeout) std::_Exit(EXIT_SUCCESS);
  return OkStatus();
}

}  // namespace graphmill::cli
