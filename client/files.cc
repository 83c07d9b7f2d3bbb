#include "client/files.h"

#include "common/file.h"

namespace graphmill::client {

StatusOr<std::string> ReadFile(const std::string& path) {
  GM_ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  return file.ReadToEnd();
}

Status WriteFile(const std::string& path, std::string_view bytes) {
  GM_ASSIGN_OR_RETURN(const File file, File::Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  return file.Write(bytes);
}

Status Print(std::string_view text) {
  return File(FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), "to standard output").Write(text);
}

}  // namespace graphmill::client
