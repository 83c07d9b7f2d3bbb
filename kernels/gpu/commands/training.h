#pragma once

// The commands that start and change a model's weights.

#include <utility>

#include "kernels/gpu/commands/array.h"
#include "kernels/math/distributions.h"
#include "kernels/state/update_rules.h"

namespace graphmill::kernels::command {

// The same random numbers as the host draws. An item is one group of them.
struct Draw {
  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const auto draw = [&]<class Distribution>() {
      formula::RandomBits bits(first->After(i * Distribution::kBlocksPerGroup));
      formula::Group<typename Distribution::Result> group;
      Distribution()(bits, group);
      int64_t next = i * static_cast<int64_t>(group.size());
      for (const auto value : group) {
        if (next < size) y.Store(next++, value);
      }
    };
    if constexpr (std::same_as<T, float>) {
      if (y.dtype() == DType::kHalf) return Dispatch(formula::FloatDistributions<Half>(), distribution, draw);
      if (y.dtype() == DType::kBFloat16) return Dispatch(formula::FloatDistributions<BFloat16>(), distribution, draw);
    }
    Dispatch(formula::FloatDistributions<T>(), distribution, draw);
  }

  Array y;
  int64_t size;
  int64_t distribution;
  const formula::RandomPosition* first;
};

// Applies an optimizer's rule. The members of a group are rows of the gradient, and its target a row of each variable.
// An item is one column of one group.
struct Update {
  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    Dispatch(rule::All(), rule, [&]<class Rule>() {
      Apply<Rule, T>(i, std::make_index_sequence<kCount<decltype(Rule::kVariables)>>(),
                     std::make_index_sequence<kCount<decltype(Rule::kInputs)> - 1>());
    });
  }

  int64_t rule;  // Its index in rule::All.
  int64_t option;
  Array scalars[rule::kMostScalars];
  Array gradient;
  Array variables[rule::kMostVariables];
  Groups groups;
  int64_t width;

 private:
  template <class Names>
  static constexpr size_t kCount = std::tuple_size_v<std::remove_const_t<Names>>;

  template <class Rule, class T, size_t... kVariable, size_t... kScalar>
  GM_HOST_DEVICE void Apply(int64_t i, std::index_sequence<kVariable...> /*variables*/,
                            std::index_sequence<kScalar...> /*scalars*/) const {
    const Division place = Divide(i, width);
    const int64_t element = groups.target(place.quotient) * width + place.remainder;
    T values[] = {variables[kVariable].template Load<T>(element)...};
    const auto run = [&](const auto& step) {
      for (int64_t next = groups.start(place.quotient); next < groups.start(place.quotient + 1); ++next) {
        step(gradient.Load<T>(groups.member(next) * width + place.remainder), values[kVariable]...);
      }
    };
    Rule::With(run, option != 0, scalars[kScalar].template Load<T>(0)...);
    (variables[kVariable].Store(element, values[kVariable]), ...);
  }
};

}  // namespace graphmill::kernels::command
