#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "common/variant.h"

// What the copy loops know of elements. Plain ones are only bytes, so one type stands for all of the same size.

namespace graphmill::kernels {

// Whether one instruction can move so many bytes.
constexpr bool IsWordSize(int64_t bytes) { return bytes > 0 && bytes <= 16 && (bytes & (bytes - 1)) == 0; }

// Returns `visit.operator()<T>()`, where T is the type of a string, resource or variant, or else one that is as large
// as `word_bytes`.
template <class Visitor>
auto VisitElement(DType dtype, int64_t word_bytes, Visitor visit) {
  if (dtype == DType::kString) return visit.template operator()<std::string>();
  if (dtype == DType::kResource) return visit.template operator()<ResourceHandle>();
  if (dtype == DType::kVariant) return visit.template operator()<Variant>();
  if (word_bytes == 4) return visit.template operator()<uint32_t>();
  if (word_bytes == 8) return visit.template operator()<uint64_t>();
  if (word_bytes == 1) return visit.template operator()<uint8_t>();
  if (word_bytes == 2) return visit.template operator()<uint16_t>();
  return visit.template operator()<Complex128>();
}

// Copies `count` consecutive elements. Plain ones need not be aligned.
template <class T>
void CopyRun(const std::byte* from, std::byte* to, int64_t count = 1) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    std::memcpy(to, from, count * sizeof(T));
  } else {
    std::copy_n(reinterpret_cast<const T*>(from), count, reinterpret_cast<T*>(to));
  }
}

// A run of between one and two words, such as a pixel, is covered by one at either end, with no call.
template <int64_t kWordBytes>
void CopyShortRun(const std::byte* from, std::byte* to, int64_t bytes) {
  std::memcpy(to, from, kWordBytes);
  std::memcpy(to + bytes - kWordBytes, from + bytes - kWordBytes, kWordBytes);
}

inline constexpr int64_t kShortRunBytes = 64;

// Returns `visit.operator()<kWordBytes>()` for the word that suits a run of fewer bytes than that.
template <int64_t kWordBytes = kShortRunBytes / 2, class Visitor>
auto VisitShortRun(int64_t bytes, Visitor visit) {
  if constexpr (kWordBytes > 1) {
    if (bytes < kWordBytes) return VisitShortRun<kWordBytes / 2>(bytes, visit);
  }
  return visit.template operator()<kWordBytes>();
}

}  // namespace graphmill::kernels
