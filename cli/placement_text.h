#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "client/trace/analysis.h"

namespace graphmill::cli {

// For each device, a short paragraph of the nodes that ran there, in the order in which they first did. Given
// `is_named`, the nodes that it refuses are only counted.
std::string PlacementText(const Trace& trace, const TraceSummary& summary,
                          const std::function<bool(std::string_view node)>& is_named = nullptr);

// `name` with all but printable ASCII escaped, so that it cannot steer a terminal.
std::string Escaped(std::string_view name);

}  // namespace graphmill::cli
