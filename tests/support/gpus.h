#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace graphmill::test {

// Gives this process, and the tasks that it starts from now on, the stand-in's two GPUs, unless another plug-in was
// named.
struct WithGpus {
  WithGpus() {
    setenv("GRAPHMILL_GPU_PLUGIN", "libgraphmill_stand_in.so", /*replace=*/0);
  }  // NOLINT(concurrency-mt-unsafe)
};

// The graphmill command, for tests that get carried to a machine with a card.
inline std::string ProgramBesideThisOne() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("graphmill");
}

}  // namespace graphmill::test
