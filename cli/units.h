#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include <absl/strings/str_format.h>

namespace graphmill::cli {

// About three digits, and the unit that fits. Each unit is `step` times the one before.
inline std::string Scaled(double amount, double step, std::span<const char* const> units) {
  size_t unit = 0;
  for (; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return absl::StrFormat("%.*f %s", unit == 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2, amount, units[unit]);
}

inline std::string Time(int64_t nanos) { return Scaled(nanos, 1000, std::array{"ns", "us", "ms", "s"}); }
inline std::string Size(int64_t bytes) { return Scaled(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"}); }

}  // namespace graphmill::cli
