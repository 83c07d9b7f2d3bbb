#pragma once

#include <string>

#include "client/master_stub.h"

namespace graphmill::cli {

struct StatusOptions {
  std::string target;
  client::Access access;
  bool json = false;
};

// Prints what each task of the target's cluster is doing. Returns the exit code, which is 0 if all of them serve.
StatusOr<int> ShowStatus(const StatusOptions& options);

}  // namespace graphmill::cli
