#include "common/cgroup.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <absl/strings/str_split.h>

namespace graphmill {

std::vector<std::string> CgroupFolders(std::string_view controller, const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream memberships(root + "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // "0::/a/b", or in version 1 "4:cpu,cpuacct:/a/b".
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, controller) == 0) continue;
    // A container may see its own group at the top, and none of the folders that its path names.
    for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
      folders.push_back(root + "sys/fs/cgroup/" + fields[1] + group.string());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

std::optional<int64_t> CgroupCores(const std::string& root) {
  std::optional<int64_t> least;
  for (const std::string& folder : CgroupFolders("cpu", root)) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
      std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    }
    // No quota is "max", or -1 in version 1.
    if (quota > 0 && period > 0) least = std::min(least.value_or(INT64_MAX), (quota + period - 1) / period);
  }
  return least;
}

}  // namespace graphmill
