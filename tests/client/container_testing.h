#pragma once

#include <set>

#include "tests/client/modes.h"

namespace graphmill::test {

inline testing::Matcher<const Tensor&> IsFloats(const Operand& expected) {
  return IsTensor(expected.AsTensor(float32));
}

}  // namespace graphmill::test
