#pragma once

#include <cstdint>

namespace graphmill::kernels {

// Elementwise formulas to apply one after another, to operands that broadcast. The last step gives the result.
struct Recipe {
  static constexpr int kMostOperands = 12;
  static constexpr int kMostSteps = 16;

  enum Kind : uint8_t {
    kUnary,
    kBinary,
    kSelect,  // The first input chooses between the others.
    kCast,
  };

  struct Step {
    Kind kind;
    uint8_t formula;  // Its index in formula::Unary or formula::Binary.
    // Each is the number of an operand, or kMostOperands plus that of an earlier step.
    uint8_t inputs[3];
    bool kept;  // A step other than the next reads its result.
  };

  int64_t size = 0;
  Step steps[kMostSteps] = {};
};

}  // namespace graphmill::kernels
