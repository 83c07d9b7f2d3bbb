#pragma once

#include <limits>

#include "kernels/math/transcendental_formulas.h"

namespace graphmill::kernels::formula {

struct Neg : Formula {
  static constexpr char kSignature[] = "Neg<T>(x: T) -> (y: T)";
  using Types = Union<InexactTypes, SignedTypes>;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return static_cast<T>(-Wrapping(x));
  }
};

struct Abs : Formula {
  static constexpr char kSignature[] = "Abs<T>(x: T) -> (y: T)";
  using Types = Union<FloatingTypes, SignedTypes>;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    if constexpr (std::integral<T>) {
      return x < 0 ? Neg()(x) : x;
    } else {
      return std::abs(x);
    }
  }
};

struct Sign : Formula {
  static constexpr char kSignature[] = "Sign<T>(x: T) -> (y: T)";
  using Types = Union<InexactTypes, SignedTypes>;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    if constexpr (Complex<T>) {
      return x == T{0} ? T{0} : x / std::abs(x);
    } else {
      return x > 0 ? T{1} : x < 0 ? T{-1} : x == 0 ? T{0} : x;
    }
  }
};

struct Square : Formula {
  static constexpr char kSignature[] = "Square<T>(x: T) -> (y: T)";
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return static_cast<T>(Wrapping(x) * Wrapping(x));
  }
};

struct Sqrt : Formula {
  static constexpr char kSignature[] = "Sqrt<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return std::sqrt(x);
  }
};

struct Rsqrt : Formula {
  static constexpr char kSignature[] = "Rsqrt<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return T{1} / std::sqrt(x);
  }
};

struct Reciprocal : Formula {
  static constexpr char kSignature[] = "Reciprocal<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return T{1} / x;
  }
};

struct Relu : Formula {
  static constexpr char kSignature[] = "Relu<T>(features: T) -> (activations: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return x < T{0} ? T{0} : x;
  }
};

struct Relu6 : Formula {
  static constexpr char kSignature[] = "Relu6<T>(features: T) -> (activations: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return x > T{6} ? T{6} : Relu()(x);
  }
};

struct Floor : Formula {
  static constexpr char kSignature[] = "Floor<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return std::floor(x);
  }
};

struct Ceil : Formula {
  static constexpr char kSignature[] = "Ceil<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return std::ceil(x);
  }
};

// A half goes to the even neighbour.
struct Round : Formula {
  static constexpr char kSignature[] = "Round<T>(x: T) -> (y: T)";
  using Types = Union<FloatingTypes, SignedTypes>;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    if constexpr (std::integral<T>) {
      return x;
    } else {
      return std::rint(x);
    }
  }
};

struct IsNan : Formula {
  static constexpr char kSignature[] = "IsNan<T>(x: T) -> (y: bool)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x) const {
    return x != x;
  }
};

struct IsInf : Formula {
  static constexpr char kSignature[] = "IsInf<T>(x: T) -> (y: bool)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x) const {
    return std::abs(x) > std::numeric_limits<T>::max();
  }
};

struct IsFinite : Formula {
  static constexpr char kSignature[] = "IsFinite<T>(x: T) -> (y: bool)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x) const {
    return std::abs(x) <= std::numeric_limits<T>::max();
  }
};

struct LogicalNot : Formula {
  static constexpr char kSignature[] = "LogicalNot(x: bool) -> (y: bool)";
  using Types = BoolType;
  GM_HOST_DEVICE bool operator()(bool x) const { return !x; }
};

struct Invert : Formula {
  static constexpr char kSignature[] = "Invert<T>(x: T) -> (y: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

struct Conj : Formula {
  static constexpr char kSignature[] = "Conj<T: type = complex64>(input: T) -> (output: T)";
  using Types = ComplexTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return Conjugate(x);
  }
};

struct Real : Formula {
  static constexpr char kSignature[] = "Real<T: type = complex64, Tout: floating = float>(input: T) -> (output: Tout)";
  using Types = ComplexTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(std::complex<T> x) const {
    return x.real();
  }
};

struct Imag : Formula {
  static constexpr char kSignature[] = "Imag<T: type = complex64, Tout: floating = float>(input: T) -> (output: Tout)";
  using Types = ComplexTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(std::complex<T> x) const {
    return x.imag();
  }
};

struct ComplexAbs : Formula {
  static constexpr char kSignature[] = "ComplexAbs<T: type = complex64, Tout: floating = float>(x: T) -> (y: Tout)";
  using Types = ComplexTypes;
  static constexpr double kNanos = 3;
  template <class T>
  GM_HOST_DEVICE T operator()(std::complex<T> x) const {
    return std::abs(x);
  }
};

struct Angle : Formula {
  static constexpr char kSignature[] = "Angle<T: type = complex64, Tout: floating = float>(input: T) -> (output: Tout)";
  using Types = ComplexTypes;
  static constexpr double kNanos = 10;
  template <class T>
  GM_HOST_DEVICE T operator()(std::complex<T> x) const {
    return std::arg(x);
  }
};

struct SquaredNorm : Formula {
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    if constexpr (Complex<T>) {
      return std::norm(x);
    } else {
      return Square()(x);
    }
  }
};

// Each of these has a loop for each of its types, and becomes an op if it has a signature.
using Unary =
    List<Neg, Abs, Sign, Square, Sqrt, Rsqrt, Reciprocal, Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh,
         Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Lgamma, Sigmoid, Softplus, Elu, Selu, Relu, Relu6, Floor, Ceil,
         Round, IsNan, IsInf, IsFinite, LogicalNot, Invert, Conj, Real, Imag, ComplexAbs, Angle, SquaredNorm>;

}  // namespace graphmill::kernels::formula
