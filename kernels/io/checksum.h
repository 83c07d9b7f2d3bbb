#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace graphmill::kernels {

// The CRC32C of whatever gave `so_far`, followed by `bytes`.
uint32_t Crc32c(std::string_view bytes, uint32_t so_far = 0);

// The form in which checkpoints and TFRecord files store one.
constexpr uint32_t MaskedCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

}  // namespace graphmill::kernels
