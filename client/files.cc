#include "client/files.h"

#include <sys/stat.h>

#include <array>

#include "client/file_descriptor.h"

namespace graphmill::client {
namespace {

// Leaves the cause of a failure in errno.
bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

StatusOr<std::string> ReadFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  if (struct stat facts{}; file.valid() && fstat(file.number(), &facts) == 0) bytes.reserve(facts.st_size);
  std::array<char, 1 << 16> chunk;
  while (file.valid()) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.number(), chunk.data(), chunk.size()));
    if (size == 0) return bytes;
    if (size < 0) break;
    bytes.append(chunk.data(), size);
  }
  return absl::ErrnoToStatus(errno, Cat("Cannot read ", path));
}

Status WriteFile(const std::string& path, std::string_view bytes) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.valid() && WriteAll(file.number(), bytes)) return OkStatus();
  return absl::ErrnoToStatus(errno, Cat("Cannot write ", path));
}

Status Print(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text) ? OkStatus() : absl::ErrnoToStatus(errno, "Cannot write to standard output");
}

}  // namespace graphmill::client
