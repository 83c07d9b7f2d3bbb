#pragma once

#include <cstddef>

namespace graphmill {

// Memory that the host may not touch, and one queue of work on it. Work runs in the order of the calls, so a buffer may
// be freed while work that uses it is still queued. Thread-safe, and never destroyed while a tensor lies in it.
//
// Any call may throw DeviceFailure.
class Device {
 public:
  // Null if the device is full.
  virtual std::byte* Allocate(size_t bytes) = 0;
  virtual void Free(std::byte* buffer, size_t bytes) noexcept = 0;

  virtual void Zero(std::byte* to, size_t bytes) = 0;
  virtual void Copy(const std::byte* from, std::byte* to, size_t bytes) = 0;
  // Each returns when it has done with the host's buffer. Only a download waits for the work before it.
  virtual void Upload(const std::byte* host, std::byte* to, size_t bytes) = 0;
  virtual void Download(const std::byte* from, std::byte* host, size_t bytes) = 0;

 protected:
  ~Device() = default;
};

}  // namespace graphmill
