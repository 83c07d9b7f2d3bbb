#include "cli/log.h"

#include <re2/re2.h>

#include <cstdlib>

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace graphmill::cli {

void LogToStandardError() {
  const char* no_color = std::getenv("NO_COLOR");
  const auto colors =
      no_color != nullptr && *no_color != '\0' ? spdlog::color_mode::never : spdlog::color_mode::automatic;
  spdlog::set_default_logger(spdlog::stderr_color_mt("graphmill", colors));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
}

std::string Untagged(std::string_view message) {
  static const RE2 kLast(R"(\[\[\{\{node (.*?)\}\}\]\])", RE2::Latin1);
  static const RE2 kAny(R"(\{\{node (.*?)\}\})", RE2::Latin1);
  std::string plain(message);
  RE2::GlobalReplace(&plain, kLast, R"((at \1))");
  RE2::GlobalReplace(&plain, kAny, R"(\1)");
  return plain;
}

void LogInfo(std::string_view message) { spdlog::info(message); }
void LogError(std::string_view message) { spdlog::error(message); }

}  // namespace graphmill::cli
