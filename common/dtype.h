#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/half.h"

namespace graphmill {

class Resource;
struct Variant;
using ResourceHandle = std::shared_ptr<Resource>;
using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

// Enumerator, C++ type, TensorFlow's number, TensorFlow's name.
#define GM_FOR_EACH_DTYPE(X)                   \
  X(kFloat, float, 1, "float")                 \
  X(kDouble, double, 2, "double")              \
  X(kInt32, int32_t, 3, "int32")               \
  X(kUInt8, uint8_t, 4, "uint8")               \
  X(kInt16, int16_t, 5, "int16")               \
  X(kInt8, int8_t, 6, "int8")                  \
  X(kString, std::string, 7, "string")         \
  X(kComplex64, Complex64, 8, "complex64")     \
  X(kInt64, int64_t, 9, "int64")               \
  X(kBool, bool, 10, "bool")                   \
  X(kBFloat16, BFloat16, 14, "bfloat16")       \
  X(kUInt16, uint16_t, 17, "uint16")           \
  X(kComplex128, Complex128, 18, "complex128") \
  X(kHalf, Half, 19, "half")                   \
  X(kResource, ResourceHandle, 20, "resource") \
  X(kVariant, Variant, 21, "variant")          \
  X(kUInt32, uint32_t, 22, "uint32")           \
  X(kUInt64, uint64_t, 23, "uint64")

// The type of a tensor's elements.
enum class DType : uint8_t {
  kInvalid = 0,
#define GM_ENUMERATOR(enumerator, type, number, name) enumerator = number,
  GM_FOR_EACH_DTYPE(GM_ENUMERATOR)
#undef GM_ENUMERATOR
};

template <class T>
inline constexpr DType kDTypeOf = DType::kInvalid;
#define GM_DTYPE_OF(enumerator, type, number, name) \
  template <>                                       \
  inline constexpr DType kDTypeOf<type> = DType::enumerator;
GM_FOR_EACH_DTYPE(GM_DTYPE_OF)
#undef GM_DTYPE_OF

std::string ToString(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);
std::optional<DType> DTypeNumbered(int number);

// Bytes of one element.
int SizeOf(DType dtype);

// Whether elements are only bytes, which memcpy may move. Strings, resources and variants are not.
constexpr bool IsPlain(DType dtype) {
  return dtype != DType::kString && dtype != DType::kResource && dtype != DType::kVariant;
}

// A set of dtypes, as a bit for each.
struct DTypeSet {
  constexpr bool contains(DType dtype) const { return (bits >> static_cast<int>(dtype) & 1) != 0; }

  uint32_t bits = 0;
};

std::string ToString(DTypeSet set);

// A list of element types: both a constraint on an op's attribute and the list of loops to instantiate.
template <class... Ts>
struct Types {
  static constexpr DTypeSet kSet{((uint32_t{1} << static_cast<int>(kDTypeOf<Ts>)) | ... | 0)};

  // Calls `visit.operator()<T>()` for the T that `dtype` names. Returns false if the list has none.
  template <class Visitor>
  static bool Visit(DType dtype, Visitor&& visit) {
    return ((dtype == kDTypeOf<Ts> && (visit.template operator()<Ts>(), true)) || ...);
  }

  template <class... Us>
  constexpr Types<Ts..., Us...> operator+(Types<Us...>) const {
    return {};
  }
};

template <class... Lists>
using Union = decltype((Lists{} + ...));

using SignedTypes = Types<int8_t, int16_t, int32_t, int64_t>;
using UnsignedTypes = Types<uint8_t, uint16_t, uint32_t, uint64_t>;
using IntegerTypes = Union<SignedTypes, UnsignedTypes>;
using FloatingTypes = Types<float, double, Half, BFloat16>;
using ComplexTypes = Types<Complex64, Complex128>;
using RealTypes = Union<FloatingTypes, IntegerTypes>;
using NumericTypes = Union<RealTypes, ComplexTypes>;
using PlainTypes = Union<NumericTypes, Types<bool>>;
using ObjectTypes = Types<std::string, ResourceHandle, Variant>;
using AllTypes = Union<PlainTypes, ObjectTypes>;

}  // namespace graphmill
