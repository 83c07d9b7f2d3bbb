#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/cluster_spec.h"

namespace graphmill::cli {

struct CertsOptions {
  std::string folder;
  std::optional<ClusterSpec> cluster;  // Its hosts come on top of `hosts`.
  std::vector<std::string> hosts;
  int days = 365;
};

// Issues a certificate for a cluster's tasks and one for its clients, in place of any that the folder has. They are
// signed by the folder's authority, which is made if there is none, and never replaced.
Status MakeCerts(const CertsOptions& options);

}  // namespace graphmill::cli
