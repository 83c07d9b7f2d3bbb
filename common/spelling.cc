#include "common/spelling.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>

#include "common/text.h"

namespace graphmill {
namespace {

constexpr size_t kMostSlips = 2;
constexpr size_t kLettersForASlip = 3;  // With fewer, any short name would be close to any other.

bool Alike(char a, char b) { return absl::ascii_tolower(a) == absl::ascii_tolower(b); }

// Whether that many letters added, dropped, replaced or swapped turn `a` into `b`. It recurses only `slips` deep.
bool IsWithin(size_t slips, std::string_view a, std::string_view b) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > slips) return false;
  const size_t shared = std::ranges::mismatch(a, b, Alike).in1 - a.begin();
  a.remove_prefix(shared);
  b.remove_prefix(shared);
  if (a.empty() || b.empty()) return true;
  if (slips == 0) return false;
  const auto skipping = [&](size_t of_a, size_t of_b) { return IsWithin(slips - 1, a.substr(of_a), b.substr(of_b)); };
  const bool swapped = a.size() > 1 && b.size() > 1 && Alike(a[0], b[1]) && Alike(a[1], b[0]);
  return skipping(1, 0) || skipping(0, 1) || skipping(1, 1) || (swapped && skipping(2, 2));
}

}  // namespace

std::string DidYouMean(std::string_view unknown, std::span<const std::string_view> names) {
  const std::string in_a_scope = Cat("/", unknown);
  const auto shortlex = [](std::string_view name) { return std::pair(name.size(), name); };
  for (size_t slips = 0; slips <= std::min(kMostSlips, unknown.size() / kLettersForASlip); ++slips) {
    std::string_view best;
    for (const std::string_view name : names) {
      const bool is_close = name.ends_with(in_a_scope) || IsWithin(slips, unknown, name);
      if (is_close && (best.empty() || shortlex(name) < shortlex(best))) best = name;
    }
    if (!best.empty()) return Cat(". Did you mean '", best, "'?");
  }
  return "";
}

}  // namespace graphmill
