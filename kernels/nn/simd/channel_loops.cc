// Compiled once for each instruction set: see math/simd/install.h.

#include <limits>

#include "kernels/math/simd/install.h"
#include "kernels/nn/loops.h"
#include "kernels/nn/simd/block.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;
constexpr int kRegisterBytes = kSet == InstructionSet::kAvx512 ? 64 : kSet == InstructionSet::kAvx2 ? 32 : 16;

// The sources that one target meets. All offsets count elements.
struct Reach {
  struct Axis {
    int64_t count, source_step, tap_step;
  };

  // Calls `visit(source, tap)` for each, row by row.
  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = 0; column < columns.count; ++column) {
        visit(source + row * rows.source_step + column * columns.source_step,
              tap + row * rows.tap_step + column * columns.tap_step);
      }
    }
  }

  int64_t source, tap;  // The first of each.
  Axis rows, columns;
};

// Calls `visit.operator()<Block>(target, reach)` for each block of channels of each pixel of `lines`.
template <class T, class Visitor>
void ForEachTarget(const Sweep& sweep, Lines lines, const Visitor& visit) {
  const Taps& down = sweep.rows;
  const Taps& across = sweep.columns;
  const int64_t channels = sweep.channels;
  const int64_t source_row = across.sources * channels;
  const int64_t tap_row = across.window * channels;
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const Taps::Run row = down.runs[line % down.targets()];
    const int64_t source = (line / down.targets() * down.sources + row.source) * source_row;
    const Reach::Axis rows = {row.count, down.source_step * source_row, down.tap_step * tap_row};
    const int64_t source_step = across.source_step * channels;
    const int64_t tap_step = across.tap_step * channels;
    ForEachBlock<T, kRegisterBytes>(channels, [&]<class B>(int64_t channel) {
      int64_t target = line * across.targets() * channels + channel;
      for (const Taps::Run& column : across.runs) {
        visit.template operator()<B>(target, Reach{source + column.source * channels + channel,
                                                   row.tap * tap_row + column.tap * channels + channel,
                                                   rows,
                                                   {column.count, source_step, tap_step}});
        target += channels;
      }
    });
  }
}

enum class Fold { kSum, kWeightedSum, kMaximum };

template <class T, Fold kFold>
[[gnu::flatten]] void FoldWindows(const Sweep& sweep, Lines lines, const void* sources, const void* filter,
                                  void* targets) {
  ForEachTarget<T>(sweep, lines, [&]<class B>(int64_t target, const Reach& reach) {
    B total = B::Filled(kFold == Fold::kMaximum ? std::numeric_limits<T>::lowest() : 0);
    reach.ForEach([&](int64_t source, [[maybe_unused]] int64_t tap) {
      const B x = B::Load(static_cast<const T*>(sources) + source);
      if constexpr (kFold == Fold::kSum) total = total + x;
      if constexpr (kFold == Fold::kWeightedSum) total = total + x * B::Load(static_cast<const T*>(filter) + tap);
      if constexpr (kFold == Fold::kMaximum) total = Greater(total, x);
    });
    total.Store(static_cast<T*>(targets) + target);
  });
}

template <class T>
[[gnu::flatten]] void AddFilterGradient(const Sweep& sweep, Lines lines, const void* x, const void* dy,
                                        void* gradient) {
  ForEachTarget<T>(sweep, lines, [&]<class B>(int64_t target, const Reach& reach) {
    const B scale = B::Load(static_cast<const T*>(dy) + target);
    reach.ForEach([&](int64_t source, int64_t tap) {
      T* sum = static_cast<T*>(gradient) + tap;
      (B::Load(sum) + scale * B::Load(static_cast<const T*>(x) + source)).Store(sum);
    });
  });
}

template <class T>
[[gnu::flatten]] void AddMaximumGradient(const Sweep& sweep, Lines lines, const void* input, const void* dy,
                                         void* gradient) {
  const T* x = static_cast<const T*>(input);
  ForEachTarget<T>(sweep, lines, [&]<class B>(int64_t target, const Reach& reach) {
    B best = B::Load(x + reach.source);
    reach.ForEach([&](int64_t source, int64_t /*tap*/) { best = Greater(best, B::Load(x + source)); });
    B unclaimed = B::Load(static_cast<const T*>(dy) + target);
    reach.ForEach([&](int64_t source, int64_t /*tap*/) {
      T* dx = static_cast<T*>(gradient) + source;
      B value = B::Load(x + source);
      B sum = B::Load(dx);
      B::Each([&](int i) {
        // The best is NaN only if the first value is.
        const auto claims = (value[i] == best[i]) | (best[i] != best[i]);
        const typename B::Register zero = {};
        sum[i] += claims ? unclaimed[i] : zero;
        unclaimed[i] = claims ? zero : unclaimed[i];
      });
      sum.Store(dx);
    });
  });
}

[[gnu::flatten]] void SumProducts(ChannelTerm a, ChannelTerm b, int64_t pixels, int64_t channels, float* sums) {
  ForEachBlock<float, kRegisterBytes>(channels, [&]<class B>(int64_t channel) {
    const B a_center = B::Load(a.center + channel);
    const B b_center = B::Load(b.center + channel);
    B sum = B::Filled(0);
    for (int64_t i = channel; i < pixels * channels; i += channels) {
      sum = sum + (B::Load(a.data + i) - a_center) * (B::Load(b.data + i) - b_center);
    }
    sum.Store(sums + channel);
  });
}

[[gnu::flatten]] void AddTerms(ChannelTerm a, ChannelTerm b, const float* offset, int64_t pixels, int64_t channels,
                               float* y) {
  ForEachBlock<float, kRegisterBytes>(channels, [&]<class B>(int64_t channel) {
    for (int64_t i = channel; i < pixels * channels; i += channels) {
      const auto value = [&](const ChannelTerm& term) {
        return (B::Load(term.data + i) - B::Load(term.center + channel)) * B::Load(term.scale + channel);
      };
      const B sum = value(a) + B::Load(offset + channel);
      (b.data == nullptr ? sum : sum + value(b)).Store(y + i);
    }
  });
}

}  // namespace

template <>
void InstallNnLoops<kSet>(NnLoopTable& table) {
  ForEachType(Types<float, double, int64_t, uint64_t>(), [&]<class T>() {
    if constexpr (kIsBuilt<kSet, T, Types<float, double>>) {
      table.maximum[kDTypeOf<T>] = FoldWindows<T, Fold::kMaximum>;
      table.maximum_gradient[kDTypeOf<T>] = AddMaximumGradient<T>;
    }
    if constexpr (std::floating_point<T>) {
      table.sum[kDTypeOf<T>] = FoldWindows<T, Fold::kSum>;
      table.weighted_sum[kDTypeOf<T>] = FoldWindows<T, Fold::kWeightedSum>;
      table.filter_gradient[kDTypeOf<T>] = AddFilterGradient<T>;
    }
  });
  table.sum_products = SumProducts;
  table.add_terms = AddTerms;
}

}  // namespace graphmill::kernels
