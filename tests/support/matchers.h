#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "common/tensor.h"

namespace graphmill {

void PrintTo(const Tensor& tensor, std::ostream* out);
void PrintTo(const Shape& shape, std::ostream* out);

namespace test {

template <class T>
Tensor Scalar(T value) {
  return Tensor::Scalar(std::move(value));
}

template <class T>
Tensor Vector(std::initializer_list<T> values) {
  return Tensor::Of<T>({static_cast<int64_t>(values.size())}, values);
}

// Matches a tensor of the same dtype, shape and elements. Floating-point elements may differ by `tolerance`, relative
// to the larger of 1 and the expected value, and NaN matches NaN.
testing::Matcher<const Tensor&> IsTensor(const Tensor& expected, double tolerance = 0);

inline const Status& StatusOf(const Status& status) { return status; }
template <class T>
const Status& StatusOf(const StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr whose message contains `phrase`.
MATCHER_P2(FailsWith, code, phrase, "") {
  const Status& status = StatusOf(arg);
  *result_listener << "the status is " << status;
  return status.code() == code && Cat(status.message()).find(phrase) != std::string::npos;
}

inline auto IsInvalid(const std::string& phrase) { return FailsWith(absl::StatusCode::kInvalidArgument, phrase); }

// The value, or an exception that fails the test with the error.
template <class T>
T Must(StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

}  // namespace test
}  // namespace graphmill
