#pragma once

#include <string>
#include <string_view>

namespace graphmill::cli {

// Directs spdlog, for every folder that uses it. Standard output is kept for results.
void LogToStandardError();

// `message` without the tags around nodes' names, which are there for TensorFlow's client.
std::string Untagged(std::string_view message);

// These spare their callers the compile time of spdlog's headers.
void LogInfo(std::string_view message);
void LogError(std::string_view message);

}  // namespace graphmill::cli
