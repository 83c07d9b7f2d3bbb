#pragma once

#include <optional>
#include <string>
#include <string_view>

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
std::string StatsJson(const Report& report);
std::string ChromeTrace(const Report& report);
std::string StatsPage(const Report& report, std::string_view title);

}  // namespace graphmill::cli
