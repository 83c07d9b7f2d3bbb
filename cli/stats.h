#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "cli/json_writer.h"
#include "client/trace/analysis.h"
#include "common/status.h"

namespace graphmill::cli {

struct StatsOptions {
  std::string trace;
  bool json = false;
  std::optional<std::string> chrome_file;
  std::optional<std::string> html_file;
};

// Prints where the time of a traced step went, and writes the files that are asked for.
Status Stats(const StatsOptions& options);

// A trace and its analysis.
struct Report {
  explicit Report(const Trace& trace) : trace(trace), summary(Summarize(trace)), path(FindCriticalPath(trace)) {}

  Trace trace;
  TraceSummary summary;
  CriticalPath path;
};

// The forms that a report takes. In each, a name stays text whatever bytes it holds.
std::string StatsText(const Report& report);
void WriteJson(const Report& report, JsonWriter& json);
void WriteChromeTrace(const Report& report, std::ostream& out);
void WritePage(const Report& report, std::string_view title, std::ostream& out);

}  // namespace graphmill::cli
