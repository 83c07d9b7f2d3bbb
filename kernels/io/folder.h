#pragma once

#include <string>
#include <vector>

#include "kernels/file_access.h"

namespace graphmill::kernels {

// The open folder that holds some file, for changing its list of names. Each path given to it must lie right in it.
class Folder {
 public:
  static StatusOr<Folder> Around(const FileAccess& files, const std::string& path);
  // Makes the folder if it is missing, but not the one above it.
  static StatusOr<Folder> MakeAround(const FileAccess& files, const std::string& path);
  // Removes the folder if it is empty.
  static Status RemoveAround(const FileAccess& files, const std::string& path);

  // What follows `prefix` in each path that starts with it.
  StatusOr<std::vector<std::string>> SuffixesOf(const std::string& prefix) const;

  // Gives a file of `source`, which may be this folder, a second name or a new one here. Only Rename() replaces.
  Status Link(const Folder& source, const std::string& from, const std::string& to) const;
  Status Rename(const Folder& source, const std::string& from, const std::string& to) const;
  // It is no error if there is no such file.
  Status Remove(const std::string& path) const;

  Status Sync() const { return folder_.Sync(); }

 private:
  explicit Folder(File folder) : folder_(std::move(folder)) {}

  File folder_;
};

// Whether `path` is a name of the open `file`.
bool IsNameOf(const FileAccess& files, const std::string& path, const File& file);

}  // namespace graphmill::kernels
