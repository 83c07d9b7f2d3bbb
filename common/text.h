#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include <absl/strings/str_cat.h>

namespace graphmill {

// Debian's Abseil has a string_view of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

namespace internal {

template <class T>
decltype(auto) Printable(const T& value) {
  if constexpr (requires { ToString(value); }) {
    return ToString(value);
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return ToAbsl(value);
  } else {
    return (value);
  }
}

}  // namespace internal

// Joins strings, numbers, and anything that has a ToString() beside it, such as a Shape or a DType.
template <class... Pieces>
std::string Cat(const Pieces&... pieces) {
  return absl::StrCat(internal::Printable(pieces)...);
}

// The elements of `range`, each as Cat() prints it, with `separator` between them.
template <class Range>
std::string Join(const Range& range, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& element : range) {
    text += Cat(before, element);
    before = separator;
  }
  return text;
}

}  // namespace graphmill
