#pragma once

#include <sys/types.h>

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/status.h"

namespace graphmill::client {

// How a process ended.
struct ExitStatus {
  static ExitStatus FromWait(int wait_status);

  // The one number that a shell makes of it.
  int shell_code() const { return signal != 0 ? 128 + signal : code; }

  int code = 0;
  int signal = 0;  // The one that killed it, if any.
};

// "exited with status 1" or "was killed by signal 9 (Killed)".
std::string ToString(const ExitStatus& status);

struct ProcessOptions {
  std::vector<std::string> command;                // The program, looked up in PATH, and its arguments.
  std::map<std::string, std::string> environment;  // Set on top of ours.
  std::optional<int> shared_descriptor;            // Stays open in the child, under the same number.
  bool detach_from_terminal = false;               // So that Ctrl-C does not reach it.
};

// A child process that outlives neither this object nor this process, however that ends. Not thread-safe.
class Process {
 public:
  // Fails if the program cannot be executed.
  static StatusOr<std::unique_ptr<Process>> Start(const ProcessOptions& options);
  ~Process();

  pid_t pid() const { return pid_; }

  // Does nothing once the process has ended.
  void Signal(int signal) const;

  // How the process ended. Poll() returns nothing while it runs.
  ExitStatus Wait() { return *Reap(0); }
  std::optional<ExitStatus> Poll();

 private:
  Process() = default;
  std::optional<ExitStatus> Reap(int wait_flags);

  pid_t pid_ = -1;
  std::optional<ExitStatus> exit_status_;

  // Linux kills the child when the thread that forked it ends, so it is forked by one that lasts as long as we do.
  std::thread parent_thread_;
  std::promise<void> release_parent_thread_;
};

}  // namespace graphmill::client
