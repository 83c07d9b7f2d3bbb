#include "tests/fuzz/choices.h"

#include <array>

namespace graphmill::fuzz {
namespace {

constexpr int64_t kMostElements = 4096;

template <class T>
inline constexpr bool kIsList = false;
template <class T>
inline constexpr bool kIsList<std::vector<T>> = true;

}  // namespace

size_t Choices::Byte() {
  if (rest_.empty()) return 0;
  const auto byte = static_cast<uint8_t>(rest_[0]);
  rest_.remove_prefix(1);
  return byte;
}

int64_t Choices::AnyInteger() {
  constexpr int64_t kOrdinary[] = {1, 0, 1, 0, 1, 2, 2, 3, 1, 0, 2, -1, 4, 5, -3, 1};
  const size_t choice = Byte();
  return choice < 240 ? kOrdinary[choice % 16] : choice < 244 ? Byte() : AnyOf(kExtremeIntegers);
}

double Choices::AnyFloat() { return OneIn(8) ? AnyOf(kExtremeFloats) : 1 - static_cast<int8_t>(Byte()) / 16.0; }

std::string Choices::AnyText() {
  constexpr const char* kOrdinary[] = {"",     "a",    "b",      "1",    "-2.5",     "a b",       "1,2",
                                       ",",    "{}",   "(a|b)*", "*",    "a/b",      "ij,jk->ik", "...i,i->...",
                                       "ii->", "ZLIB", "4 0,2",  "NHWC", "\xc3\xa9", "\"a\"\"\"", "\\1"};
  if (!OneIn(4)) return AnyOf(kOrdinary);
  std::string text(Below(24), '\0');
  for (char& c : text) c = static_cast<char>(Byte());
  return text;
}

DType Choices::AnyDType(DTypeSet allowed) {
  if (allowed.contains(last_dtype_) && !OneIn(4)) return last_dtype_;
  std::vector<DType> dtypes;
  for (int number = 0; number < 32; ++number) {
    if (allowed.contains(static_cast<DType>(number))) dtypes.push_back(static_cast<DType>(number));
  }
  const DType dtype = AnyOf(dtypes);
  if (dtypes.size() > 2) last_dtype_ = dtype;  // A choice of two is for indices.
  return dtype;
}

Shape Choices::AnyShape() {
  constexpr int64_t kSizes[] = {1, 2, 2, 2, 3, 3, 1, 2, 2, 0, 4, 5, 2, 1, 17, 70};
  const Shape& last = last_shape_;
  switch (Below(8)) {
    case 0:
    case 1:
      return {};
    case 2:
    case 3:
      return last;
    case 4:  // As an argument that has something for each axis, row or channel.
      return AnyOf(std::vector<Shape>{{last.rank()},
                                      {last.rank(), 2},
                                      {last.rank() > 0 ? last[0] : 1},
                                      {last.rank() > 0 ? last[last.rank() - 1] : 2}});
    default:
      break;
  }
  Ints dims(AnyOf(std::array{1, 1, 2, 2, 3, 4, 4, 5}));
  for (int64_t& size : dims) size = AnyOf(kSizes);
  // A tensor without elements may be of any size along its other axes.
  if (OneIn(32) && dims.size() > 1) {
    dims[Below(dims.size())] = AnyOf(std::array<int64_t, 4>{INT32_MAX, int64_t{1} << 32, int64_t{1} << 60, INT64_MAX});
    dims[Below(dims.size())] = 0;
  }
  return last_shape_ = Shape(dims).Check().ok() ? Shape(dims) : Shape();
}

Shape Choices::AnyPartialShape() {
  if (!OneIn(2)) return Shape::UnknownRank();
  Shape shape = AnyShape();
  if (shape.rank() > 0 && OneIn(3)) shape[Below(shape.rank())] = Shape::kUnknown;
  return shape;
}

Tensor Choices::AnyTensor(DType dtype) {
  const Shape shape = AnyShape();
  Tensor tensor(dtype, shape.num_elements() <= kMostElements ? shape : Shape());
  // A few values, which then repeat or count up.
  const int64_t chosen = std::min<int64_t>(tensor.size(), AnyOf(std::array{1, 2, 8, 8}));
  const bool counts = OneIn(4);
  Union<PlainTypes, Types<std::string>>::Visit(dtype, [&]<class T>() {
    T* elements = tensor.data<T>();
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if constexpr (std::is_same_v<T, std::string>) {
        elements[i] = i < chosen ? AnyText() : elements[i - chosen];
      } else if constexpr (std::is_integral_v<T>) {
        elements[i] = counts ? static_cast<T>(i) : i < chosen ? static_cast<T>(AnyInteger()) : elements[i - chosen];
      } else {
        elements[i] = i < chosen ? T(static_cast<float>(AnyFloat())) : elements[i - chosen];
      }
    }
  });
  return tensor;
}

template <class T>
T Choices::AnyValue(const kernels::AttrSpec& spec) {
  if constexpr (kIsList<T>) {
    const bool of_numbers = std::is_same_v<T, std::vector<int64_t>>;
    T list(AnyOf(of_numbers ? std::array{4, 4, 4, 0, 1, 2, 5, 8} : std::array{1, 1, 1, 1, 1, 0, 2, 3}));
    const bool ones = of_numbers && !OneIn(2);  // As strides and dilations are, but for one or two.
    for (auto&& element : list) {
      if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
        element = ones && !OneIn(8) ? 1 : AnyInteger();
      } else {
        element = AnyValue<typename T::value_type>(spec);
      }
    }
    return list;
    // clang-format off
  } else if constexpr (std::is_same_v<T, int64_t>) { return AnyInteger();
  } else if constexpr (std::is_same_v<T, float>) { return static_cast<float>(AnyFloat());
  } else if constexpr (std::is_same_v<T, bool>) { return OneIn(2);
  } else if constexpr (std::is_same_v<T, std::string>) { return spec.choices.empty() ? AnyText() : AnyOf(spec.choices);
  } else if constexpr (std::is_same_v<T, DType>) { return AnyDType(spec.dtypes);
  } else if constexpr (std::is_same_v<T, Shape>) { return AnyPartialShape();
  } else if constexpr (std::is_same_v<T, Tensor>) { return AnyTensor(AnyDType(AllTypes::kSet));
  } else { return T(); }
  // clang-format on
}

Attrs Choices::AnyAttrs(const kernels::Signature& signature) {
  Attrs attrs;
  for (const kernels::AttrSpec& spec : signature.attrs) {
    if (spec.default_value && !OneIn(3)) continue;
    std::visit([&]<class T>(const T&) { attrs.Set(spec.name, AnyValue<T>(spec)); }, spec.example);
  }
  return attrs;
}

}  // namespace graphmill::fuzz
