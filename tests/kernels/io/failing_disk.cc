#include "tests/kernels/io/failing_disk.h"

#include <sys/types.h>

#include <cerrno>

namespace graphmill::test {
namespace {

thread_local FailingDisk::Verdict current_verdict;

bool Fails(std::string_view call) {
  errno = current_verdict ? current_verdict(call) : 0;
  return errno != 0;
}

}  // namespace

FailingDisk::FailingDisk(Verdict verdict) { current_verdict = std::move(verdict); }

FailingDisk::~FailingDisk() { current_verdict = nullptr; }

#define GM_WRAP(Result, call, parameters, arguments) \
  extern "C" Result __real_##call parameters;        \
  extern "C" Result __wrap_##call parameters { return Fails(#call) ? -1 : __real_##call arguments; }

GM_WRAP(ssize_t, write, (int file, const void* bytes, size_t size), (file, bytes, size))
GM_WRAP(int, mkdirat, (int folder, const char* name, mode_t mode), (folder, name, mode))
GM_WRAP(int, linkat, (int a, const char* from, int b, const char* to, int flags), (a, from, b, to, flags))
GM_WRAP(int, renameat, (int a, const char* from, int b, const char* to), (a, from, b, to))
GM_WRAP(int, unlinkat, (int folder, const char* name, int flags), (folder, name, flags))

// No test can cut the power, so none need wait for the disk.
extern "C" int __wrap_fsync(int /*file*/) { return Fails("fsync") ? -1 : 0; }

}  // namespace graphmill::test
