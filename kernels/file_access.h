#pragma once

#include <memory>
#include <string>

#include "common/file.h"

namespace graphmill::kernels {

// The files that a task's graphs may touch. An op names a path to the system through Open() alone: to rename, remove
// or make a folder, it opens the folder above and gives the *at() calls one plain name in it. Thread-safe.
class FileAccess {
 public:
  // Whatever the process may.
  FileAccess() = default;
  // Only what lies in `folder`, whatever ".." or symbolic links say. Relative paths start there.
  static StatusOr<FileAccess> Within(const std::string& folder);
  static FileAccess None();

  // `flags` are those of open(2). Only regular files and folders open, since any other kind could hang a step.
  StatusOr<File> Open(const std::string& path, int flags) const;

 private:
  struct Root;

  StatusOr<File> OpenInRoot(const std::string& path, int flags) const;

  bool confined_ = false;
  std::shared_ptr<const Root> root_;
};

}  // namespace graphmill::kernels
