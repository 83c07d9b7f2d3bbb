#pragma once

#include <random>

#include "kernels/math/distributions.h"

namespace graphmill::kernels {

// Where the numbers for an op's two seeds begin. Two seeds of 0 ask for somewhere new each time.
inline formula::RandomPosition StartOfSeeds(uint64_t seed, uint64_t seed2) {
  if (seed != 0 || seed2 != 0) return {seed, seed2, 0};
  std::random_device entropy;
  std::uniform_int_distribution<uint64_t> word;
  return {word(entropy), word(entropy), 0};
}

}  // namespace graphmill::kernels
