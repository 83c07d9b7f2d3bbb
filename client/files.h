#pragma once

#include <string>
#include <string_view>

#include "common/status.h"

namespace graphmill::client {

// Both work on pipes too, and name the file in their errors.
StatusOr<std::string> ReadFile(const std::string& path);
Status WriteFile(const std::string& path, std::string_view bytes);

// Writes to standard output, unbuffered.
Status Print(std::string_view text);

}  // namespace graphmill::client
