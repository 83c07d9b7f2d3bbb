#include "common/file.h"

#include <sys/stat.h>

#include <array>

namespace graphmill {
namespace {

Status Cannot(std::string_view verb, std::string_view name) {
  const int error = errno;
  return absl::ErrnoToStatus(error, Cat("Cannot ", verb, " ", name));
}

// `read_some` gets what is left to fill and how much is done, and answers as read(2) does.
template <class ReadSome>
StatusOr<size_t> Fill(std::span<char> into, std::string_view name, ReadSome read_some) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read_some(into.subspan(done), done));
    if (count < 0) return Cannot("read", name);
    if (count == 0) break;
    done += count;
  }
  return done;
}

}  // namespace

StatusOr<File> File::Open(const std::string& path, int flags) {
  FileDescriptor descriptor(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!descriptor.valid()) return Cannot((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path);
  return File(std::move(descriptor), path);
}

StatusOr<int64_t> File::Size() const {
  struct stat facts {};
  if (fstat(number(), &facts) != 0) return Cannot("read", name_);
  return facts.st_size;
}

StatusOr<size_t> File::Read(std::span<char> into) const {
  return Fill(into, name_, [&](std::span<char> rest, size_t) { return read(number(), rest.data(), rest.size()); });
}

StatusOr<size_t> File::ReadAt(int64_t offset, std::span<char> into) const {
  return Fill(into, name_, [&](std::span<char> rest, size_t done) {
    return pread(number(), rest.data(), rest.size(), offset + static_cast<int64_t>(done));
  });
}

StatusOr<std::string> File::ReadToEnd() const {
  GM_ASSIGN_OR_RETURN(const int64_t expected, Size());
  std::string bytes;
  bytes.reserve(expected);
  std::array<char, 1 << 16> chunk;
  for (size_t count = chunk.size(); count == chunk.size();) {
    GM_ASSIGN_OR_RETURN(count, Read(chunk));
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

Status File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(number(), bytes.data(), bytes.size()));
    if (written < 0) return Cannot("write", name_);
    bytes.remove_prefix(written);
  }
  return OkStatus();
}

Status File::Sync() const { return fsync(number()) == 0 ? OkStatus() : Cannot("write", name_); }

}  // namespace graphmill
