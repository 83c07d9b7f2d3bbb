#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/file.h"

namespace graphmill::kernels::data {

enum class Compression { kNone, kZlib, kGzip };

// The bytes of a file from start to end, decompressed and buffered. Calls block. Not thread-safe.
class FileStream {
 public:
  FileStream(File file, Compression compression);
  ~FileStream();

  const std::string& name() const { return file_.name(); }

  // How many bytes have been taken.
  int64_t offset() const { return offset_; }

  // Some of the bytes that come next, and none only at the end. They last until the next Peek() or Read().
  // Compressed data that is damaged or cut short gives DATA_LOSS, after the bytes that came before.
  StatusOr<std::string_view> Peek() {
    if (ahead_.empty()) GM_RETURN_IF_ERROR(Refill());
    return ahead_;
  }

  // `count` must be no more than Peek() gave.
  void Take(size_t count) {
    ahead_.remove_prefix(count);
    offset_ += static_cast<int64_t>(count);
  }

  // Appends `count` bytes, or as many as are left. Memory grows with what the file has, whatever `count` says.
  Status Read(uint64_t count, std::string& into);

 private:
  class Inflater;

  Status Refill();

  const File file_;
  const std::unique_ptr<Inflater> inflater_;  // Null for a plain file.
  const std::unique_ptr<char[]> buffer_;
  std::string_view ahead_;
  int64_t offset_ = 0;
};

}  // namespace graphmill::kernels::data
