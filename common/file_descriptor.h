#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "common/status.h"

namespace graphmill {

// Owns an open file, socket or end of a pipe. A negative number stands for none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (valid()) close(number_);
  }

  bool valid() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

struct Pipe {
  // Both ends close on exec.
  static StatusOr<Pipe> Open() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "Cannot open a pipe");
    return Pipe{FileDescriptor(ends[0]), FileDescriptor(ends[1])};
  }

  FileDescriptor reader;
  FileDescriptor writer;
};

}  // namespace graphmill
