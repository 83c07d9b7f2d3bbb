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
  Footprint(Home& home, bool isolated)
      : id_(home.NewId()), isolated_(isolated), local_(home.worker.NewSession(isolated)) {}
  Footprint(const Footprint&) = delete;
  Footprint& operator=(const Footprint&) = delete;
  ~Footprint();

  uint64_t id() const { return id_; }
  bool isolated() const { return isolated_; }
  const std::shared_ptr<kernels::SessionScope>& local() const { return local_; }

  // Notes that the session uses `peer`. Fails with ABORTED if it did so over an earlier link, whose state is gone.
  Status Reach(worker::Peer& peer, const worker::Contact& contact);

 private:
  const uint64_t id_;
  const bool isolated_;
  const std::shared_ptr<kernels::SessionScope> local_;
  std::mutex mutex_;
  std::map<worker::Peer*, worker::Contact> reached_;
};

}  // namespace graphmill::master
