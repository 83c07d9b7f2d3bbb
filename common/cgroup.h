#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Control groups of either version. `root` stands for "/".

namespace graphmill {

// The folders of the process's group and of those above it, any of which may limit what `controller` hands out.
std::vector<std::string> CgroupFolders(std::string_view controller, const std::string& root = "/");

// How many cores the lowest quota of CPU time keeps busy, rounded up.
std::optional<int64_t> CgroupCores(const std::string& root = "/");

}  // namespace graphmill
