#include "cli/json_writer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "common/text.h"

namespace graphmill::cli {

constexpr size_t kBufferSize = 1 << 16;

JsonWriter& JsonWriter::Open(char bracket) {
  Raw({&bracket, 1});
  closers_ += bracket == '{' ? '}' : ']';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Close() {
  text_ += closers_.back();
  closers_.pop_back();
  needs_comma_ = true;
  if (closers_.empty()) out_ << std::exchange(text_, {}) << '\n';
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Raw("\"").text_.append(key).append("\":");
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Value(int64_t number) { return Raw(ToStd(absl::AlphaNum(number).Piece())); }

JsonWriter& JsonWriter::Value(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return absl::ascii_isprint(c) && c != '"' && c != '\\' && c != '<'; })) {
    Raw("\"").text_.append(text) += '"';
    return *this;
  }
  const std::string quoted = nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  return Raw(absl::StrReplaceAll(quoted, {{"<", "\\u003c"}}));
}

template <class T>
JsonWriter& JsonWriter::Real(T number) {
  if (!std::isfinite(number)) return Value(std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
  char digits[32];
  return Raw({digits, std::to_chars(digits, std::end(digits), number).ptr});
}

template JsonWriter& JsonWriter::Real(float);
template JsonWriter& JsonWriter::Real(double);

JsonWriter& JsonWriter::Raw(std::string_view json) {
  if (text_.size() > kBufferSize) {
    out_ << text_;
    text_.clear();
  }
  if (std::exchange(needs_comma_, true)) text_ += ',';
  text_ += json;
  return *this;
}

Status PrintJson(absl::FunctionRef<void(JsonWriter&)> write) {
  JsonWriter json(std::cout);
  write(json);
  return std::cout.flush() ? OkStatus() : absl::ErrnoToStatus(errno, "Cannot write to standard output");
}

}  // namespace graphmill::cli
