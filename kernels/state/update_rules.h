#pragma once

// Each optimizer's arithmetic, once for its dense, sparse, reference and resource ops. A rule is a struct with
//
//   kName        as in ApplyName
//   kVariables   the op's first inputs, which all have one shape
//   kInputs      the others: the gradient, at position kGradient, and scalars. A sparse op has indices after the
//   gradient kOption      a boolean attribute that is false by default, or null With()       takes the option and the
//   scalars, and gives the update of one element: (gradient, variables...)
//
// Half and bfloat16 are widened to float, so a rule never sees those.

#include <array>

#include "kernels/math/formula.h"

namespace graphmill::kernels::rule {

using std::sqrt;

// The defaults of every rule.
struct Rule {
  using Types = formula::InexactTypes;
  static constexpr const char* kOption = nullptr;
  static constexpr bool kHasSparseForm = false;
};

struct GradientDescent : Rule {
  static constexpr char kName[] = "GradientDescent";
  static constexpr std::array kVariables = {"var"};
  static constexpr std::array kInputs = {"alpha", "delta"};
  static constexpr int kGradient = 1;

  template <bool, class T>
  static auto With(T rate) {
    return [=](T grad, T& var) { var -= grad * rate; };
  }
};

struct Momentum : Rule {
  static constexpr char kName[] = "Momentum";
  static constexpr std::array kVariables = {"var", "accum"};
  static constexpr std::array kInputs = {"lr", "grad", "momentum"};
  static constexpr int kGradient = 1;
  static constexpr const char* kOption = "use_nesterov";
  static constexpr bool kHasSparseForm = true;

  template <bool kNesterov, class T>
  static auto With(T rate, T momentum) {
    return [=](T grad, T& var, T& velocity) {
      velocity = velocity * momentum + grad;
      var -= (kNesterov ? velocity * momentum + grad : velocity) * rate;
    };
  }
};

struct Adam : Rule {
  static constexpr char kName[] = "Adam";
  static constexpr std::array kVariables = {"var", "m", "v"};
  static constexpr std::array kInputs = {"beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"};
  static constexpr int kGradient = 6;
  static constexpr const char* kOption = "use_nesterov";

  template <bool kNesterov, class T>
  static auto With(T beta1_power, T beta2_power, T rate, T beta1, T beta2, T epsilon) {
    const T one = 1;
    const T unbiased_rate = rate * sqrt(one - beta2_power) / (one - beta1_power);
    return [=](T grad, T& var, T& mean, T& mean_square) {
      mean += (grad - mean) * (one - beta1);
      mean_square += (grad * grad - mean_square) * (one - beta2);
      const T direction = kNesterov ? grad * (one - beta1) + mean * beta1 : mean;
      var -= direction * unbiased_rate / (sqrt(mean_square) + epsilon);
    };
  }
};

using All = formula::List<GradientDescent, Momentum, Adam>;

}  // namespace graphmill::kernels::rule
