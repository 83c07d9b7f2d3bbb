#pragma once

#include <string>
#include <string_view>

#include "common/status.h"

namespace graphmill::cli {

// Both work on pipes too, and name the file in their errors.
StatusOr<std::string> ReadFile(const std::string& path);
Status WriteFile(const std::string& path, std::string_view bytes);

// Writes to standard output, unbuffered.
Status Print(std::string_view text);

// `result`, with an error blamed on the file, flag or variable that it came from.
template <class T>
StatusOr<T> From(std::string_view source, StatusOr<T> result) {
  if (!result.ok()) return Prefixed(source, result.status());
  return result;
}

}  // namespace graphmill::cli
