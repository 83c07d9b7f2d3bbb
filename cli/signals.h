#pragma once

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <initializer_list>

namespace graphmill::cli {

// Turns signals into events that wait for Next(), for the rest of the process's life. Make it before any thread
// starts: threads inherit the mask, and one without it would take the signal instead.
class SignalQueue {
 public:
  SignalQueue(std::initializer_list<int> signals) {
    sigemptyset(&signals_);
    for (const int signal : signals) sigaddset(&signals_, signal);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  siginfo_t Next() const {
    siginfo_t event{};
    TEMP_FAILURE_RETRY(sigwaitinfo(&signals_, &event));
    return event;
  }

  // Whether one comes within `patience`. It is taken.
  bool Comes(std::chrono::nanoseconds patience) const {
    const timespec timeout = {patience / std::chrono::seconds(1), (patience % std::chrono::seconds(1)).count()};
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_;
};

// The terminal sends Ctrl-C to a whole process group, so passing it on would deliver it twice.
inline bool IsFromTerminal(const siginfo_t& event) { return event.si_code == SI_KERNEL; }

}  // namespace graphmill::cli
