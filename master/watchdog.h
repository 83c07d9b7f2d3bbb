#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "master/inspection.h"

namespace graphmill::master {

// Logs, once, what a step waits for when none of its tasks has done anything for it for long. One timer serves all
// steps, and is set only while there are some. Thread-safe.
class Watchdog {
 public:
  // With a `patience` of zero it does nothing.
  Watchdog(Home& home, std::chrono::milliseconds patience)
      : home_(home), patience_(patience), awake_(patience.count() == 0) {}

  // To be called after a step has been added to the table.
  void Wake() {
    if (!awake_ && !awake_.exchange(true)) SetTimer();
  }

  // Must be called before the loop drains.
  void Stop();

 private:
  struct Sighting {
    uint64_t progress = 0;
    int quiet_rounds = 0;
    bool logged = false;
  };

  void SetTimer();
  void Judge(const std::vector<Inspection::Finding>& findings);

  Home& home_;
  const std::chrono::milliseconds patience_;
  std::atomic<bool> awake_;
  std::map<std::string, Sighting> sightings_;  // By step. Rounds come one at a time.

  std::mutex mutex_;
  worker::EventLoop::Timer timer_;
  bool stopped_ = false;
};

}  // namespace graphmill::master
