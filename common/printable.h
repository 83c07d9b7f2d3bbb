#pragma once

#include <algorithm>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <google/protobuf/stubs/common.h>

namespace graphmill {

// Users' names and tensors may hold any bytes, but a message's string must be UTF-8.
inline std::string AsUtf8(const std::string& text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text) ? text : absl::CHexEscape(text);
}

// The same for a terminal or a log, where a control character could pass for something else.
inline std::string OneLine(const std::string& text) {
  return std::ranges::any_of(text, absl::ascii_iscntrl) ? absl::CHexEscape(text) : AsUtf8(text);
}

}  // namespace graphmill
