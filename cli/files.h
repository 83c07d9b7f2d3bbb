#pragma once

#include <string_view>

#include "client/files.h"
#include "common/status.h"

namespace graphmill::cli {

using client::Print;
using client::ReadFile;
using client::WriteFile;

// `result`, with an error blamed on the file, flag or variable that it came from.
template <class T>
StatusOr<T> From(std::string_view source, StatusOr<T> result) {
  if (!result.ok()) return Prefixed(source, result.status());
  return result;
}

}  // namespace graphmill::cli
