#include "kernels/features/example.h"

#include <bit>
#include <cstring>
#include <limits>

#include <google/protobuf/io/coded_stream.h>

// The messages, in which each field is numbered by its position:
//
//   Example   { Features features; }
//   Features  { repeated Entry feature; }
//   Entry     { string key; Feature value; }
//   Feature   { oneof { BytesList; FloatList; Int64List; } }
//   each list { repeated ... value; }

namespace graphmill::kernels {
namespace {

static_assert(std::endian::native == std::endian::little, "Floats are copied as they are on the wire");

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint32_t Tag(uint32_t field, WireType type = kDelimited) { return field << 3 | type; }

// A stream whose delimited fields are views of its input.
class Reader : public google::protobuf::io::CodedInputStream {
 public:
  explicit Reader(std::string_view bytes)
      : CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
        bytes_(bytes) {}

  int position() const { return CurrentPosition(); }
  int remaining() const { return static_cast<int>(bytes_.size()) - position(); }
  std::string_view rest() const { return bytes_.substr(position()); }

  // These two follow the tag of a delimited field. The first gives the position at which the field ends.
  bool Enter(int& end) {
    uint32_t length = 0;
    if (!ReadVarint32(&length) || length > remaining()) return false;
    end = position() + static_cast<int>(length);
    return true;
  }
  bool ReadView(std::string_view& view) {
    int end = 0;
    if (!Enter(end)) return false;
    view = {bytes_.data() + position(), bytes_.data() + end};
    return Skip(static_cast<int>(view.size()));
  }

  bool SkipValue(uint32_t wire_type) {
    uint64_t number = 0;
    std::string_view view;
    if (wire_type == kVarint) return ReadVarint64(&number);
    if (wire_type == kDelimited) return ReadView(view);
    return (wire_type == kFixed32 && Skip(4)) || (wire_type == kFixed64 && Skip(8));
  }

 private:
  std::string_view bytes_;
};

constexpr uint64_t kLowBits = 0x0101010101010101;  // Of each byte.

// Every varint has one byte without the high bit, which is its last.
int32_t CountVarints(std::string_view bytes) {
  int32_t count = 0;
  for (uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    count += (~word >> 7 & kLowBits) * kLowBits >> 56;
  }
  for (const uint8_t byte : bytes) count += byte < 0x80;
  return count;
}

WireType WireTypeOf(DType dtype) {
  return dtype == DType::kString ? kDelimited : dtype == DType::kFloat ? kFixed32 : kVarint;
}

// Turns a view of a Feature, which is not empty, into one of its values.
bool Measure(EncodedList& list) {
  Reader reader({list.data, static_cast<size_t>(list.bytes)});
  list.dtype = reader.ExpectTag(Tag(1))   ? DType::kString
               : reader.ExpectTag(Tag(2)) ? DType::kFloat
               : reader.ExpectTag(Tag(3)) ? DType::kInt64
                                          : DType::kInvalid;
  int end = 0;
  if (list.dtype == DType::kInvalid || !reader.Enter(end)) return false;
  std::string_view values = reader.rest().substr(0, end - reader.position());
  list.packed = list.dtype != DType::kString && !values.empty() && reader.ExpectTag(Tag(1));
  if (list.packed) {
    // Writers put all of a packed list in one run, and TensorFlow reads no further.
    if (!reader.ReadView(values)) return false;
    const bool is_float = list.dtype == DType::kFloat;
    if (is_float ? values.size() % sizeof(float) != 0 : !values.empty() && (values.back() & 0x80) != 0) return false;
    list.count = is_float ? values.size() / sizeof(float) : CountVarints(values);
  } else {
    for (const WireType type = WireTypeOf(list.dtype); reader.position() < end; ++list.count) {
      if (!reader.ExpectTag(Tag(1, type)) || !reader.SkipValue(type)) return false;
    }
  }
  list.data = values.data();
  list.bytes = static_cast<int32_t>(values.size());
  return reader.position() <= end;
}

bool ReadEntry(Reader& reader, std::string_view& key, std::string_view& feature) {
  int end = 0;
  if (!reader.ExpectTag(Tag(1)) || !reader.Enter(end)) return false;
  for (int field = 0; field < 2; ++field) {
    const uint32_t tag = reader.ReadTag();
    if ((tag != Tag(1) && tag != Tag(2)) || !reader.ReadView(tag == Tag(1) ? key : feature)) return false;
  }
  return reader.position() == end;
}

bool ReadValue(Reader& reader, float& value) { return reader.ReadRaw(&value, sizeof(value)); }

bool ReadValue(Reader& reader, int64_t& value) { return reader.ReadVarint64(reinterpret_cast<uint64_t*>(&value)); }

bool ReadValue(Reader& reader, std::string& value) {
  std::string_view view;
  if (!reader.ReadView(view)) return false;
  value = view;
  return true;
}

template <class T>
bool Decode(const EncodedList& list, T* values) {
  Reader reader({list.data, static_cast<size_t>(list.bytes)});
  return std::all_of(values, values + list.count, [&, tagged = !list.packed](T& value) {
    return (!tagged || reader.Skip(1)) && ReadValue(reader, value);
  });
}

// Protobuf branches on each varint's length, which ids make unpredictable. This reads a word at a time, and leaves it
// only the end of the list, and whatever follows a varint of more than a word.
bool DecodePacked(EncodedList list, int64_t* values) {
  for (uint64_t word = 0; list.bytes >= sizeof(word); --list.count) {
    std::memcpy(&word, list.data, sizeof(word));
    const uint64_t ends = ~word & kLowBits << 7;
    if (ends == 0) break;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    *values++ = static_cast<int64_t>((word & 0x0fffffff) | word >> 32 << 28);
    const int length = std::countr_zero(ends) / 8 + 1;
    list.data += length;
    list.bytes -= length;
  }
  return Decode(list, values);
}

}  // namespace

bool FindLists(std::string_view record, const WantedFeatures& wanted, std::span<EncodedList> lists) {
  std::ranges::fill(lists, EncodedList());
  if (record.size() > std::numeric_limits<int>::max()) return false;
  Reader reader(record);
  while (reader.remaining() > 0) {
    if (!reader.ExpectTag(Tag(1))) {
      if (uint32_t tag = 0; reader.ReadVarint32(&tag) && reader.SkipValue(tag & 7)) continue;
      return false;
    }
    int end = 0;
    if (!reader.Enter(end)) return false;
    while (reader.position() < end) {
      std::string_view key;
      std::string_view feature;
      if (!ReadEntry(reader, key, feature)) return false;
      const auto found = wanted.find(key);
      if (found == wanted.end() || (feature.empty() && !found->second.empty_entry_counts)) continue;
      lists[found->second.column] = {feature.data(), static_cast<int32_t>(feature.size())};
    }
    if (reader.position() != end) return false;
  }
  return std::ranges::all_of(lists, [](EncodedList& list) { return list.bytes == 0 || Measure(list); });
}

bool DecodeList(const EncodedList& list, Tensor& values, int64_t offset) {
  if (list.count == 0) return true;
  if (list.dtype == DType::kString) return Decode(list, values.data<std::string>() + offset);
  if (list.dtype == DType::kInt64) {
    return list.packed ? DecodePacked(list, values.data<int64_t>() + offset)
                       : Decode(list, values.data<int64_t>() + offset);
  }
  if (!list.packed) return Decode(list, values.data<float>() + offset);
  std::memcpy(values.data<float>() + offset, list.data, list.bytes);
  return true;
}

}  // namespace graphmill::kernels
