#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace graphmill::test {

// While it lives, this process and the tasks that it starts have the stand-in's two GPUs, unless another plug-in was
// named.
// NOLINTBEGIN(concurrency-mt-unsafe)
class WithGpus {
 public:
  WithGpus() { setenv(kVariable, "libgraphmill_stand_in.so", /*replace=*/0); }
  ~WithGpus() {
    if (!was_named_) unsetenv(kVariable);
  }

 private:
  static constexpr char kVariable[] = "GRAPHMILL_GPU_PLUGIN";
  const bool was_named_ = getenv(kVariable) != nullptr;
};
// NOLINTEND(concurrency-mt-unsafe)

// The graphmill command, for tests that get carried to a machine with a card.
inline std::string ProgramBesideThisOne() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("graphmill");
}

}  // namespace graphmill::test
