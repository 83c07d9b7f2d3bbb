#include <filesystem>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/log.h"
#include "cli/process_tree.h"
#include "cli/signals.h"
#include "client/local_cluster.h"

namespace graphmill::cli {
namespace {

using client::LocalCluster;

StatusOr<LocalCluster> StartCluster(const UpOptions& options) {
  return LocalCluster::Start({.jobs = {{"worker", options.workers}, {"ps", options.ps}},
                              .program = std::filesystem::read_symlink("/proc/self/exe")});
}

// Logs the tasks of `living` that have died, and takes them out. The others serve on, as they would across machines.
void ReportDeaths(LocalCluster& cluster, ClusterSpec& living) {
  std::erase_if(living, [&](const auto& task) {
    const std::optional<client::ExitStatus> exit = cluster.process(task.first).Poll();
    if (exit) LogError(Cat(task.first, " ", *exit));
    return exit.has_value();
  });
}

StatusOr<int> RunUntilStopped(const UpOptions& options) {
  const SignalQueue signals{SIGTERM, SIGINT, SIGCHLD};
  GM_ASSIGN_OR_RETURN(LocalCluster cluster, StartCluster(options));
  GM_RETURN_IF_ERROR(Print(cluster.target() + "\n"));
  ClusterSpec living = cluster.spec();
  while (signals.Next().si_signo == SIGCHLD) {
    ReportDeaths(cluster, living);
    if (living.empty()) return Unavailable("Every task has died");
  }
  return EXIT_SUCCESS;
}

StatusOr<int> RunWithCommand(const UpOptions& options) {
  const SignalQueue signals{SIGTERM, SIGINT, SIGCHLD, kAbandonedSignal};
  GM_ASSIGN_OR_RETURN(LocalCluster cluster, StartCluster(options));
  LogInfo(Cat(kTargetVariable, "=", cluster.target()));
  const client::ProcessOptions launch{
      .command = options.command,
      .environment = {{kTargetVariable, cluster.target()}, {client::Access::kTlsVariable, ""}}};
  GM_ASSIGN_OR_RETURN(const auto command, client::Process::Start(launch));

  ClusterSpec living = cluster.spec();
  while (true) {
    const siginfo_t event = signals.Next();
    if (event.si_signo == kAbandonedSignal) return EXIT_FAILURE;
    if (event.si_signo == SIGCHLD) {
      ReapOrphans();
      ReportDeaths(cluster, living);
      if (const auto exit = command->Poll()) return exit->shell_code();
    } else if (!IsFromTerminal(event)) {
      command->Signal(event.si_signo);  // The command decides whether to stop, and may need the cluster until then.
    }
  }
}

}  // namespace

StatusOr<int> Up(const UpOptions& options) {
  std::signal(SIGCHLD, SIG_DFL);  // Had our parent ignored it, we would not hear of our children.
  if (options.command.empty()) return RunUntilStopped(options);
  return RunAndKillDescendants([&] { return RunWithCommand(options); });
}

}  // namespace graphmill::cli
