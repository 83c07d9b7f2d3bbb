#pragma once

#include <limits>
#include <random>

#include "kernels/math/elementwise.h"
#include "tests/support/op_runner.h"

namespace graphmill::test {

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kInf = std::numeric_limits<float>::infinity();

// Runs a test once for each instruction set that this CPU has.
class OnEachInstructionSet : public testing::TestWithParam<kernels::InstructionSet> {
 public:
  static auto All() {
    const std::vector<kernels::InstructionSet> sets = kernels::AvailableInstructionSets();
    return testing::ValuesIn(OpsRunOnGpu() ? sets.end() - 1 : sets.begin(), sets.end());
  }

 protected:
  void SetUp() override { kernels::UseInstructionSet(GetParam()); }
  void TearDown() override { kernels::UseInstructionSet(kernels::AvailableInstructionSets().back()); }

  // Doubles that are whole numbers from 0 to 4, so that every real dtype holds them and their sums are exact.
  Tensor SmallNumbers(const Shape& shape) {
    Tensor numbers(DType::kDouble, shape);
    for (double& number : numbers.elements<double>()) number = static_cast<double>(random_() % 5);
    return numbers;
  }

  OpRunner op;

 private:
  std::mt19937 random_{1};
};

// Where in a tensor of `shape` the element `index` of its broadcast to `result` comes from.
inline int64_t BroadcastSource(const Shape& shape, const Shape& result, int64_t index) {
  int64_t source = 0;
  for (int64_t back = 1, stride = 1; back <= shape.rank(); stride *= shape[shape.rank() - back++]) {
    const int64_t size = result[result.rank() - back];
    source += index % size % shape[shape.rank() - back] * stride;
    index /= size;
  }
  return source;
}

inline std::vector<DType> DTypesOf(DTypeSet set) {
  std::vector<DType> dtypes;
  for (int number = 0; number < 32; ++number) {
    if (set.contains(static_cast<DType>(number))) dtypes.push_back(static_cast<DType>(number));
  }
  return dtypes;
}

}  // namespace graphmill::test
