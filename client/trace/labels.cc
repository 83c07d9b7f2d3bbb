#include "client/trace/labels.h"

#include <charconv>

namespace graphmill::client {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr char kDigits[] = "0123456789";

// Removes a "[note] " from the front of `text`, and returns the note.
std::string_view TakeNote(std::string_view& text) {
  const size_t close = text.starts_with('[') ? text.find("] ") : kNowhere;
  if (close == kNowhere) return {};
  const std::string_view note = text.substr(1, close - 1);
  text.remove_prefix(close + 2);
  return note;
}

int64_t ParseSize(std::string_view text) {
  double size = 0;
  std::from_chars(text.data(), text.data() + text.size(), size);
  if (text.ends_with("MB")) size *= 1 << 20;
  return size >= 0 && size < 0x1p62 ? static_cast<int64_t>(size) : 0;
}

}  // namespace

NodeLabel ParseNodeLabel(std::string_view name, std::string_view label) {
  const size_t equals = label.find(" = ", label.starts_with(name) ? name.size() : 0);
  const size_t open = label.find('(', equals);
  if (open == kNowhere || !label.ends_with(')')) return {};
  return {label.substr(equals + 3, open - equals - 3), label.substr(open + 1, label.size() - open - 2)};
}

std::optional<TransferLabel> ParseTransferLabel(std::string_view label) {
  const std::string_view size = TakeNote(label);
  TakeNote(label);  // The rate, which follows from the size and the times.
  const size_t to = label.rfind(" to ");
  const size_t from = label.substr(0, to).rfind(" from ");
  if (size.empty() || to == kNowhere || from == kNowhere) return std::nullopt;
  return TransferLabel{ParseSize(size), label.substr(0, from), label.substr(from + 6, to - from - 6)};
}

std::string_view NodeOfTensor(std::string_view tensor) {
  if (tensor.starts_with('^')) tensor.remove_prefix(1);
  const size_t colon = tensor.find_last_not_of(kDigits);
  const bool has_port = colon != kNowhere && tensor[colon] == ':' && !tensor.ends_with(':');
  return has_port ? tensor.substr(0, colon) : tensor;
}

std::string_view WithoutEdgeNumber(std::string_view tensor) {
  const size_t end = tensor.starts_with("edge_") ? tensor.find_first_not_of(kDigits, 5) : kNowhere;
  return end != kNowhere && end > 5 && tensor[end] == '_' ? tensor.substr(end + 1) : tensor;
}

std::string_view WithoutReceiverNumber(std::string_view input) {
  const std::string_view stem = input.substr(0, input.find_last_not_of(kDigits) + 1);
  return stem.size() < input.size() && stem.ends_with("_S") ? stem.substr(0, stem.size() - 2) : input;
}

}  // namespace graphmill::client
