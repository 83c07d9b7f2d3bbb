#pragma once

// The binary formulas that carry a gradient back through a unary one.

#include "kernels/math/transcendental_formulas.h"

namespace graphmill::kernels::formula {

struct Gradient : Formula {
  static constexpr bool kBroadcasts = false;
};

// Unlike the next three, these two leave it to the caller to conjugate y.
struct SigmoidGrad : Gradient {
  static constexpr char kSignature[] = "SigmoidGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy * y * (T{1} - y);
  }
};

struct TanhGrad : Gradient {
  static constexpr char kSignature[] = "TanhGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy * (T{1} - y * y);
  }
};

// These three give 0 for a gradient of 0, even where the slope is infinite.
struct SqrtGrad : Gradient {
  static constexpr char kSignature[] = "SqrtGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy == T{0} ? T{0} : T{0.5} * dy / Conjugate(y);
  }
};

struct RsqrtGrad : Gradient {
  static constexpr char kSignature[] = "RsqrtGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy == T{0} ? T{0} : T{-0.5} * (dy * Conjugate(y)) * Conjugate(y * y);
  }
};

struct ReciprocalGrad : Gradient {
  static constexpr char kSignature[] = "ReciprocalGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy == T{0} ? T{0} : -dy * Conjugate(y * y);
  }
};

// These two multiply rather than choose, so that a gradient of NaN stays NaN.
struct ReluGrad : Gradient {
  static constexpr char kSignature[] = "ReluGrad<T>(gradients: T, features: T) -> (backprops: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T x) const {
    return static_cast<T>(dy * (x > T{0} ? T{1} : T{0}));
  }
};

struct Relu6Grad : Gradient {
  static constexpr char kSignature[] = "Relu6Grad<T>(gradients: T, features: T) -> (backprops: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T x) const {
    return ReluGrad()(dy, x < T{6} ? x : T{0});
  }
};

struct EluGrad : Gradient {
  static constexpr char kSignature[] = "EluGrad<T>(gradients: T, outputs: T) -> (backprops: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T y) const {
    return dy * (y < 0 ? y + 1 : 1);
  }
};

struct SeluGrad : Gradient {
  static constexpr char kSignature[] = "SeluGrad<T>(gradients: T, outputs: T) -> (backprops: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T y) const {
    return dy * (y < 0 ? y + T{Selu::kScaledAlpha} : T{Selu::kScale});
  }
};

struct SoftplusGrad : Transcendental {
  static constexpr char kSignature[] = "SoftplusGrad<T>(gradients: T, features: T) -> (backprops: T)";
  using Types = FloatingTypes;
  static constexpr bool kBroadcasts = false;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T x) const {
    return dy / (T{1} + exp(-x));
  }
};

// The derivative of LeakyRelu.
struct LeakySlope : Formula {
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T alpha) const {
    return x > 0 ? 1 : alpha;
  }
};

}  // namespace graphmill::kernels::formula
