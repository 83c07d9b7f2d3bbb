#include "kernels/math/tiles.h"

#include <optional>

#include "common/parallel.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/loops.h"

namespace graphmill::kernels {
namespace {

// Several of these fit in the first-level cache.
constexpr int64_t kTileBytes = 4096;

// Where a loop reads a tile of one input. A step of 0 repeats one element.
struct Source {
  const std::byte* data;
  int64_t step;
};

// Gives an operand's part of each tile. What broadcasts is written out, unless the tile lies within one run of it.
class OperandTiles {
 public:
  OperandTiles(const Tensor& operand, const Tensor& result) : operand_(operand), bytes_(SizeOf(operand.dtype())) {
    if (operand.size() != 1 && operand.size() != result.size())
      walk_.emplace(result.shape(), std::initializer_list<const Shape*>{&operand.shape()});
  }

  // The length of the stretches of the result within which that is so.
  int64_t run_length(int64_t otherwise) const { return walk_ ? walk_->run_length() : otherwise; }

  Source At(int64_t first, int64_t count) {
    if (!walk_) return operand_.size() == 1 ? Source{operand_.raw(), 0} : Source{operand_.raw() + first * bytes_, 1};
    Source source{nullptr, 1};
    walk_->ForEachRun(first, first + count, [&](int64_t at, const BroadcastWalk::Offsets& from, int64_t length) {
      if (length == count) {
        source = {operand_.raw() + from[0] * bytes_, walk_->step(0)};
        return;
      }
      if (!tile_.defined()) tile_ = Tensor(operand_.dtype(), {kTileBytes / bytes_});
      source.data = tile_.raw();
      const bool repeats = walk_->step(0) == 0;
      CopyMatrix(operand_, from[0], tile_, at - first, {repeats ? length : 1, 0, 1}, repeats ? 1 : length);
    });
    return source;
  }

 private:
  const Tensor& operand_;
  int64_t bytes_;
  std::optional<BroadcastWalk> walk_;
  Tensor tile_;
};

}  // namespace

void FollowInTiles(const Recipe& recipe, std::span<const Tensor> operands, double nanos, Tensor& result) {
  const DType dtype = result.dtype();
  const int64_t bytes = SizeOf(dtype);
  const double nanos_each = nanos + static_cast<double>(bytes * (std::ssize(operands) + recipe.size)) * kNanosPerByte;
  ParallelFor(result.size(), nanos_each, [&](int64_t begin, int64_t end) {
    absl::InlinedVector<OperandTiles, 4> tiles;
    int64_t run = result.size();
    for (const Tensor& operand : operands) run = std::min(run, tiles.emplace_back(operand, result).run_length(run));
    // A tile ends with a run, if runs are long enough to repay a call of each loop.
    if (run * bytes < kTileBytes / 4) run = result.size();
    alignas(64) std::byte buffers[Recipe::kMostSteps][kTileBytes];
    Source sources[Recipe::kMostOperands + Recipe::kMostSteps];
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min({kTileBytes / bytes, end - begin, run - begin % run});
      for (int i = 0; i < tiles.size(); ++i) sources[i] = tiles[i].At(begin, count);
      for (int i = 0, buffer = 0; i < recipe.size; ++i) {
        const Recipe::Step& step = recipe.steps[i];
        const Source x = sources[step.inputs[0]];
        const Source y = step.kind == Recipe::kBinary ? sources[step.inputs[1]] : x;
        // A step on elements that repeat is taken once, and its result repeats.
        const int64_t advances = x.step | y.step;
        // The step before may be written over, unless a later one reads it.
        if (i > 0 && (recipe.steps[i - 1].kept || sources[Recipe::kMostOperands + i - 1].step == 0)) ++buffer;
        std::byte* const place = result.raw() + begin * bytes;
        const bool last = i + 1 == recipe.size;
        std::byte* const z = last ? place : buffers[buffer];
        if (step.kind == Recipe::kUnary) {
          Loops().unary.at(step.formula)[dtype](x.data, z, advances != 0 ? count : 1);
        } else {
          Loops().binary.at(step.formula)[dtype](x.data, x.step, y.data, y.step, z, advances != 0 ? count : 1);
        }
        sources[Recipe::kMostOperands + i] = {z, advances};
        if (last && advances == 0) CopyMatrix(result, begin, result, begin + 1, {count - 1, 0, 1}, 1);
      }
    }
  });
}

}  // namespace graphmill::kernels
