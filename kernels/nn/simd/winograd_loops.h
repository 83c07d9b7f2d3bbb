#pragma once

#include <array>
#include <bit>

#include "kernels/nn/loops.h"
#include "kernels/nn/simd/block.h"

namespace graphmill::kernels {

// Applies a transform of one dimension to the rows of a square of kSide by kSide, and then to its columns.
template <int kBytes, int kSide, class Transform>
[[gnu::flatten]] bool TransformSquare(Square from, Square to, int64_t channels) {
  using B = Block<float, kBytes, 1>;
  typename B::Register zeros = {};  // Until a result is not finite.
  for (int64_t first = 0; first < channels; first += B::kLanes) {
    const int64_t channel = std::min(first, channels - B::kLanes);
    using Line = std::array<typename B::Register, kSide>;
    using Result = decltype(Transform()(Line()));
    constexpr int kResultSide = std::tuple_size_v<Result>;
    std::array<Result, kSide> rows;
    Line line;
#pragma GCC unroll 4
    for (int row = 0; row < kSide; ++row) {
#pragma GCC unroll 4
      for (int column = 0; column < kSide; ++column)
        line[column] = B::Load(from.vectors[row * kSide + column] + (from.offset + channel))[0];
      rows[row] = Transform()(line);
    }
#pragma GCC unroll 4
    for (int column = 0; column < kResultSide; ++column) {
#pragma GCC unroll 4
      for (int row = 0; row < kSide; ++row) line[row] = rows[row][column];
      const Result result = Transform()(line);
#pragma GCC unroll 4
      for (int row = 0; row < kResultSide; ++row) {
        B{{result[row]}}.Store(to.vectors[row * kResultSide + column] + (to.offset + channel));
        if constexpr (kResultSide < kSide) zeros += result[row] * 0;
      }
    }
  }
  return std::bit_cast<std::array<uint64_t, kBytes / 8>>(zeros != 0) == std::array<uint64_t, kBytes / 8>{};
}

template <int kBytes>
WinogradLoops WinogradLoopsFor() {
  const auto input = [](const auto& x) { return std::array{x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]}; };
  const auto filter = [](const auto& w) {
    return std::array{w[0], (w[0] + w[2] + w[1]) / 2, (w[0] + w[2] - w[1]) / 2, w[2]};
  };
  const auto output = [](const auto& m) { return std::array{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; };
  // The transposes of the last two.
  const auto filter_gradient = [](const auto& m) {
    return std::array{m[0] + (m[1] + m[2]) / 2, (m[1] - m[2]) / 2, (m[1] + m[2]) / 2 + m[3]};
  };
  const auto output_gradient = [](const auto& dy) { return std::array{dy[0], dy[0] + dy[1], dy[0] - dy[1], -dy[1]}; };
  return {TransformSquare<kBytes, 4, decltype(input)>, TransformSquare<kBytes, 3, decltype(filter)>,
          TransformSquare<kBytes, 4, decltype(output)>, TransformSquare<kBytes, 4, decltype(filter_gradient)>,
          TransformSquare<kBytes, 2, decltype(output_gradient)>};
}

}  // namespace graphmill::kernels
