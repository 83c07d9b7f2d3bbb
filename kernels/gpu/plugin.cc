#include "kernels/gpu/plugin.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "kernels/gpu/gpu.h"

namespace graphmill::kernels {
namespace {

// Empty for none.
std::string PluginPath() {
  if (const char* named = std::getenv("GRAPHMILL_GPU_PLUGIN")) return named;  // NOLINT(concurrency-mt-unsafe)
  return std::filesystem::exists("/dev/nvidiactl") ? "libgraphmill_cuda.so" : "";
}

template <class Function>
Function& Find(void* plugin, const char* name) {
  void* function = plugin != nullptr ? dlsym(plugin, name) : nullptr;
  if (function == nullptr) throw DeviceFailure(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
  return *reinterpret_cast<Function*>(function);
}

std::vector<Gpu*> Load(const std::string& path) {
  void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  auto* open = &Find<decltype(GraphmillOpenGpu)>(plugin, "GraphmillOpenGpu");
  std::vector<Gpu*> gpus(Find<decltype(GraphmillCountGpus)>(plugin, "GraphmillCountGpus")());
  for (int i = 0; i < gpus.size(); ++i) gpus[i] = new Gpu(i, [open, i] { return std::unique_ptr<Driver>(open(i)); });
  return gpus;
}

}  // namespace

std::span<Gpu* const> Gpus() {
  static const auto* const gpus = new auto([]() -> std::vector<Gpu*> {
    try {
      if (const std::string path = PluginPath(); !path.empty()) return Load(path);
    } catch (const DeviceFailure& failure) {
      spdlog::warn("No GPU can be used: {}", failure.what());
    }
    return {};
  }());
  return *gpus;
}

}  // namespace graphmill::kernels
