#include "cli/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace graphmill::cli {

void LogToStandardError() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("graphmill"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
}

void LogInfo(std::string_view message) { spdlog::info(message); }
void LogError(std::string_view message) { spdlog::error(message); }

}  // namespace graphmill::cli
