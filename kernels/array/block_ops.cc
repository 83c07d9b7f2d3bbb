// The ops that deal the blocks of an image out to a larger batch, and back. TensorFlow writes a dilated convolution as
// a plain one between the two.

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/strided_copy.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

enum class Direction { kToBatch, kToSpace };

// The margins are paddings on the way to the batch, and crops on the way back.
StatusOr<Shape> BlockedShape(Direction direction, const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "block_shape"));
  if (!ArgumentsKnown(c, 2)) return SameRankAsFirstInput(c);
  const Ints blocks = *c.known_ints(1);
  const Ints margins = *c.known_ints(2);
  GM_RETURN_IF_ERROR(CheckRankAtLeast(c, 0, 1 + static_cast<int>(blocks.size()), "input"));
  if (c.shape(2) != Shape{std::ssize(blocks), 2}) {
    return InvalidArgument("The paddings or crops should have shape [", blocks.size(), ",2], not ", c.shape(2));
  }
  Shape shape = c.shape(0);
  const auto misfit = [&] {
    return InvalidArgument("Blocks of [", Join(blocks, ","), "] with margins of [", Join(margins, ","),
                           "] do not fit an input of shape ", c.shape(0));
  };
  for (int i = 0; i < blocks.size(); ++i) {
    int64_t margin = 0;
    if (blocks[i] < 1 || std::min(margins[2 * i], margins[2 * i + 1]) < 0 ||
        __builtin_add_overflow(margins[2 * i], margins[2 * i + 1], &margin)) {
      return misfit();
    }
    const bool to_batch = direction == Direction::kToBatch;
    if (int64_t& grows = shape[to_batch ? 0 : i + 1]; grows != Shape::kUnknown) {
      if (__builtin_mul_overflow(grows, blocks[i], &grows) || (!to_batch && (grows -= margin) < 0)) return misfit();
    }
    if (int64_t& shrinks = shape[to_batch ? i + 1 : 0]; shrinks != Shape::kUnknown) {
      if ((to_batch && __builtin_add_overflow(shrinks, margin, &shrinks)) || shrinks % blocks[i] != 0) return misfit();
      shrinks /= blocks[i];
    }
  }
  return shape;
}

// Each place within a block has a stretch of the batch to itself, and takes one strided copy.
Status MoveBlocks(Direction direction, KernelContext& c) {
  const bool to_batch = direction == Direction::kToBatch;
  const Tensor& input = c.input(0);
  Tensor& output = to_batch ? c.set_output(0, Tensor::Zeros(input.dtype(), c.output_shape(0))) : c.output(0);
  if (input.size() == 0 || output.size() == 0) return OkStatus();
  const Shape& space = (to_batch ? input : output).shape();
  const Shape& batch = (to_batch ? output : input).shape();
  const Ints blocks = c.ints(1);
  const Ints margins = c.ints(2);
  for (int64_t place = 0; place < batch[0] / space[0]; ++place) {
    Layout in_space(space);
    Layout in_batch(batch);
    in_batch.Narrow(0, place * space[0], space[0]);
    int64_t rest = place;
    for (int i = static_cast<int>(blocks.size()) - 1; i >= 0; rest /= blocks[i--]) {
      // Position p of the batch is position p * blocks[i] - skipped of the space.
      const int64_t skipped = margins[2 * i] - rest % blocks[i];
      const int64_t first = (skipped + blocks[i] - 1) / blocks[i];
      const int64_t count = (skipped + space[i + 1] + blocks[i] - 1) / blocks[i] - first;
      in_batch.Narrow(i + 1, first, count);
      in_space.Narrow(i + 1, first * blocks[i] - skipped, count, blocks[i]);
    }
    CopyStrided(input, to_batch ? in_space : in_batch, output, to_batch ? in_batch : in_space);
  }
  return OkStatus();
}

}  // namespace

void AddBlockOps(OpRegistry& ops) {
  const auto add = [&](Direction direction, std::string_view name, std::string_view margins) {
    ops.Add(Cat(name, "<T: plain, Tblock_shape: int32|int64 = int32, T", margins,
                ": int32|int64 = int32>(input: T, block_shape: Tblock_shape, ", margins, ": T", margins,
                ") -> (output: T)"))
        .Shape([=](const ShapeContext& c) { return BlockedShape(direction, c); })
        .Kernel([=](KernelContext& c) { return MoveBlocks(direction, c); });
  };
  add(Direction::kToBatch, "SpaceToBatchND", "paddings");
  add(Direction::kToSpace, "BatchToSpaceND", "crops");
}

}  // namespace graphmill::kernels
