#pragma once

// The inner loops of the nn ops that run along channels, built for each instruction set as those of math/loops.h are.
// They run on the calling thread, check nothing, and give the same bits on every instruction set.

#include "kernels/math/loops.h"
#include "kernels/nn/sweep.h"

namespace graphmill::kernels {

// Some rows of targets, numbered on through all the images of a batch.
struct Lines {
  int64_t begin, end;
};

// Sets each target from the sources that it meets. `filter` is [taps, channels], and null unless the loop weighs them.
using FoldLoop = void (*)(const Sweep& sweep, Lines lines, const void* sources, const void* filter, void* targets);

// Adds to a gradient what some lines of `dy`, the targets of a forward sweep over `x`, give to it.
using GradientLoop = void (*)(const Sweep& sweep, Lines lines, const void* x, const void* dy, void* gradient);

// (data[pixel][c] - center[c]) * scale[c]
struct ChannelTerm {
  const float* data;
  const float* center;
  const float* scale;
};

// Vectors, row by row. Each is `offset` past its pointer.
struct Square {
  float* const* vectors;
  int64_t offset = 0;
};

// Transforms a square of vectors of at least 16 channels. If it makes the square smaller, it says whether the result is
// finite.
using TileLoop = bool (*)(Square from, Square to, int64_t channels);

// Between 4 by 4 squares and those of each tensor: see winograd.h.
struct WinogradLoops {
  TileLoop input, filter, output, filter_gradient, output_gradient;
};

struct NnLoopTable {
  // For float and double. The two for maxima have int64 and uint64 too.
  ByDType<FoldLoop> sum;
  ByDType<FoldLoop> mean;  // Padding does not count.
  ByDType<FoldLoop> weighted_sum;
  ByDType<FoldLoop> maximum;               // Passes over NaNs, and is at least the lowest finite number.
  ByDType<GradientLoop> filter_gradient;   // Of weighted_sum's filter.
  ByDType<GradientLoop> maximum_gradient;  // Of `x`. The first of equal maxima gets it all.

  // sums[c] = the sum over the pixels of a * b, without their scales.
  void (*sum_products)(ChannelTerm a, ChannelTerm b, int64_t pixels, int64_t channels, float* sums);
  // y = a + b + offset[c], where b.data may be null. `y` may be the data of either.
  void (*add_terms)(ChannelTerm a, ChannelTerm b, const float* offset, int64_t pixels, int64_t channels, float* y);

  WinogradLoops winograd;
};

// Those for CurrentInstructionSet(). Thread-safe.
const NnLoopTable& NnLoops();

// Defined in simd/, once for each set. A wider set replaces only the loops that gain from it.
template <InstructionSet kSet>
void InstallNnLoops(NnLoopTable& table);

}  // namespace graphmill::kernels
