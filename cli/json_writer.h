#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "common/status.h"

namespace graphmill::cli {

// Writes JSON straight to a stream, where a tree for a million events would take seconds and gigabytes. The result is
// ASCII and has no '<', so it is safe inside a script element. Bytes that are not UTF-8 become U+FFFD.
class JsonWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  // `bracket` is '{' or '['. All is in the stream once the outermost one is closed.
  JsonWriter& Open(char bracket);
  JsonWriter& Close();

  // `key` needs no escaping.
  JsonWriter& Key(std::string_view key);

  JsonWriter& Value(int64_t number);
  JsonWriter& Value(std::string_view text);
  JsonWriter& Bool(bool truth) { return Raw(truth ? "true" : "false"); }
  JsonWriter& Raw(std::string_view json);

  // A float or a double, in the fewest digits that tell it apart. JSON lacks "NaN", "Infinity" and "-Infinity", so
  // those are strings.
  template <class T>
  JsonWriter& Real(T number);

  template <class T>
  JsonWriter& Field(std::string_view key, const T& value) {
    return Key(key).Value(value);
  }

  template <class Range>
  JsonWriter& List(std::string_view key, const Range& values) {
    Key(key).Open('[');
    for (const auto& value : values) Value(value);
    return Close();
  }

 private:
  std::ostream& out_;
  std::string text_;  // Not yet in the stream.
  std::string closers_;
  bool needs_comma_ = false;
};

// Lets `write` put one value on standard output.
Status PrintJson(absl::FunctionRef<void(JsonWriter&)> write);

}  // namespace graphmill::cli
