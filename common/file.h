#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/file_descriptor.h"

namespace graphmill {

// An open file, folder or pipe, whose errors name it. Calls block, and are not buffered.
class File {
 public:
  // `flags` are those of open(2). An op opens files through its session's FileAccess instead.
  static StatusOr<File> Open(const std::string& path, int flags);

  File(FileDescriptor descriptor, std::string name) : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

  int number() const { return descriptor_.number(); }
  const std::string& name() const { return name_; }

  StatusOr<int64_t> Size() const;

  // Each fills `into` unless the file ends first, and gives the number of bytes. ReadAt() is thread-safe.
  StatusOr<size_t> Read(std::span<char> into) const;
  StatusOr<size_t> ReadAt(int64_t offset, std::span<char> into) const;
  StatusOr<std::string> ReadToEnd() const;

  Status Write(std::string_view bytes) const;
  // Returns when what was written, or a folder's list of names, would outlast a power cut.
  Status Sync() const;

 private:
  FileDescriptor descriptor_;
  std::string name_;
};

}  // namespace graphmill
