#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/printable.h"

namespace graphmill::cli {

using Rows = std::vector<std::vector<std::string>>;

// An indented line for each row, with its cells under those of the others. A very long cell shifts only its own row.
inline std::string Columns(const Rows& rows, size_t indent = 2) {
  constexpr size_t kWidest = 56;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidest));
  }
  std::string text;
  for (const auto& row : rows) {
    size_t gap = indent;
    for (size_t i = 0; i < row.size() && !row[i].empty(); ++i) {
      text.append(gap, ' ') += OneLine(row[i]);
      gap = 2 + widths[i] - std::min(widths[i], row[i].size());
    }
    text += '\n';
  }
  return text;
}

}  // namespace graphmill::cli
