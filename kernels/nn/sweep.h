#pragma once

// Which pixels a sliding window joins, worked out ahead so that no inner loop tests for padding. Images are laid out as
// [batch, rows, columns, channels]. A tap is one position within the window.

#include <cstdint>
#include <vector>

namespace graphmill::kernels {

// For each target position along one axis, the source positions that it meets, and through which taps.
struct Taps {
  struct Run {
    int64_t source, tap;  // The first of each.
    int64_t count;
  };

  // Targets that are `period` apart and meet the same taps. The sources of each are `advance` past those of the last.
  struct Stretch {
    int64_t target, targets;  // The first, and how many.
    Run run;                  // Of the first.
  };

  int64_t targets() const { return static_cast<int64_t>(runs.size()); }

  std::vector<Run> runs;
  int64_t source_step, tap_step;  // Within every run.
  int64_t sources;
  int64_t window;
  int64_t period, advance;
  std::vector<Stretch> stretches;  // The runs again, grouped.
};

// Going forward, sources are pixels of an op's input and targets those of its output. Going backward they trade places,
// so a gradient is the same loop as its op, and no two threads write to one pixel.
struct Sweep {
  Taps rows, columns;
  int64_t channels;
};

}  // namespace graphmill::kernels
