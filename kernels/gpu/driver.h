#pragma once

// What a GPU plug-in provides. It links to nothing of graphmill's, and must come from the same build.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "common/device_failure.h"

namespace graphmill::kernels {

// One GPU, with one stream of work that runs in the order of the calls. Any call may throw DeviceFailure. Calls come
// one at a time, but from any thread, and Download(), Wait() and Mark::Time() may overlap any.
class Driver {
 public:
  // A batch of commands made ready to start as a whole.
  class Recording {
   public:
    virtual ~Recording() = default;
    virtual void Replay() = 0;
  };

  // A place in the stream.
  class Mark {
   public:
    virtual ~Mark() = default;
    // When the GPU got there, in nanoseconds since the Unix epoch. Waits until it has.
    virtual int64_t Time() = 0;
  };

  virtual ~Driver() = default;

  // Null if the GPU is full. The address is a multiple of 256.
  virtual std::byte* Allocate(size_t bytes) = 0;
  // Waits for the work so far.
  virtual void Free(std::byte* buffer) = 0;

  // Each returns when it has done with the host's buffer.
  virtual void Upload(const std::byte* host, std::byte* to, size_t bytes) = 0;
  virtual void Download(const std::byte* from, std::byte* host, size_t bytes) = 0;

  // See commands/all.h. A batch is recorded only after it has been run, and recording does not run it.
  virtual void Run(std::string_view batch) = 0;
  virtual std::unique_ptr<Recording> Record(std::string_view batch) = 0;

  virtual std::unique_ptr<Mark> AddMark() = 0;
  virtual void Wait() = 0;
};

}  // namespace graphmill::kernels

extern "C" {
// How many GPUs there are. This is quick, and takes none of their memory.
[[gnu::visibility("default")]] int GraphmillCountGpus();
// The caller owns the result.
[[gnu::visibility("default")]] graphmill::kernels::Driver* GraphmillOpenGpu(int index);
}
