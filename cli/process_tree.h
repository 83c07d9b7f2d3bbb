#pragma once

#include <csignal>

#include <absl/functional/function_ref.h>

#include "common/status.h"

namespace graphmill::cli {

// Tells the body below that the process that the user started is gone.
inline constexpr int kAbandonedSignal = SIGUSR1;

// Runs `body` so that every process that it starts, to any depth, is killed afterwards. A process that gets SIGKILL
// cannot see to that, so this forks, and returns in both processes: the child runs `body` and cleans up, while the
// parent only passes on SIGTERM, SIGINT and the exit code.
//
// Call it before any thread starts. `body` begins with those two signals, SIGCHLD and kAbandonedSignal blocked, and
// must return when it gets the last.
StatusOr<int> RunAndKillDescendants(absl::FunctionRef<StatusOr<int>()> body);

// Buries the descendants that lost their parents and have since ended. For `body` to call on SIGCHLD.
void ReapOrphans();

}  // namespace graphmill::cli
