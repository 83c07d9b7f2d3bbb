#pragma once

#include "kernels/gpu/commands/array.h"
#include "kernels/math/recipe.h"

namespace graphmill::kernels::command {

// Follows a recipe, so a whole chain of elementwise ops is one launch and keeps its values in registers. An item takes
// several elements through each step together, which shares the cost of decoding it. Truth values are 0 and 1.
struct Map {
  static constexpr int kLanes = 4;
  // Neighbouring items take neighbouring elements, so those of one item lie this far apart.
  static constexpr int64_t kLaneStride = 256;

  static int64_t ItemsFor(int64_t size) {
    return (size + kLanes * kLaneStride - 1) / (kLanes * kLaneStride) * kLaneStride;
  }

  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const int64_t first = i / kLaneStride * kLanes * kLaneStride + i % kLaneStride;
    if (first >= size) return;
    Lanes<T> latest = {};
    Lanes<T> kept[Recipe::kMostSteps];
    for (int index = 0; index < recipe.size; ++index) {
      const Recipe::Step& step = recipe.steps[index];
      const auto input = [&](int which) {
        const int source = step.inputs[which] - Recipe::kMostOperands;
        return source < 0 ? Load<T>(operands[step.inputs[which]], first) : source == index - 1 ? latest : kept[source];
      };
      Lanes<T> x = input(0);
      if (step.kind == Recipe::kUnary) {
        Dispatch(formula::Unary(), step.formula, [&]<class F>() {
          if constexpr (kRuns<F>) EachLane([&](int lane) { x.of[lane] = static_cast<T>(F()(x.of[lane])); });
        });
      } else if (step.kind != Recipe::kCast) {
        const Lanes<T> y = input(1);
        if (step.kind == Recipe::kSelect) {
          const Lanes<T> z = input(2);
          EachLane([&](int lane) { x.of[lane] = x.of[lane] != 0 ? y.of[lane] : z.of[lane]; });
        } else {
          Dispatch(formula::Binary(), step.formula, [&]<class F>() {
            if constexpr (kRuns<F>)
              EachLane([&](int lane) { x.of[lane] = static_cast<T>(F()(x.of[lane], y.of[lane])); });
          });
        }
      }
      latest = x;
      if (step.kept) kept[index] = x;
    }
    EachLane([&](int lane) {
      if (first + lane * kLaneStride < size) result.Store(first + lane * kLaneStride, latest.of[lane]);
    });
  }

  struct Operand {
    Array array;
    int64_t step = 0;  // 0 or 1 if the operand is one element or has them all. Otherwise -1, and `strides` apply.
    Grid::Strides strides = {};
  };

  Recipe recipe;
  int64_t size = 0;
  Grid grid;
  Operand operands[Recipe::kMostOperands];
  Array result;

 private:
  template <class T>
  struct Lanes {
    T of[kLanes];
  };

  template <class F>
  static constexpr bool kRuns = (F::Types::kSet.contains(DType::kFloat) || F::Types::kSet.contains(DType::kBool)) &&
                                !std::same_as<F, formula::MakeComplex>;

  template <class Body>
  GM_HOST_DEVICE static void EachLane(const Body& body) {
    static_assert(kLanes == 4);
    body(0), body(1), body(2), body(3);
  }

  // Lanes past the end repeat the first.
  template <class T>
  GM_HOST_DEVICE Lanes<T> Load(const Operand& operand, int64_t first) const {
    Lanes<T> values;
    EachLane([&](int lane) {
      const int64_t i = first + lane * kLaneStride < size ? first + lane * kLaneStride : first;
      values.of[lane] =
          operand.array.template Load<T>(operand.step >= 0 ? i * operand.step : grid.Offset(i, operand.strides));
    });
    return values;
  }
};

}  // namespace graphmill::kernels::command
