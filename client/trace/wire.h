#pragma once

#include <cstdint>
#include <string_view>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace graphmill::client {

// One field of a protocol buffer: an integer, or else a string or a message.
struct WireField {
  int number;
  int64_t integer = 0;
  std::string_view bytes;
};

// Calls `visit` on each field of `message`, and returns false if that is malformed. Unlike a generated parser, it
// copies nothing, allocates nothing, and takes strings that are not UTF-8.
template <class Visitor>
bool ForEachField(std::string_view message, Visitor&& visit) {
  using Format = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()), message.size());
  while (input.CurrentPosition() < message.size()) {
    const uint32_t tag = input.ReadTag();
    const int number = Format::GetTagFieldNumber(tag);
    if (number == 0) return false;
    if (Format::GetTagWireType(tag) == Format::WIRETYPE_VARINT) {
      uint64_t value = 0;
      if (!input.ReadVarint64(&value)) return false;
      visit(WireField{number, static_cast<int64_t>(value)});
    } else if (Format::GetTagWireType(tag) == Format::WIRETYPE_LENGTH_DELIMITED) {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return false;
      visit(WireField{number, 0, message.substr(input.CurrentPosition() - size, size)});
    } else if (!Format::SkipField(&input, tag)) {
      return false;
    }
  }
  return true;
}

}  // namespace graphmill::client
