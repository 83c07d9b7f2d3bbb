#pragma once

#include <string>
#include <vector>

#include "common/status.h"

namespace graphmill::cli {

struct OpsOptions {
  std::vector<std::string> patterns;  // Parts of names, in either case. Empty for every op.
  bool markdown = false;
  bool json = false;
};

// Prints the ops of the registry with their devices and dtypes. Fails if a pattern matches none.
Status ListOps(const OpsOptions& options);

}  // namespace graphmill::cli
