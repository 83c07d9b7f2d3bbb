#include "kernels/features/strings.h"

#include <farmhash.h>

#include <charconv>

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include "common/parallel.h"

namespace graphmill::kernels {
namespace {

bool Parse(std::string_view text, std::string& value) {
  value = text;
  return true;
}

template <class T>
bool Parse(std::string_view text, T& value) {
  const char* end = text.data() + text.size();
  if (const auto plain = std::from_chars(text.data(), end, value); plain.ec == std::errc() && plain.ptr == end) {
    return true;
  }
  // These are slower, and also take white space, a plus sign, and floats that are hexadecimal or out of range.
  if constexpr (std::is_same_v<T, float>) {
    return absl::SimpleAtof(ToAbsl(text), &value);
  } else if constexpr (std::is_same_v<T, double>) {
    return absl::SimpleAtod(ToAbsl(text), &value);
  } else {
    return absl::SimpleAtoi(ToAbsl(text), &value);
  }
}

}  // namespace

uint64_t Fingerprint(std::string_view text) { return util::Fingerprint64(text.data(), text.size()); }

StatusOr<std::string_view> ScalarString(const KernelContext& c, int input, std::string_view what) {
  if (c.input(input).rank() != 0) return WithRank(c.shape(input), 0, what).status();
  return c.input(input).item<std::string>();
}

Tensor StringVector(std::span<const std::string_view> texts) {
  Tensor result(DType::kString, {std::ssize(texts)});
  ParallelFor(result.size(), kNanosPerString, [&](int64_t begin, int64_t end) {
    std::copy(texts.begin() + begin, texts.begin() + end, result.data<std::string>() + begin);
  });
  return result;
}

std::string Excerpt(std::string_view bytes) {
  constexpr size_t kMostBytes = 80;
  return Cat("'", absl::CHexEscape(ToAbsl(bytes.substr(0, kMostBytes))), bytes.size() > kMostBytes ? "...'" : "'");
}

bool ParseElement(std::string_view text, Tensor& tensor, int64_t index) {
  bool parsed = false;
  ParsedTypes::Visit(tensor.dtype(), [&]<class T>() { parsed = Parse(text, tensor.data<T>()[index]); });
  return parsed;
}

}  // namespace graphmill::kernels
