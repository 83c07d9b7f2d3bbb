// The primitives that walk strided layouts: copies, and recipes on operands that broadcast.

#include <bit>

#include "kernels/array/strided_copy.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/primitives.h"

namespace graphmill::kernels::on_gpu {
namespace {

using command::Grid;

// Layouts of one shape, brought down to as few axes as they can all have. Axes come innermost first.
struct Merged {
  explicit Merged(std::span<const Layout> layouts) : strides(layouts.size()) {
    for (int axis = layouts[0].rank() - 1; axis >= 0; --axis) {
      const int64_t size = layouts[0].shape[axis];
      if (size == 1) continue;
      bool continues = !sizes.empty();
      for (int i = 0; i < layouts.size() && continues; ++i) {
        continues = layouts[i].strides[axis] == strides[i].back() * sizes.back();
      }
      if (continues) {
        sizes.back() *= size;
        continue;
      }
      sizes.push_back(size);
      for (int i = 0; i < layouts.size(); ++i) strides[i].push_back(layouts[i].strides[axis]);
    }
    if (!sizes.empty()) return;
    sizes.push_back(1);
    for (Ints& each : strides) each.push_back(1);
  }

  bool fits() const { return sizes.size() <= Grid::kMostAxes; }

  Grid grid() const {
    Grid grid{.rank = std::ssize(sizes)};
    std::ranges::copy(sizes, grid.sizes);
    return grid;
  }

  Ints sizes;
  absl::InlinedVector<Ints, 4> strides;
};

// The largest power of two, up to 16, that divides all that was or-ed into `bits`.
int64_t WidestWord(uint64_t bits) { return int64_t{1} << std::countr_zero(bits | 16); }
uint64_t Bits(const std::byte* address) { return reinterpret_cast<uintptr_t>(address); }

// A run that is consecutive on both sides moves in wider words.
void WidenWords(command::Copy& copy) {
  if (copy.from_strides[0] != copy.word_bytes || copy.to_strides[0] != copy.word_bytes) return;
  const int64_t run_bytes = copy.grid.sizes[0] * copy.word_bytes;
  uint64_t bits = Bits(copy.from) | Bits(copy.to) | run_bytes;
  for (int axis = 1; axis < copy.grid.rank; ++axis) bits |= copy.from_strides[axis] | copy.to_strides[axis];
  copy.from_strides[0] = copy.to_strides[0] = copy.word_bytes = WidestWord(bits);
  copy.grid.sizes[0] = run_bytes / copy.word_bytes;
}

}  // namespace

void CopyStrided(const Tensor& from, const Layout& source, Tensor& to, const Layout& target) {
  const Merged merged(std::array{source, target});
  if (!merged.fits()) {
    const int axis = static_cast<int>(std::ranges::min_element(source.shape.dims()) - source.shape.dims().begin());
    const Tensor brought = from.On(to.device());
    for (int64_t i = 0; i < source.shape[axis]; ++i) {
      std::array slices{source, target};
      for (Layout& slice : slices) slice.Select(axis, i);
      on_gpu::CopyStrided(brought, slices[0], to, slices[1]);
    }
    return;
  }
  Launch launch(to);
  const int64_t bytes = SizeOf(to.dtype());
  command::Copy copy{launch.Lend(from).data + source.offset * bytes, to.raw() + target.offset * bytes, bytes,
                     merged.grid()};
  for (int axis = 0; axis < copy.grid.rank; ++axis) {
    copy.from_strides[axis] = merged.strides[0][axis] * bytes;
    copy.to_strides[axis] = merged.strides[1][axis] * bytes;
  }
  WidenWords(copy);
  launch.Add(copy, source.shape.num_elements() * bytes / copy.word_bytes);
}

void GatherRows(const Tensor& from, std::span<const int64_t> rows, int64_t batches, int64_t slabs, int64_t width,
                Tensor& to) {
  Launch launch(to);
  const std::byte* source = launch.Lend(from).data;
  const int64_t row_bytes = width * SizeOf(to.dtype());
  const int64_t word_bytes = WidestWord(Bits(source) | Bits(to.raw()) | row_bytes);
  launch.Add(command::GatherRows{.from = source,
                                 .to = to.raw(),
                                 .rows = launch.Lend(rows),
                                 .word_bytes = word_bytes,
                                 .row_words = row_bytes / word_bytes,
                                 .slab_rows = std::ssize(rows) / batches,
                                 .slab_bytes = from.bytes() / slabs,
                                 .batch_slabs = slabs / batches},
             to.bytes() / word_bytes);
}

void Follow(const Recipe& recipe, std::span<const Tensor> operands, Tensor& result) {
  absl::InlinedVector<Layout, 4> layouts;
  for (const Tensor& operand : operands)
    layouts.emplace_back(operand.shape()).BroadcastTo(result.shape()).IgnoreError();
  const Merged merged(layouts);
  if (!merged.fits()) {
    std::vector<Tensor> repeated(operands.size());
    for (int i = 0; i < operands.size(); ++i) repeated[i] = Extract(operands[i], layouts[i]);
    return Follow(recipe, repeated, result);
  }
  Launch launch(result);
  command::Map map;
  map.recipe = recipe;
  map.size = result.size();
  map.grid = merged.grid();
  map.result = launch.Lend(result);
  for (int i = 0; i < operands.size(); ++i) {
    const int64_t size = operands[i].size();
    map.operands[i] = {launch.Lend(operands[i]), size == map.size ? 1 : size == 1 ? 0 : -1};
    std::ranges::copy(merged.strides[i], map.operands[i].strides);
  }
  launch.Add(map, command::Map::ItemsFor(map.size));
}

}  // namespace graphmill::kernels::on_gpu
