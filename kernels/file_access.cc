#include "kernels/file_access.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>

namespace graphmill::kernels {

namespace fs = std::filesystem;

struct FileAccess::Root {
  File folder;
  // Clients may know the folder by either name.
  fs::path as_given;
  fs::path resolved;
};

namespace {

// What is left of `path` after `folder`, or `path` itself if it does not start so.
fs::path After(const fs::path& folder, const fs::path& path) {
  const auto [unmatched, rest] = std::ranges::mismatch(folder, path);
  if (unmatched != folder.end() && !unmatched->empty()) return path;
  fs::path relative = ".";
  for (auto part = rest; part != path.end(); ++part) relative /= *part;
  return relative;
}

}  // namespace

StatusOr<FileAccess> FileAccess::Within(const std::string& folder) {
  GM_ASSIGN_OR_RETURN(File opened, File::Open(folder, O_RDONLY | O_DIRECTORY));
  FileAccess access = None();
  access.root_ = std::make_shared<Root>(Root{std::move(opened), fs::absolute(folder), fs::canonical(folder)});
  return access;
}

FileAccess FileAccess::None() {
  FileAccess access;
  access.confined_ = true;
  return access;
}

StatusOr<File> FileAccess::Open(const std::string& path, int flags) const {
  if (path.find('\0') != std::string::npos) return InvalidArgument("A file's name cannot hold a null character");
  flags |= O_NONBLOCK;  // Or opening a named pipe would wait for its other end.
  GM_ASSIGN_OR_RETURN(File file, confined_ ? OpenInRoot(path, flags) : File::Open(path, flags));
  struct stat facts {};
  if (fstat(file.number(), &facts) != 0 || !(S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode))) {
    return FailedPrecondition(path, " is not a regular file");
  }
  return file;
}

StatusOr<File> FileAccess::OpenInRoot(const std::string& path, int flags) const {
  if (root_ == nullptr) {
    return PermissionDenied("Cannot open ", path, ": a task on the network touches no files without --data-dir");
  }
  const fs::path relative = After(root_->resolved, After(root_->as_given, path));
  const open_how how = {.flags = static_cast<uint64_t>(flags | O_CLOEXEC),
                        .mode = (flags & O_CREAT) != 0 ? 0666U : 0U,
                        .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  FileDescriptor opened(
      static_cast<int>(syscall(SYS_openat2, root_->folder.number(), relative.c_str(), &how, sizeof how)));
  if (opened.valid()) return File(std::move(opened), path);
  const int error = errno;
  if (error == EXDEV) return PermissionDenied(path, " is outside the task's --data-dir, ", root_->as_given.string());
  return absl::ErrnoToStatus(error, Cat("Cannot open ", path));
}

}  // namespace graphmill::kernels
