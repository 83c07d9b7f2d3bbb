#include "cli/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "cli/files.h"
#include "cli/signals.h"
#include "client/process.h"

namespace graphmill::cli {
namespace {

std::vector<pid_t> Children() {
  const std::string our_mark = Cat("\nPPid:\t", getpid(), "\n");
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &pid)) continue;
    if (absl::StrContains(ReadFile(entry.path() / "status").value_or(""), our_mark)) children.push_back(pid);
  }
  return children;
}

// The children of each one killed become ours, so this works its way down the tree.
void KillDescendants() {
  for (bool killed_any = true; killed_any;) {
    killed_any = false;
    for (const pid_t child : Children()) {
      if (kill(child, SIGKILL) != 0) continue;
      waitpid(child, nullptr, 0);
      killed_any = true;
    }
  }
}

int RelaySignalsUntilExit(pid_t child, const SignalQueue& signals) {
  int wait_status = 0;
  while (waitpid(child, &wait_status, WNOHANG) == 0) {
    const siginfo_t event = signals.Next();
    if (event.si_signo != SIGCHLD && !IsFromTerminal(event)) kill(child, event.si_signo);
  }
  return client::ExitStatus::FromWait(wait_status).shell_code();
}

}  // namespace

StatusOr<int> RunAndKillDescendants(absl::FunctionRef<StatusOr<int>()> body) {
  const SignalQueue signals{SIGTERM, SIGINT, SIGCHLD, kAbandonedSignal};
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "Cannot fork");
  if (child > 0) return RelaySignalsUntilExit(child, signals);

  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, kAbandonedSignal);
  if (getppid() != parent) return EXIT_FAILURE;
  StatusOr<int> exit_code = body();
  KillDescendants();
  return exit_code;
}

void ReapOrphans() {
  // Orphans go to the main thread, whereas each client::Process is the child of a thread of its own.
  while (waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) > 0) {
  }
}

}  // namespace graphmill::cli
