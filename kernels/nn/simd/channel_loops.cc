// Compiled once for each instruction set: see math/simd/install.h.

#include <limits>

#include "kernels/math/simd/install.h"
#include "kernels/nn/loops.h"
#include "kernels/nn/simd/block.h"
#include "kernels/nn/simd/winograd_loops.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;
constexpr int kRegisterBytes = kSet == InstructionSet::kAvx512 ? 64 : kSet == InstructionSet::kAvx2 ? 32 : 16;

// So many targets of a stretch go through their taps together, each in a register of its own.
constexpr int kTargetsAtOnce = 4;

// The sources that a block of targets meets. All offsets count elements.
struct Reach {
  struct Axis {
    int64_t count, source_step, tap_step;
  };

  // Calls `visit(source, tap)` for each source of the first target, row by row.
  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = 0; column < columns.count; ++column) {
        visit(source + row * rows.source_step + column * columns.source_step,
              tap + row * rows.tap_step + column * columns.tap_step);
      }
    }
  }

  int64_t target, source, tap;       // The first of each.
  int64_t next_target, next_source;  // From one register of the block to the next.
  Axis rows, columns;
};

// Covers the targets of `lines` by calling `visit.operator()<Block>(reach)`. See ForEachRegister() for kMayRepeat.
template <class T, bool kMayRepeat, class Visitor>
void ForEachTarget(const Sweep& sweep, Lines lines, const Visitor& visit) {
  const Taps& down = sweep.rows;
  const Taps& across = sweep.columns;
  const int64_t channels = sweep.channels;
  const int64_t source_row = across.sources * channels;
  const int64_t tap_row = across.window * channels;
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const Taps::Run row = down.runs[line % down.targets()];
    const int64_t source = (line / down.targets() * down.sources + row.source) * source_row;
    for (const Taps::Stretch& stretch : across.stretches) {
      const Reach first = {.target = (line * across.targets() + stretch.target) * channels,
                           .source = source + stretch.run.source * channels,
                           .tap = row.tap * tap_row + stretch.run.tap * channels,
                           .next_target = across.period * channels,
                           .next_source = across.advance * channels,
                           .rows = {row.count, down.source_step * source_row, down.tap_step * tap_row},
                           .columns = {stretch.run.count, across.source_step * channels, across.tap_step * channels}};
      int64_t done = 0;
      const auto visit_channels = [&]<class B>(int64_t channel) {
        Reach reach = first;
        reach.target += done * first.next_target + channel;
        reach.source += done * first.next_source + channel;
        reach.tap += channel;
        visit.template operator()<B>(reach);
      };
      const int64_t targets = stretch.targets;
      for (; done + kTargetsAtOnce <= targets; done += kTargetsAtOnce) {
        ForEachRegister<T, kRegisterBytes, kTargetsAtOnce, kMayRepeat>(0, channels, visit_channels);
      }
      for (; done < targets; ++done) ForEachRegister<T, kRegisterBytes, 1, kMayRepeat>(0, channels, visit_channels);
    }
  }
}

enum class Fold { kSum, kMean, kWeightedSum, kMaximum };

template <class T, Fold kFold>
[[gnu::flatten]] void FoldWindows(const Sweep& sweep, Lines lines, const void* sources, const void* filter,
                                  void* targets) {
  ForEachTarget<T, true>(sweep, lines, [&]<class B>(const Reach& reach) {
    B total = B::Filled(kFold == Fold::kMaximum ? std::numeric_limits<T>::lowest() : 0);
    reach.ForEach([&](int64_t source, [[maybe_unused]] int64_t tap) {
      const B x = B::Load(static_cast<const T*>(sources) + source, reach.next_source);
      if constexpr (kFold == Fold::kSum || kFold == Fold::kMean) total = total + x;
      if constexpr (kFold == Fold::kWeightedSum) total = total + x * B::Load(static_cast<const T*>(filter) + tap, 0);
      if constexpr (kFold == Fold::kMaximum) total = Greater(total, x);
    });
    if constexpr (kFold == Fold::kMean) B::Each([&](int i) { total[i] /= T(reach.rows.count * reach.columns.count); });
    total.Store(static_cast<T*>(targets) + reach.target, reach.next_target);
  });
}

template <class T>
[[gnu::flatten]] void AddFilterGradient(const Sweep& sweep, Lines lines, const void* x, const void* dy,
                                        void* gradient) {
  ForEachTarget<T, false>(sweep, lines, [&]<class B>(const Reach& reach) {
    const B scale = B::Load(static_cast<const T*>(dy) + reach.target, reach.next_target);
    reach.ForEach([&](int64_t source, int64_t tap) {
      B terms = scale * B::Load(static_cast<const T*>(x) + source, reach.next_source);
      T* dw = static_cast<T*>(gradient) + tap;
      auto sum = B::Single::Load(dw);
      B::Each([&](int i) { sum[0] += terms[i]; });
      sum.Store(dw);
    });
  });
}

template <class T>
[[gnu::flatten]] void AddMaximumGradient(const Sweep& sweep, Lines lines, const void* input, const void* dy,
                                         void* gradient) {
  const T* x = static_cast<const T*>(input);
  ForEachTarget<T, false>(sweep, lines, [&]<class B>(const Reach& reach) {
    const int64_t step = reach.next_source;
    B best = B::Load(x + reach.source, step);
    reach.ForEach([&](int64_t source, int64_t /*tap*/) { best = Greater(best, B::Load(x + source, step)); });
    B unclaimed = B::Load(static_cast<const T*>(dy) + reach.target, reach.next_target);
    reach.ForEach([&](int64_t source, int64_t /*tap*/) {
      T* dx = static_cast<T*>(gradient) + source;
      B value = B::Load(x + source, step);
      B sum = B::Load(dx, step);
      B::Each([&](int i) {
        // The best is NaN only if the first value is.
        const auto claims = (value[i] == best[i]) | (best[i] != best[i]);
        const typename B::Register zero = {};
        sum[i] += claims ? unclaimed[i] : zero;
        unclaimed[i] = claims ? zero : unclaimed[i];
      });
      sum.Store(dx, step);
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
      table.mean[kDTypeOf<T>] = FoldWindows<T, Fold::kMean>;
      table.weighted_sum[kDTypeOf<T>] = FoldWindows<T, Fold::kWeightedSum>;
      table.filter_gradient[kDTypeOf<T>] = AddFilterGradient<T>;
    }
  });
  table.sum_products = SumProducts;
  table.add_terms = AddTerms;
  table.winograd = WinogradLoopsFor<kRegisterBytes>();
}

}  // namespace graphmill::kernels
