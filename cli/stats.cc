#include "cli/stats.h"

#include <filesystem>
#include <fstream>

#include <absl/functional/function_ref.h>

#include "cli/files.h"
#include "client/error.h"

namespace graphmill::cli {
namespace {

Status Save(const std::optional<std::string>& path, absl::FunctionRef<void(std::ostream&)> write) {
  if (!path) return OkStatus();
  std::ofstream file(*path);
  if (file) write(file);
  return file.flush() ? OkStatus() : absl::ErrnoToStatus(errno, Cat("Cannot write ", *path));
}

}  // namespace

Status Stats(const StatsOptions& options) try {
  const Report report(Trace::Load(options.trace));
  for (const std::optional<std::string>& output : {options.chrome_file, options.html_file}) {
    if (std::error_code absent; output && std::filesystem::equivalent(*output, options.trace, absent)) {
      return InvalidArgument("Writing ", *output, " would overwrite the trace");
    }
  }
  GM_RETURN_IF_ERROR(Save(options.chrome_file, [&](std::ostream& out) { WriteChromeTrace(report, out); }));
  const std::string title = std::filesystem::path(options.trace).filename();
  GM_RETURN_IF_ERROR(Save(options.html_file, [&](std::ostream& out) { WritePage(report, title, out); }));
  if (!options.json) return Print(StatsText(report));
  return PrintJson([&](JsonWriter& json) { WriteJson(report, json); });
} catch (const Error& error) {
  return error.status();
}

}  // namespace graphmill::cli
