#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "common/status.h"

namespace graphmill {

// A line of the user's program. As a default argument, it is the line of the call.
struct Location {
  explicit Location(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}

  const char* file;
  int line;
};

inline std::string ToString(const Location& where) { return Cat(where.file, ":", where.line); }

// What the client library throws. The codes are TensorFlow's.
class Error : public std::runtime_error {
 public:
  explicit Error(Status status) : std::runtime_error(status.ToString()), status_(std::move(status)) {}

  const Status& status() const { return status_; }
  absl::StatusCode code() const { return status_.code(); }

 private:
  Status status_;
};

inline void ThrowIfError(const Status& status) {
  if (!status.ok()) throw Error(status);
}

template <class T>
T ValueOrThrow(StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

}  // namespace graphmill
