#pragma once

#include <stdexcept>

namespace graphmill {

// Thrown by a device whose work has failed, after which nothing in its memory can be trusted.
class DeviceFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace graphmill
