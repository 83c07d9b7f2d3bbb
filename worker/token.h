#pragma once

#include <cstdint>

#include "common/tensor.h"

namespace graphmill::worker {

// Steps, sessions and plans are numbered by their master from a random start, so numbers never meet by accident.
using StepId = uint64_t;

// What one edge between partitions carries in one iteration. A feed is a token too.
struct Token {
  int32_t edge = 0;
  uint64_t iteration = 0;  // Stands for the iteration of every enclosing loop, and is 0 outside them.
  bool dead = false;
  Tensor value;  // Undefined if dead, and on a control edge.
  // In a traced step, each by the clock of the task where it happened.
  int64_t sent = 0;
  int64_t arrived = 0;
  bool wants_receipt = false;  // Its sender's iteration does not end until it hears that this has been used.
};

}  // namespace graphmill::worker
