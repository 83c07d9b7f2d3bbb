#include "kernels/features/vocabulary.h"

#include "kernels/features/strings.h"
#include "kernels/parallel_try.h"

namespace graphmill::kernels {
namespace {

using Column = VocabularyFormat::Column;

Status CheckColumn(const Column& column, std::string_view what) {
  const bool fits = column.source == Column::kLineNumber ? column.dtype == DType::kInt64
                    : column.source == Column::kWholeLine
                        ? Types<int32_t, int64_t, std::string>::kSet.contains(column.dtype)
                        : ParsedTypes::kSet.contains(column.dtype);
  if (fits) return OkStatus();
  const char* source = column.source == Column::kLineNumber  ? "line numbers"
                       : column.source == Column::kWholeLine ? "whole lines"
                                                             : "fields";
  return InvalidArgument("The table's ", what, " are ", column.dtype, ", so they cannot be the file's ", source);
}

// No more than `most` of them, unless that is -1.
std::vector<std::string_view> Lines(std::string_view text, int64_t most) {
  std::vector<std::string_view> lines;
  while (!text.empty() && std::ssize(lines) != most) {
    std::string_view line = text.substr(0, text.find('\n'));
    const bool has_newline = line.size() < text.size();
    text.remove_prefix(line.size() + (has_newline ? 1 : 0));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (has_newline || !line.empty()) lines.push_back(line);
  }
  return lines;
}

// Sets element `number` of `result` from the line of that number.
Status ReadColumn(const VocabularyFormat& format, const Column& column, std::string_view line, int64_t number,
                  Tensor& result) {
  const auto offset = static_cast<uint64_t>(format.offset);  // Sums with it wrap around.
  if (column.source == Column::kLineNumber) {
    result.data<int64_t>()[number] = number + offset;
    return OkStatus();
  }
  std::string_view field = line;
  for (int64_t skipped = 0; skipped < column.source; ++skipped) {
    const size_t end = field.find(format.delimiter);
    if (end == std::string_view::npos) {
      return InvalidArgument("Invalid number of columns in ", Excerpt(line), ": expected more than ", column.source);
    }
    field.remove_prefix(end + 1);
  }
  if (column.source != Column::kWholeLine) field = field.substr(0, field.find(format.delimiter));
  if (!ParseElement(field, result, number)) {
    return InvalidArgument("Field ", Excerpt(field), " is not a valid ", column.dtype);
  }
  // TensorFlow adds the offset to int32 fields too, though to no others.
  if (column.dtype == DType::kInt32) result.data<int32_t>()[number] += offset;
  return OkStatus();
}

}  // namespace

StatusOr<std::pair<Tensor, Tensor>> ParseVocabulary(std::string_view text, const VocabularyFormat& format,
                                                    std::string_view path) {
  GM_RETURN_IF_ERROR(CheckColumn(format.key, "keys"));
  GM_RETURN_IF_ERROR(CheckColumn(format.value, "values"));
  const std::vector<std::string_view> lines = Lines(text, format.lines);
  const int64_t count = std::ssize(lines);
  if (count < format.lines) {
    return InvalidArgument("Invalid vocab_size in ", path, ": expected ", format.lines, " but got ", count);
  }
  if (count == 0) return OutOfRange("The vocabulary from ", path, " has no lines");

  Tensor keys(format.key.dtype, {count});
  Tensor values(format.value.dtype, {count});
  const auto read_line = [&](int64_t number) -> Status {
    if (lines[number].empty()) return InvalidArgument("empty line found");
    GM_RETURN_IF_ERROR(ReadColumn(format, format.key, lines[number], number, keys));
    return ReadColumn(format, format.value, lines[number], number, values);
  };
  GM_RETURN_IF_ERROR(ParallelTry(count, 2 * kNanosPerString, [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) {
      const Status status = read_line(number);
      if (!status.ok()) return Prefixed(Cat("Invalid content in ", path, " at line ", number + 1), status);
    }
    return OkStatus();
  }));
  return std::pair(keys, values);
}

}  // namespace graphmill::kernels
