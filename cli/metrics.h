#pragma once

#include <memory>

#include "master/server.h"

namespace graphmill::cli {

// Serves one task's metrics to Prometheus, at http://127.0.0.1:PORT/metrics.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // For ServerOptions::on_step_end. It may outlive this object.
  master::StepObserver StepObserver() const;

  // Only this user and root are answered, unless it is `for_all_users`. The server must outlive this object.
  Status Listen(int port, bool for_all_users, const master::Server& server);

 private:
  struct Parts;
  const std::unique_ptr<Parts> parts_;
};

}  // namespace graphmill::cli
