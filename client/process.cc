#include "client/process.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "common/file_descriptor.h"

namespace graphmill::client {
namespace {

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  // The program may have its own copy of `environ`, which a deeply bound library does not see: client/front/forward.cc.
  static char** const* const inherited = static_cast<char***>(dlsym(dlopen(nullptr, RTLD_LAZY), "environ"));
  for (char** entry = *inherited; *entry != nullptr; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(Cat(name, "=", value));
  return entries;
}

std::vector<char*> NullTerminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](const auto& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

// Returns the child's pid, or -1. If there is no child or it cannot exec, the errno is written to `failures`.
pid_t ForkAndExec(const ProcessOptions& options, int failures) {
  const std::vector<std::string> environment = EnvironmentWith(options.environment);
  const std::vector<char*> argv = NullTerminated(options.command);
  const std::vector<char*> envp = NullTerminated(environment);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child > 0) return child;

  if (child == 0) {  // Another thread may have held any lock, so only system calls follow.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    if (options.detach_from_terminal) setsid();
    if (options.shared_descriptor) fcntl(*options.shared_descriptor, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execvpe(argv[0], argv.data(), envp.data());
  }
  const int error = errno;
  std::ignore = write(failures, &error, sizeof error);
  if (child == 0) _exit(EXIT_FAILURE);
  return -1;
}

}  // namespace

ExitStatus ExitStatus::FromWait(int wait_status) {
  return WIFSIGNALED(wait_status) ? ExitStatus{.signal = WTERMSIG(wait_status)}
                                  : ExitStatus{.code = WEXITSTATUS(wait_status)};
}

std::string ToString(const ExitStatus& status) {
  if (status.signal == 0) return Cat("exited with status ", status.code);
  return Cat("was killed by signal ", status.signal, " (", strsignal(status.signal), ")");
}

StatusOr<std::unique_ptr<Process>> Process::Start(const ProcessOptions& options) {
  if (options.command.empty()) return InvalidArgument("There is no command to run");
  GM_ASSIGN_OR_RETURN(Pipe failures, Pipe::Open());

  std::unique_ptr<Process> process(new Process);
  std::packaged_task<pid_t()> launch([&] { return ForkAndExec(options, failures.writer.number()); });
  std::future<pid_t> launched = launch.get_future();
  process->parent_thread_ =
      std::thread([launch = std::move(launch), released = process->release_parent_thread_.get_future()]() mutable {
        launch();
        released.wait();
      });
  process->pid_ = launched.get();

  failures.writer = FileDescriptor();
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(failures.reader.number(), &error, sizeof error)) > 0) {
    return absl::ErrnoToStatus(error, Cat("Cannot run '", options.command.front(), "'"));
  }
  return process;
}

Process::~Process() {
  if (pid_ > 0) {
    Signal(SIGKILL);
    Wait();
  }
  release_parent_thread_.set_value();
  if (parent_thread_.joinable()) parent_thread_.join();
}

void Process::Signal(int signal) const {
  // Until we reap the child, no other process can get its pid.
  if (!exit_status_) kill(pid_, signal);
}

std::optional<ExitStatus> Process::Poll() { return Reap(WNOHANG); }

std::optional<ExitStatus> Process::Reap(int wait_flags) {
  // In a program that ignores SIGCHLD, waitpid fails once the child has ended, and its status is lost.
  int wait_status = W_EXITCODE(EXIT_FAILURE, 0);
  if (!exit_status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &wait_status, wait_flags)) != 0) {
    exit_status_ = ExitStatus::FromWait(wait_status);
  }
  return exit_status_;
}

}  // namespace graphmill::client
