#include "cli/stats.h"

#include <filesystem>

#include "cli/files.h"
#include "client/error.h"

namespace graphmill::cli {

Status Stats(const StatsOptions& options) try {
  const Report report(Trace::Load(options.trace));
  for (const std::optional<std::string>& output : {options.chrome_file, options.html_file}) {
    if (std::error_code absent; output && std::filesystem::equivalent(*output, options.trace, absent)) {
      return InvalidArgument("Writing ", *output, " would overwrite the trace");
    }
  }
  if (options.chrome_file) GM_RETURN_IF_ERROR(WriteFile(*options.chrome_file, ChromeTrace(report)));
  if (options.html_file) {
    const std::string title = std::filesystem::path(options.trace).filename();
    GM_RETURN_IF_ERROR(WriteFile(*options.html_file, StatsPage(report, title)));
  }
  return Print(options.json ? StatsJson(report) : StatsText(report));
} catch (const Error& error) {
  return error.status();
}

}  // namespace graphmill::cli
