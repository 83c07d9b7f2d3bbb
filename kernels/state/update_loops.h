#pragma once

// The inner loops of the rules in update_rules.h. They run on the calling thread and check nothing.

#include <array>
#include <cstddef>
#include <span>

#include "kernels/state/update_rules.h"

namespace graphmill::kernels {

// Part of an update: `columns` elements of row i of the gradient change those of row rows[i] of every variable.
struct UpdatePatch {
  bool option;
  std::array<const void*, rule::kMostScalars> scalars;
  const std::byte* gradient;
  std::array<std::byte*, rule::kMostVariables> variables;
  std::span<const int64_t> rows;
  int64_t stride;  // Elements from one row to the next.
  int64_t columns;
};

using UpdateLoop = void (*)(const UpdatePatch& patch);

// For the rule at that index of rule::All, and one of its dtypes other than half and bfloat16.
UpdateLoop UpdateLoopFor(int rule, DType dtype);

}  // namespace graphmill::kernels
