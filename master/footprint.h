#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "master/home.h"

namespace graphmill::master {

// The state that one session has on the tasks of the cluster. It is released when the session and the last of its
// plans have gone. Thread-safe.
class Footprint {
 public:
  Footprint(Home& home, bool isolated, bool internal)
      : id_(home.NewId()),
        isolated_(isolated),
        internal_(internal),
        local_(home.worker.NewSession(isolated, internal)) {}
  Footprint(const Footprint&) = delete;
  Footprint& operator=(const Footprint&) = delete;
  ~Footprint();

  uint64_t id() const { return id_; }
  const std::shared_ptr<kernels::SessionScope>& local() const { return local_; }

  // Notes that the session uses `peer`, and gives the session's part of a request that registers a plan there. Fails
  // with ABORTED if the task has restarted since the first time.
  StatusOr<link::Register> Reach(worker::Peer& peer, const worker::Contact& contact);

 private:
  const uint64_t id_;
  const bool isolated_;
  const bool internal_;
  const std::shared_ptr<kernels::SessionScope> local_;
  std::mutex mutex_;
  std::map<worker::Peer*, worker::Contact> reached_;
};

}  // namespace graphmill::master
