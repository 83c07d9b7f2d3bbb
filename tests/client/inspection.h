#pragma once

#include <string>
#include <vector>

#include "tests/client/modes.h"

namespace graphmill::test {

// A new node without inputs, for tests of what scopes do to it.
inline Value Leaf() { return Constant(1.0F); }
inline Value Leaf(std::string_view name) { return Leaf().Named(name); }

// The names of nodes or values, with spaces between.
template <class Item>
std::string NamesOf(const std::vector<Item>& items) {
  std::string names;
  for (const Item& item : items) names += (names.empty() ? "" : " ") + item.name();
  return names;
}

inline std::string ControlsOf(const Value& value) { return NamesOf(value.node().control_inputs()); }

// The caller's line, as errors quote it.
inline std::string Here(Location where = Location()) { return "at " + ToString(where); }

inline auto ThrowsPrecondition(const std::string& phrase) {
  return Throws(absl::StatusCode::kFailedPrecondition, phrase);
}
inline auto ThrowsNotFound(const std::string& phrase) { return Throws(absl::StatusCode::kNotFound, phrase); }

}  // namespace graphmill::test
