#pragma once

// Each optimizer's arithmetic, once for its dense, sparse, reference and resource ops. A rule is a struct with
//
//   kName       as in ApplyName
//   kVariables  the op's first inputs, which all have one shape
//   kInputs     the others: scalars, and at position kGradient the gradient, which a sparse op follows with indices
//   kOption     a boolean attribute, or null
//   With()      takes `run`, the option and the scalars, and calls run(step), where step(gradient, variables...)
//               updates one element
//   Complaint() optional. Takes whether the op is sparse, the option and the scalars. Says what is wrong, or null
//
// Half and bfloat16 are widened to float, so a rule never sees those.

#include <array>
#include <span>

#include "kernels/math/formula.h"

namespace graphmill::kernels::rule {

using std::sqrt;

inline constexpr int kMostVariables = 4;
inline constexpr int kMostScalars = 6;

// The defaults of every rule.
struct Rule {
  using Types = formula::InexactTypes;
  static constexpr const char* kOption = nullptr;
  static constexpr bool kOptionDefault = false;
  static constexpr bool kHasSparseForm = true;
  static constexpr std::nullptr_t Complaint = nullptr;
};

struct GradientDescent : Rule {
  static constexpr char kName[] = "GradientDescent";
  static constexpr std::array kVariables = {"var"};
  static constexpr std::array kInputs = {"alpha", "delta"};
  static constexpr int kGradient = 1;
  static constexpr bool kHasSparseForm = false;

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool /*option*/, T rate) {
    run([=](T grad, T& var) { var -= grad * rate; });
  }
};

struct Momentum : Rule {
  static constexpr char kName[] = "Momentum";
  static constexpr std::array kVariables = {"var", "accum"};
  static constexpr std::array kInputs = {"lr", "grad", "momentum"};
  static constexpr int kGradient = 1;
  static constexpr const char* kOption = "use_nesterov";

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool nesterov, T rate, T momentum) {
    const auto step = [=](auto look_ahead) {
      return [=](T grad, T& var, T& velocity) {
        velocity = velocity * momentum + grad;
        var -= (look_ahead ? velocity * momentum + grad : velocity) * rate;
      };
    };
    nesterov ? run(step(std::true_type())) : run(step(std::false_type()));
  }
};

struct Adagrad : Rule {
  static constexpr char kName[] = "Adagrad";
  static constexpr std::array kVariables = {"var", "accum"};
  static constexpr std::array kInputs = {"lr", "grad"};
  static constexpr int kGradient = 1;
  static constexpr const char* kOption = "update_slots";
  static constexpr bool kOptionDefault = true;

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool update_slots, T rate) {
    const auto step = [=](auto accumulate) {
      return [=](T grad, T& var, T& squares) {
        if (accumulate) squares += grad * grad;
        var -= grad * rate / sqrt(squares);
      };
    };
    update_slots ? run(step(std::true_type())) : run(step(std::false_type()));
  }
};

struct Adam : Rule {
  static constexpr char kName[] = "Adam";
  static constexpr std::array kVariables = {"var", "m", "v"};
  static constexpr std::array kInputs = {"beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"};
  static constexpr int kGradient = 6;
  static constexpr const char* kOption = "use_nesterov";
  static constexpr bool kHasSparseForm = false;

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool nesterov, T beta1_power, T beta2_power, T rate, T beta1,
                                  T beta2, T epsilon) {
    const T one = 1;
    const T unbiased_rate = rate * sqrt(one - beta2_power) / (one - beta1_power);
    const auto step = [=](auto look_ahead) {
      return [=](T grad, T& var, T& mean, T& mean_square) {
        mean += (grad - mean) * (one - beta1);
        mean_square += (grad * grad - mean_square) * (one - beta2);
        const T direction = look_ahead ? grad * (one - beta1) + mean * beta1 : mean;
        var -= direction * unbiased_rate / (sqrt(mean_square) + epsilon);
      };
    };
    nesterov ? run(step(std::true_type())) : run(step(std::false_type()));
  }
};

struct RmsProp : Rule {
  static constexpr char kName[] = "RMSProp";
  static constexpr std::array kVariables = {"var", "ms", "mom"};
  static constexpr std::array kInputs = {"lr", "rho", "momentum", "epsilon", "grad"};
  static constexpr int kGradient = 4;

  // `center` is what the variance lacks of the mean square.
  template <class T>
  GM_HOST_DEVICE static auto Step(T rate, T decay, T momentum, T epsilon) {
    return [=](T grad, T& var, T& mean_square, T& velocity, T center = 0) {
      mean_square += (grad * grad - mean_square) * (T{1} - decay);
      velocity = velocity * momentum + grad * rate / sqrt(mean_square - center + epsilon);
      var -= velocity;
    };
  }
  GM_HOST_DEVICE static void With(const auto& run, bool /*option*/, auto... scalars) { run(Step(scalars...)); }
};

struct CenteredRmsProp : RmsProp {
  static constexpr char kName[] = "CenteredRMSProp";
  static constexpr std::array kVariables = {"var", "mg", "ms", "mom"};

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool /*option*/, T rate, T decay, T momentum, T epsilon) {
    run([decay, step = Step(rate, decay, momentum, epsilon)](T grad, T& var, T& mean, T& mean_square, T& velocity) {
      mean += (grad - mean) * (T{1} - decay);
      step(grad, var, mean_square, velocity, mean * mean);
    });
  }
};

// Follow The Regularized Leader, from McMahan et al., "Ad Click Prediction: a View from the Trenches" (KDD 2013).
struct FtrlWithShrinkage : Rule {
  using Types = FloatingTypes;
  static constexpr char kName[] = "FtrlV2";
  static constexpr std::array kVariables = {"var", "accum", "linear"};
  static constexpr std::array kInputs = {"grad", "lr", "l1", "l2", "l2_shrinkage", "lr_power"};
  static constexpr int kGradient = 0;
  static constexpr const char* kOption = "multiply_linear_by_lr";

  static const char* Complaint(bool sparse, bool scaled, std::span<const double> scalars) {
    if (!(scalars[0] > 0 || (scaled && scalars[0] == 0))) return "lr is not a positive scalar";
    for (const double strength : scalars.subspan(1, scalars.size() - 2)) {
      if (!(strength >= 0)) return "A regularization strength (l1, l2 or l2_shrinkage) is not a non-negative scalar";
    }
    // TensorFlow checks this only in the sparse form, and programs may rely on that.
    return !sparse || scalars.back() <= 0 ? nullptr : "lr_power is not a non-positive scalar";
  }

  // If `scaled`, `linear` is kept multiplied by the rate, which may then be zero.
  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool scaled, T rate, T l1, T l2, T shrinkage, T rate_power) {
    const T scale = scaled ? rate : 1;
    const T weight = scaled ? 1 : 1 / rate;
    const T threshold = l1 * scale;
    const auto step = [=](auto power) {
      return [=](T grad, T& var, T& squares, T& linear) {
        const T before = power(squares);
        squares += grad * grad;
        const T after = power(squares);
        linear += (grad + 2 * shrinkage * var) * scale - (after - before) * weight * var;
        const T unclipped = (std::copysign(threshold, linear) - linear) / (after * weight + 2 * l2 * scale);
        var = std::abs(linear) > threshold ? unclipped : 0;
      };
    };
    if (rate_power == T{-0.5}) return run(step([](T x) { return sqrt(x); }));
    run(step([=](T x) { return std::pow(x, -rate_power); }));
  }
};

struct Ftrl : FtrlWithShrinkage {
  static constexpr char kName[] = "Ftrl";
  static constexpr std::array kInputs = {"grad", "lr", "l1", "l2", "lr_power"};

  template <class T>
  GM_HOST_DEVICE static void With(const auto& run, bool scaled, T rate, T l1, T l2, T rate_power) {
    FtrlWithShrinkage::With(run, scaled, rate, l1, l2, T{0}, rate_power);
  }
};

using All = formula::List<GradientDescent, Momentum, Adagrad, Adam, RmsProp, CenteredRmsProp, Ftrl, FtrlWithShrinkage>;

}  // namespace graphmill::kernels::rule
