#include "kernels/io/folder.h"

#include <dirent.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

namespace graphmill::kernels {
namespace {

std::string NameIn(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string FolderOf(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

Status Check(int result, std::string_view verb, const std::string& path) {
  const int error = errno;
  return result >= 0 ? OkStatus() : absl::ErrnoToStatus(error, Cat("Cannot ", verb, " ", path));
}

}  // namespace

StatusOr<Folder> Folder::Around(const FileAccess& files, const std::string& path) {
  if (path.find('\0') != std::string::npos) return InvalidArgument("A file's name cannot hold a null character");
  GM_ASSIGN_OR_RETURN(File folder, files.Open(FolderOf(path), O_RDONLY | O_DIRECTORY));
  return Folder(std::move(folder));
}

StatusOr<Folder> Folder::MakeAround(const FileAccess& files, const std::string& path) {
  if (StatusOr<Folder> folder = Around(files, path); !absl::IsNotFound(folder.status())) return folder;
  const std::string missing = FolderOf(path);
  GM_ASSIGN_OR_RETURN(const Folder above, Around(files, missing));
  const Status made = Check(mkdirat(above.folder_.number(), NameIn(missing).c_str(), 0777), "make", missing);
  if (!made.ok() && !absl::IsAlreadyExists(made)) return made;  // Each shard's task tries.
  GM_RETURN_IF_ERROR(above.Sync());
  return Around(files, path);
}

Status Folder::RemoveAround(const FileAccess& files, const std::string& path) {
  const std::string folder = FolderOf(path);
  GM_ASSIGN_OR_RETURN(const Folder above, Around(files, folder));
  return Check(unlinkat(above.folder_.number(), NameIn(folder).c_str(), AT_REMOVEDIR), "remove", folder);
}

StatusOr<std::vector<std::string>> Folder::SuffixesOf(const std::string& prefix) const {
  dirent** entries = nullptr;
  const int count = scandirat(folder_.number(), ".", &entries, nullptr, nullptr);
  GM_RETURN_IF_ERROR(Check(count, "list", folder_.name()));
  const std::string start = NameIn(prefix);
  std::vector<std::string> suffixes;
  for (dirent* entry : std::span(entries, count)) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(start)) suffixes.emplace_back(name.substr(start.size()));
    free(entry);
  }
  free(entries);
  return suffixes;
}

Status Folder::Link(const Folder& source, const std::string& from, const std::string& to) const {
  return Check(linkat(source.folder_.number(), NameIn(from).c_str(), folder_.number(), NameIn(to).c_str(), 0), "write",
               to);
}

Status Folder::Rename(const Folder& source, const std::string& from, const std::string& to) const {
  return Check(renameat(source.folder_.number(), NameIn(from).c_str(), folder_.number(), NameIn(to).c_str()), "write",
               to);
}

Status Folder::Remove(const std::string& path) const {
  const Status removed = Check(unlinkat(folder_.number(), NameIn(path).c_str(), 0), "remove", path);
  return absl::IsNotFound(removed) ? OkStatus() : removed;
}

bool IsNameOf(const FileAccess& files, const std::string& path, const File& file) {
  const StatusOr<File> named = files.Open(path, O_RDONLY);
  struct stat a {};
  struct stat b {};
  return named.ok() && fstat(named->number(), &a) == 0 && fstat(file.number(), &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

}  // namespace graphmill::kernels
