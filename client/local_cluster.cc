#include "client/local_cluster.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>

namespace graphmill::client {
namespace {

constexpr int kStartAttempts = 3;

// Binds `port` on loopback, or picks a free one if it is 0. The socket does not listen, so a server can still bind it.
StatusOr<FileDescriptor> Reserve(int& port) {
  FileDescriptor reservation(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (!reservation.valid() || setsockopt(reservation.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(reservation.number(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockname(reservation.number(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return absl::ErrnoToStatus(errno, "Cannot reserve a loopback port");
  }
  port = ntohs(address.sin_port);
  return reservation;
}

bool HasListener(int port) { return !Reserve(port).ok(); }

}  // namespace

StatusOr<LocalCluster> LocalCluster::Start(const LocalClusterOptions& options) {
  for (int attempt = 1;; ++attempt) {
    LocalCluster cluster(options);
    const Status started = cluster.StartTasks();
    if (started.ok()) return cluster;
    if (!absl::IsAlreadyExists(started) || attempt == kStartAttempts) return started;
  }
}

void LocalCluster::Kill(const TaskId& task) {
  process(task).Signal(SIGKILL);
  process(task).Wait();
}

Status LocalCluster::Restart(const TaskId& task) {
  Kill(task);
  GM_RETURN_IF_ERROR(Launch(task));
  return AwaitListening(task);
}

Status LocalCluster::StartTasks() {
  for (const auto& [job, size] : options_.jobs) {
    if (!IsJobName(job)) return InvalidArgument("'", job, "' cannot be the name of a job");
    if (size < 0) return InvalidArgument("Job '", job, "' cannot have ", size, " tasks");
    for (int index = 0; index < size; ++index) {
      Task& task = tasks_[{job, index}];
      GM_ASSIGN_OR_RETURN(task.reservation, Reserve(task.port));
      spec_[{job, index}] = Cat("127.0.0.1:", task.port);
    }
  }
  if (spec_.empty()) return InvalidArgument("A cluster needs at least one task");
  for (const auto& [id, address] : spec_) GM_RETURN_IF_ERROR(Launch(id));
  for (const auto& [id, address] : spec_) GM_RETURN_IF_ERROR(AwaitListening(id));
  return OkStatus();
}

Status LocalCluster::Launch(const TaskId& id) {
  GM_ASSIGN_OR_RETURN(Pipe ready, Pipe::Open());
  ProcessOptions serve{
      .command = {options_.program, "serve", "--ready-fd", Cat(ready.writer.number())},
      .environment = {{"TF_CONFIG", ToJson({spec_, id.job, id.index})}},
      .shared_descriptor = ready.writer.number(),
      .detach_from_terminal = true,
  };
  serve.command.insert(serve.command.end(), options_.flags.begin(), options_.flags.end());
  Task& task = tasks_.at(id);
  GM_ASSIGN_OR_RETURN(task.process, Process::Start(serve));
  task.ready = std::move(ready.reader);
  return OkStatus();
}

// Connecting to the port would not tell the task from a stranger who took the port first.
Status LocalCluster::AwaitListening(const TaskId& id) {
  Task& task = tasks_.at(id);
  const FileDescriptor ready = std::move(task.ready);
  pollfd event{.fd = ready.number(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&event, 1, options_.start_timeout.count())) == 0) {
    return DeadlineExceeded(id, " did not listen within ", options_.start_timeout.count(), " ms");
  }
  if (char byte = 0; read(ready.number(), &byte, 1) == 1) return OkStatus();

  const ExitStatus exit = task.process->Wait();
  if (HasListener(task.port)) return AlreadyExists("Another process took ", spec_.at(id), " from ", id);
  return Unavailable(id, " ", exit, " before it listened");
}

}  // namespace graphmill::client
