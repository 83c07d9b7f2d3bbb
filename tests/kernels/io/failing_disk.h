#pragma once

#include <functional>
#include <string_view>

namespace graphmill::test {

// While this lives, `verdict` is asked before each write, fsync, mkdirat, linkat, renameat and unlinkat that the thread
// makes, and gives the errno to fail with, or 0. The linker sends those calls here: see tests/CMakeLists.txt.
class FailingDisk {
 public:
  using Verdict = std::function<int(std::string_view call)>;

  explicit FailingDisk(Verdict verdict);
  FailingDisk(const FailingDisk&) = delete;
  FailingDisk& operator=(const FailingDisk&) = delete;
  ~FailingDisk();
};

}  // namespace graphmill::test
