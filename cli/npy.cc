#include "cli/npy.h"

#include <bit>
#include <cstring>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "common/bools.h"

namespace graphmill::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> kPlainTypes[] = {
    {"b1", DType::kBool},     {"i1", DType::kInt8},      {"i2", DType::kInt16},       {"i4", DType::kInt32},
    {"i8", DType::kInt64},    {"u1", DType::kUInt8},     {"u2", DType::kUInt16},      {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},   {"f2", DType::kHalf},      {"f4", DType::kFloat},       {"f8", DType::kDouble},
    {"V2", DType::kBFloat16}, {"c8", DType::kComplex64}, {"c16", DType::kComplex128},
};

struct ElementType {
  DType dtype;
  int64_t bytes;
  int word_bytes;  // The unit that has a byte order: a number, half of a complex one, or a character.
  bool big_endian;
};

struct Header {
  ElementType type;
  Shape shape;
  bool fortran_order;
};

// `descr` is a byte order, a kind and a size: "<f4", "|S12".
StatusOr<ElementType> ParseElementType(std::string_view descr) {
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const bool big_endian = descr.starts_with('>');
  for (const auto& [name, dtype] : kPlainTypes) {
    const int parts = ComplexTypes::kSet.contains(dtype) ? 2 : 1;
    if (name == code) return ElementType{dtype, SizeOf(dtype), SizeOf(dtype) / parts, big_endian};
  }
  int length = 0;
  if (code.find_first_of("SU") == 0 && absl::SimpleAtoi(ToAbsl(code.substr(1)), &length) && length > 0) {
    const int character_bytes = code.starts_with('U') ? 4 : 1;
    return ElementType{DType::kString, int64_t{length} * character_bytes, character_bytes, big_endian};
  }
  if (code == "O") return InvalidArgument("it holds pickled Python objects. Save strings with .astype('S')");
  return InvalidArgument("no tensor has NumPy's dtype '", descr, "'");
}

// `sizes` is the inside of a Python tuple: "2, 3", "5," or "". Python 2 put an L after each.
StatusOr<Shape> ParseShape(std::string_view sizes) {
  Ints dims;
  for (const absl::string_view size : absl::StrSplit(ToAbsl(sizes), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &dims.emplace_back()) || dims.back() < 0) {
      return InvalidArgument("its shape (", sizes, ") is not a list of sizes");
    }
  }
  Shape shape(std::move(dims));
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

// What stands between `opening` and the next `closing`.
std::optional<std::string_view> Between(std::string_view text, std::string_view opening, std::string_view closing) {
  const size_t start = text.find(opening);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + opening.size());
  const size_t end = text.find_first_of(closing);
  return end == std::string_view::npos ? std::nullopt : std::optional(text.substr(0, end));
}

// `dict` is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
StatusOr<Header> ParseHeader(std::string dict) {
  std::erase_if(dict, absl::ascii_isspace);
  std::ranges::replace(dict, '"', '\'');
  if (Between(dict, "'descr':[", "]")) return InvalidArgument("it holds records. Save each field as its own array");
  const auto descr = Between(dict, "'descr':'", "'");
  const auto order = Between(dict, "'fortran_order':", ",}");
  const auto sizes = Between(dict, "'shape':(", ")");
  if (!descr || !sizes || (order != "True" && order != "False")) {
    return InvalidArgument("its header lacks a readable descr, fortran_order or shape");
  }
  GM_ASSIGN_OR_RETURN(const ElementType type, ParseElementType(*descr));
  GM_ASSIGN_OR_RETURN(Shape shape, ParseShape(*sizes));
  return Header{type, std::move(shape), order == "True"};
}

// Leaves only the elements in `file`.
StatusOr<Header> ConsumeHeader(std::string_view& file) {
  if (file.starts_with("PK")) return InvalidArgument("it is an .npz archive. Save one array with numpy.save");
  if (!file.starts_with(kMagic.substr(0, file.size()))) return InvalidArgument("it is not a .npy file");
  const Status cut_off = InvalidArgument("it is cut off in its header, after ", file.size(), " bytes");

  const size_t length_offset = kMagic.size() + 2;
  if (file.size() < length_offset) return cut_off;
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) return InvalidArgument("its format is version ", version, ", not 1, 2 or 3");
  const size_t dict_offset = length_offset + (version == 1 ? 2 : 4);
  if (file.size() < dict_offset) return cut_off;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + length_offset, dict_offset - length_offset);
  if (file.size() - dict_offset < length) return cut_off;

  const std::string_view dict = file.substr(dict_offset, length);
  file.remove_prefix(dict_offset + length);
  return ParseHeader(std::string(dict));
}

// Copies the elements to `out` in row-major order and our byte order.
void CopyAsNative(const Header& header, std::string_view data, char* out) {
  const Shape& shape = header.shape;
  const int64_t element_bytes = header.type.bytes;
  if (header.fortran_order) {
    for (int64_t stored = 0; stored < shape.num_elements(); ++stored) {
      int64_t position = 0;
      int64_t rest = stored;
      for (const int64_t size : shape.dims()) position = position * size + std::exchange(rest, rest / size) % size;
      data.copy(out + position * element_bytes, element_bytes, stored * element_bytes);
    }
  } else {
    data.copy(out, data.size());
  }
  if (!header.type.big_endian) return;
  const int word_bytes = header.type.word_bytes;
  for (char* word = out; word != out + data.size(); word += word_bytes) std::reverse(word, word + word_bytes);
}

StatusOr<std::string> Utf32ToUtf8(std::string_view bytes) {
  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(uint32_t)) {
    uint32_t point = 0;
    std::memcpy(&point, bytes.data() + offset, sizeof point);
    if (point > 0x10FFFF) return InvalidArgument("a string holds ", point, ", which is no Unicode character");
    constexpr uint32_t kLeadBits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text += static_cast<char>(kLeadBits[trailing] | point >> 6 * trailing);
    while (trailing-- > 0) text += static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
  }
  return text;
}

Status ReadStrings(const Header& header, std::string_view data, std::span<std::string> strings) {
  std::string padded(data.size(), '\0');
  CopyAsNative(header, data, padded.data());
  for (size_t index = 0; index < strings.size(); ++index) {
    std::string& text = strings[index] = padded.substr(index * header.type.bytes, header.type.bytes);
    if (header.type.word_bytes > 1) {
      GM_ASSIGN_OR_RETURN(text, Utf32ToUtf8(text));
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return OkStatus();
}

}  // namespace

StatusOr<Tensor> ParseNpy(std::string_view file) {
  GM_ASSIGN_OR_RETURN(const Header header, ConsumeHeader(file));
  const int64_t count = header.shape.num_elements();
  const bool is_cut_off = std::ssize(file) / header.type.bytes < count;
  if (is_cut_off || std::ssize(file) != count * header.type.bytes) {
    return InvalidArgument(is_cut_off ? "it is cut off" : "it has bytes left over", ": shape ", header.shape, " takes ",
                           count, " elements of ", header.type.bytes, " bytes, but there are ", file.size(), " bytes");
  }

  Tensor tensor(header.type.dtype, header.shape);
  if (tensor.dtype() == DType::kString) {
    GM_RETURN_IF_ERROR(ReadStrings(header, file, tensor.elements<std::string>()));
  } else if (char* out = reinterpret_cast<char*>(tensor.raw()); count > 0) {
    CopyAsNative(header, file, out);
    NormalizeBools(tensor.dtype(), out, tensor.bytes());
  }
  return tensor;
}

StatusOr<std::string> FormatNpy(const Tensor& tensor) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kBeforeDict = kMagic.size() + 4;
  size_t width = 1;
  std::string descr;
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.elements<std::string>()) width = std::max(width, text.size());
    descr = Cat("|S", width);
  } else {
    const auto* type = std::ranges::find(kPlainTypes, tensor.dtype(), &std::pair<std::string_view, DType>::second);
    if (type == std::end(kPlainTypes)) return InvalidArgument("NumPy has no dtype for a ", tensor.dtype());
    descr = Cat("<", type->first);
  }
  std::string dict = Cat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                         Join(tensor.shape().dims(), ", "), tensor.rank() == 1 ? ",), }" : "), }");
  dict.append(kAlignment - 1 - (kBeforeDict + dict.size()) % kAlignment, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  file += dict;
  if (tensor.dtype() != DType::kString) {
    file.append(reinterpret_cast<const char*>(tensor.raw()), tensor.bytes());
    return file;
  }
  for (const std::string& text : tensor.elements<std::string>()) file.append(text).append(width - text.size(), '\0');
  return file;
}

}  // namespace graphmill::cli
