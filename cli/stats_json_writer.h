#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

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
  JsonWriter& Raw(std::string_view json);

  template <class T>
  JsonWriter& Field(std::string_view key, const T& value) {
    return Key(key).Value(value);
  }

 private:
  std::ostream& out_;
  std::string text_;  // Not yet in the stream.
  std::string closers_;
  bool needs_comma_ = false;
};

}  // namespace graphmill::cli
