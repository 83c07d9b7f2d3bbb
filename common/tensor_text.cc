#include "common/tensor_text.h"

#include <charconv>
#include <limits>

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

#include "common/resource.h"
#include "common/variant.h"

namespace graphmill {
namespace {

template <class T>
std::string ExactText(T value) {
  std::string text = absl::StrFormat("%.*g", std::numeric_limits<T>::digits10, value);
  if (T read = 0; std::from_chars(text.data(), text.data() + text.size(), read).ec == std::errc() && read == value)
    return text;
  return absl::StrFormat("%.*g", std::numeric_limits<T>::max_digits10, value);
}

template <class T>
std::string Text(const T& value, Digits digits) {
  if constexpr (std::is_same_v<T, std::string>) {
    return absl::Utf8SafeCEscape(value);
  } else if constexpr (std::is_same_v<T, ResourceHandle>) {
    return value == nullptr ? "<no resource>" : Cat("<", value->name().name, " on ", value->name().device, ">");
  } else if constexpr (std::is_same_v<T, Variant>) {
    if (value.kind == Variant::Kind::kDataset) return "<dataset>";
    return Cat(value.kind == Variant::Kind::kList ? "<list of " : "<optional of ", value.items.size(), ">");
  } else if constexpr (ComplexTypes::kSet.contains(kDTypeOf<T>)) {
    return Cat("(", Text(value.real(), digits), ",", Text(value.imag(), digits), ")");
  } else if constexpr (std::is_class_v<T>) {
    return Text(static_cast<float>(value), digits);
  } else if constexpr (std::is_floating_point_v<T>) {
    return digits == Digits::kExact ? ExactText(value) : Cat(value);
  } else {
    return Cat(+value);
  }
}

void AppendSlice(const Tensor& tensor, int axis, int64_t position, int64_t edge_items, Digits digits,
                 std::string& text) {
  if (axis == tensor.rank()) {
    const char* quote = tensor.dtype() == DType::kString ? "\"" : "";
    absl::StrAppend(&text, quote, ElementText(tensor, position, digits), quote);
    return;
  }
  const int inner_axes = tensor.rank() - axis - 1;
  const std::string gap = inner_axes == 0 ? " " : std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
  const int64_t size = tensor.dim(axis);
  text += '[';
  for (int64_t index = 0; index < size; ++index) {
    if (index > 0) text += gap;
    if (index == edge_items && size - edge_items > edge_items) {
      text += "...";
      index = size - edge_items - 1;
    } else {
      AppendSlice(tensor, axis + 1, position * size + index, edge_items, digits, text);
    }
  }
  text += ']';
}

}  // namespace

std::string ElementText(const Tensor& tensor, int64_t index, Digits digits) {
  std::string text;
  AllTypes::Visit(tensor.dtype(), [&]<class T>() { text = Text(tensor.data<T>()[index], digits); });
  return text;
}

std::string TensorText(const Tensor& tensor, int64_t edge_items, Digits digits) {
  if (tensor.size() == 0) return "[]";
  std::string text;
  AppendSlice(tensor, 0, 0, edge_items, digits, text);
  return text;
}

std::string TensorText(const Tensor& tensor) { return TensorText(tensor, tensor.size() > 1000 ? 3 : -1); }

}  // namespace graphmill
