// libgraphmill.so is a front: it loads libgraphmill_core.so, and each of its functions jumps to the one there.
//
// That keeps our protobuf apart from another, such as the one that TensorFlow shows to the whole process under the same
// symbols. Were the core an ordinary dependency, each side would call parts of the other's.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

// A jump through a slot leaves the arguments, the result and unwinding as they are.
#if defined(__x86_64__)
#define GM_JUMP(slot) "jmp *" slot "(%rip)"
#elif defined(__aarch64__)
#define GM_JUMP(slot) "adrp x16, " slot "; ldr x16, [x16, :lo12:" slot "]; br x16"
#endif

// The build lists the core's functions in functions.inc, as GM_FUNCTION(mangled_name).
#define GM_FUNCTION(name)                                                       \
  extern "C" {                                                                  \
  void* slot##name __attribute__((visibility("hidden")));                       \
  }                                                                             \
  asm(".pushsection .text; .weak " #name "; .type " #name ", %function; " #name \
      ": " GM_JUMP("slot" #name) "; .size " #name ", . - " #name "; .popsection");
#include "functions.inc"
#undef GM_FUNCTION

namespace {

struct Function {
  const char* name;
  void** slot;
};

constexpr Function kFunctions[] = {
#define GM_FUNCTION(name) {#name, &slot##name},
#include "functions.inc"
#undef GM_FUNCTION
};

// That of the program or library in which the address lies, or empty.
std::filesystem::path FileOf(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

bool SeesAnotherProtobuf() {
  const void* in_every_version = dlsym(RTLD_DEFAULT, "_ZN6google8protobuf23ShutdownProtobufLibraryEv");
  return in_every_version != nullptr && FileOf(in_every_version).filename() != GRAPHMILL_PROTOBUF_FILE;
}

void* Checked(void* loaded) {
  if (loaded != nullptr) return loaded;
  std::fprintf(stderr, "libgraphmill: %s\n", dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
  std::_Exit(127);                                        // As the loader does when a library is missing.
}

// Deep binding has the core and its libraries prefer each other's symbols to the process's. It is kept for when it is
// needed, since sanitizers refuse it.
[[gnu::constructor(101)]] void LoadCore() {
  const std::filesystem::path file = FileOf(kFunctions).replace_filename("libgraphmill_core.so");
  void* core = Checked(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | (SeesAnotherProtobuf() ? RTLD_DEEPBIND : 0)));
  for (const Function& function : kFunctions) *function.slot = Checked(dlsym(core, function.name));
}

}  // namespace
