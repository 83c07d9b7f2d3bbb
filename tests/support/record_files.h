#pragma once

#include <isa-l/igzip_lib.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/io/checksum.h"

namespace graphmill::test {

template <class T>
std::string RawBytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string WithChecksum(const std::string& bytes) {
  return bytes + RawBytes(kernels::MaskedCrc(kernels::Crc32c(bytes)));
}

// As it stands in a TFRecord file.
inline std::string Record(const std::string& bytes) {
  return WithChecksum(RawBytes(bytes.size())) + WithChecksum(bytes);
}

// `kind` is a compression_type.
inline std::string Compressed(std::string bytes, const std::string& kind) {
  if (kind.empty()) return bytes;
  std::string packed(2 * bytes.size() + 1024, '\0');
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = kind == "GZIP" ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<uint8_t*>(bytes.data());
  stream->avail_in = bytes.size();
  stream->next_out = reinterpret_cast<uint8_t*>(packed.data());
  stream->avail_out = packed.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) throw std::runtime_error("Cannot compress");
  return packed.substr(0, stream->total_out);
}

}  // namespace graphmill::test
