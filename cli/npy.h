#pragma once

#include <string>
#include <string_view>

#include "common/tensor.h"

namespace graphmill::cli {

// The array in a file that numpy.save wrote, in any version, byte order and layout. Strings lose their padding, and
// Unicode ones become UTF-8. Two-byte void elements are bfloat16, since NumPy saves that type so.
StatusOr<Tensor> ParseNpy(std::string_view file);

// The file that numpy.save would write. It pads strings with nulls, so those at their ends are lost.
StatusOr<std::string> FormatNpy(const Tensor& tensor);

}  // namespace graphmill::cli
