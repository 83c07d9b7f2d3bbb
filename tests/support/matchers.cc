#include "tests/support/matchers.h"

#include <cmath>

#include "common/tensor_text.h"

namespace graphmill {

void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << (tensor.defined() ? Cat(tensor.dtype(), tensor.shape(), " ", TensorText(tensor, 8)) : "undefined");
}

void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }

namespace test {
namespace {

bool Close(double actual, double expected, double tolerance) {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected));
}

template <class T>
bool Same(const T& actual, const T& expected, double tolerance) {
  if constexpr (ComplexTypes::kSet.contains(kDTypeOf<T>)) {
    return Close(actual.real(), expected.real(), tolerance) && Close(actual.imag(), expected.imag(), tolerance);
  } else if constexpr (std::is_floating_point_v<T>) {
    return Close(actual, expected, tolerance);
  } else if constexpr (FloatingTypes::kSet.contains(kDTypeOf<T>)) {
    return Close(static_cast<float>(actual), static_cast<float>(expected), tolerance);
  } else {
    return actual == expected;
  }
}

MATCHER_P2(EqualsTensor, expected, tolerance, "is " + testing::PrintToString(expected)) {
  const Tensor& actual = arg;
  const Tensor& wanted = expected;
  if (!actual.defined() || actual.dtype() != wanted.dtype() || actual.shape() != wanted.shape()) return false;
  bool same = false;
  Union<PlainTypes, Types<std::string>>::Visit(actual.dtype(), [&]<class T>() {
    same = std::ranges::equal(actual.elements<T>(), wanted.elements<T>(),
                              [&](const T& a, const T& b) { return Same(a, b, tolerance); });
  });
  return same;
}

}  // namespace

testing::Matcher<const Tensor&> IsTensor(const Tensor& expected, double tolerance) {
  return EqualsTensor(expected, tolerance);
}

}  // namespace test
}  // namespace graphmill
