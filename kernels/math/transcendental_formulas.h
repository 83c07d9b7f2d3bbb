#pragma once

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

struct Exp : Transcendental {
  static constexpr char kSignature[] = "Exp<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return exp(x);
  }
};

struct Log : Transcendental {
  static constexpr char kSignature[] = "Log<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return log(x);
  }
};

struct Sin : Transcendental {
  static constexpr char kSignature[] = "Sin<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return sin(x);
  }
};

struct Cos : Transcendental {
  static constexpr char kSignature[] = "Cos<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return cos(x);
  }
};

struct Tanh : Transcendental {
  static constexpr char kSignature[] = "Tanh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return tanh(x);
  }
};

struct Expm1 : Transcendental {
  static constexpr char kSignature[] = "Expm1<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return expm1(x);
  }
};

struct Log1p : Transcendental {
  static constexpr char kSignature[] = "Log1p<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return log1p(x);
  }
};

struct Tan : Transcendental {
  static constexpr char kSignature[] = "Tan<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return tan(x);
  }
};

struct Asin : Transcendental {
  static constexpr char kSignature[] = "Asin<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return asin(x);
  }
};

struct Acos : Transcendental {
  static constexpr char kSignature[] = "Acos<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return acos(x);
  }
};

struct Atan : Transcendental {
  static constexpr char kSignature[] = "Atan<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return atan(x);
  }
};

struct Sinh : Transcendental {
  static constexpr char kSignature[] = "Sinh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return sinh(x);
  }
};

struct Cosh : Transcendental {
  static constexpr char kSignature[] = "Cosh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return cosh(x);
  }
};

struct Asinh : Transcendental {
  static constexpr char kSignature[] = "Asinh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return asinh(x);
  }
};

struct Acosh : Transcendental {
  static constexpr char kSignature[] = "Acosh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return acosh(x);
  }
};

struct Atanh : Transcendental {
  static constexpr char kSignature[] = "Atanh<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return atanh(x);
  }
};

struct Erf : Transcendental {
  static constexpr char kSignature[] = "Erf<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return erf(x);
  }
};

struct Erfc : Transcendental {
  static constexpr char kSignature[] = "Erfc<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return erfc(x);
  }
};

struct Lgamma : Formula {
  static constexpr char kSignature[] = "Lgamma<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  static constexpr double kNanos = 15;
#ifdef __CUDACC__
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return std::lgamma(x);
  }
#else
  // std::lgamma() writes the sign to a global, which threads would race for.
  GM_HOST_DEVICE float operator()(float x) const {
    int sign = 0;
    return lgammaf_r(x, &sign);
  }
  GM_HOST_DEVICE double operator()(double x) const {
    int sign = 0;
    return lgamma_r(x, &sign);
  }
#endif
};

struct Sigmoid : Transcendental {
  static constexpr char kSignature[] = "Sigmoid<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return T{1} / (T{1} + exp(-x));
  }
};

// log(1 + exp(x)), in a form that cannot overflow.
struct Softplus : Transcendental {
  static constexpr char kSignature[] = "Softplus<T>(features: T) -> (activations: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return Where(x < T{0}, T{0}, x) + log1p(exp(-abs(x)));
  }
};

struct Elu : Transcendental {
  static constexpr char kSignature[] = "Elu<T>(features: T) -> (activations: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return Where(x < T{0}, expm1(-abs(x)), x);
  }
};

struct Selu : Transcendental {
  static constexpr char kSignature[] = "Selu<T>(features: T) -> (activations: T)";
  using Types = FloatingTypes;
  static constexpr double kScale = 1.0507009873554805;
  static constexpr double kScaledAlpha = 1.7580993408473768;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return Where(x < T{0}, T(kScaledAlpha) * expm1(-abs(x)), T(kScale) * x);
  }
};

}  // namespace graphmill::kernels::formula
