#include "kernels/io/checksum.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace graphmill::kernels {

uint32_t Crc32c(std::string_view bytes, uint32_t so_far) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;  // ISA-L takes an int.
  uint32_t state = ~so_far;
  for (size_t start = 0; start < bytes.size(); start += kMostAtOnce) {
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data() + start));
    state = crc32_iscsi(data, static_cast<int>(std::min(kMostAtOnce, bytes.size() - start)), state);
  }
  return ~state;
}

}  // namespace graphmill::kernels
