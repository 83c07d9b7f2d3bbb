#pragma once

#include <limits>

#include "kernels/math/gradient_formulas.h"
#include "kernels/math/logic_formulas.h"
#include "kernels/math/unary_formulas.h"

namespace graphmill::kernels::formula {

// A formula with Accepts() is never given a `y` that it refuses. The op fails with kRefusal instead.
struct Division : Formula {
  static constexpr double kNanos = 0.5;
  static constexpr char kRefusal[] = "Integer division by zero";
  template <std::integral T>
  GM_HOST_DEVICE static bool Accepts(T y) {
    return y != 0;
  }
};

struct Add : Formula {
  static constexpr char kSignature[] = "Add<T>(x: T, y: T) -> (z: T)";
  using Types = Union<NumericTypes, graphmill::Types<std::string>>;
  template <class T>
  GM_HOST_DEVICE T operator()(const T& x, const T& y) const {
    return static_cast<T>(Wrapping(x) + Wrapping(y));
  }
};

struct Sub : Formula {
  static constexpr char kSignature[] = "Sub<T>(x: T, y: T) -> (z: T)";
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) - Wrapping(y));
  }
};

struct Mul : Formula {
  static constexpr char kSignature[] = "Mul<T>(x: T, y: T) -> (z: T)";
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (Complex<T>) {
      // The standard product looks for infinities to recover from NaNs, which keeps a loop from vectorising.
      return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
    } else {
      return static_cast<T>(Wrapping(x) * Wrapping(y));
    }
  }
};

struct Div : Division {
  static constexpr char kSignature[] = "Div<T>(x: T, y: T) -> (z: T)";
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::signed_integral<T>) {
      if (y == -1) return Neg()(x);  // The processor traps on the lowest integer over -1.
    }
    return static_cast<T>(x / y);
  }
};

struct TruncateDiv : Division {
  static constexpr char kSignature[] = "TruncateDiv<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::integral<T>) {
      return Div()(x, y);
    } else {
      return std::trunc(x / y);
    }
  }
};

// The remainder has the sign of the dividend, as in C.
struct TruncateMod : Division {
  static constexpr char kSignature[] = "TruncateMod<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::integral<T>) {
      return Sub()(x, Mul()(Div()(x, y), y));
    } else {
      return std::fmod(x, y);
    }
  }
};

// The remainder has the sign of the divisor, as in Python.
struct FloorMod : Division {
  static constexpr char kSignature[] = "FloorMod<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    const T rest = TruncateMod()(x, y);
    return rest != 0 && (rest < T{0}) != (y < T{0}) ? static_cast<T>(rest + y) : rest;
  }
};

struct FloorDiv : Division {
  static constexpr char kSignature[] = "FloorDiv<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    const T quotient = Div()(x, y);
    if constexpr (std::integral<T>) {
      const bool rounded_up = Mul()(quotient, y) != x && (x < T{0}) != (y < T{0});
      return rounded_up ? static_cast<T>(quotient - 1) : quotient;
    } else {
      return std::floor(quotient);
    }
  }
};

struct Pow : Transcendental {
  static constexpr char kSignature[] = "Pow<T>(x: T, y: T) -> (z: T)";
  using Types = Union<InexactTypes, SignedTypes>;
  static constexpr double kNanos = 2;
  static constexpr char kRefusal[] = "Integers to negative integer powers are not allowed";
  template <std::integral T>
  GM_HOST_DEVICE static bool Accepts(T y) {
    return y >= 0;
  }
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::integral<T>) {
      T power = 1;
      for (; y > 0; y >>= 1, x = Square()(x)) {
        if (y & 1) power = Mul()(power, x);
      }
      return power;
    } else if constexpr (Complex<T>) {
      return y == T{0} ? T{1} : std::pow(x, y);
    } else {
      return pow(x, y);
    }
  }
};

// These two give 0 if y is 0, whatever x is.
struct MulNoNan : Formula {
  static constexpr char kSignature[] = "MulNoNan<T>(x: T, y: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return y == T{0} ? T{0} : x * y;
  }
};

struct DivNoNan : Formula {
  static constexpr char kSignature[] = "DivNoNan<T>(x: T, y: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return y == T{0} ? T{0} : x / y;
  }
};

// These three give 0 if x is 0, whatever y is.
struct Xdivy : Formula {
  static constexpr char kSignature[] = "Xdivy<T>(x: T, y: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return x == T{0} ? T{0} : x / y;
  }
};

struct Xlogy : Transcendental {
  static constexpr char kSignature[] = "Xlogy<T>(x: T, y: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return Where(x == T{0}, T{0}, x * log(y));
  }
};

struct Xlog1py : Transcendental {
  static constexpr char kSignature[] = "Xlog1py<T>(x: T, y: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return Where(x == T{0}, T{0}, x * log1p(y));
  }
};

struct Atan2 : Transcendental {
  static constexpr char kSignature[] = "Atan2<T>(y: T, x: T) -> (z: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T x) const {
    return atan2(y, x);
  }
};

struct SquaredDifference : Formula {
  static constexpr char kSignature[] = "SquaredDifference<T>(x: T, y: T) -> (z: T)";
  using Types = Union<InexactTypes, graphmill::Types<int32_t, int64_t>>;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return SquaredNorm()(Sub()(x, y));
  }
};

struct MakeComplex : Formula {
  static constexpr char kSignature[] =
      "Complex<T: type = float, Tout: complex = complex64>(real: T, imag: T) -> (out: Tout)";
  using Types = graphmill::Types<float, double>;
  template <class T>
  GM_HOST_DEVICE std::complex<T> operator()(T real, T imag) const {
    return {real, imag};
  }
};

// These two give NaN if either side is NaN.
struct Maximum : Formula {
  static constexpr char kSignature[] = "Maximum<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    const T greater = x < y ? y : x;
    return y != y ? y : greater;
  }
};

struct Minimum : Formula {
  static constexpr char kSignature[] = "Minimum<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    const T lesser = y < x ? y : x;
    return y != y ? y : lesser;
  }
};

// These two ignore a bound of NaN, and bound each part of a complex number.
struct AtMost : Formula {
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T bound) const {
    if constexpr (Complex<T>) {
      return {(*this)(x.real(), bound.real()), (*this)(x.imag(), bound.imag())};
    } else {
      return bound < x ? bound : x;
    }
  }
};

struct AtLeast : Formula {
  using Types = NumericTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T bound) const {
    if constexpr (Complex<T>) {
      return {(*this)(x.real(), bound.real()), (*this)(x.imag(), bound.imag())};
    } else {
      return x < bound ? bound : x;
    }
  }
};

// Each of these has a loop for each of its types, and becomes an op if it has a signature.
using Binary = List<Add, Sub, Mul, Div, TruncateDiv, TruncateMod, FloorMod, FloorDiv, Pow, MulNoNan, DivNoNan, Xdivy,
                    Xlogy, Xlog1py, Atan2, SquaredDifference, MakeComplex, Maximum, Minimum, AtMost, AtLeast, Equal,
                    NotEqual, Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, BitwiseAnd, BitwiseOr,
                    BitwiseXor, LeftShift, RightShift, SigmoidGrad, TanhGrad, SqrtGrad, RsqrtGrad, ReciprocalGrad,
                    ReluGrad, Relu6Grad, EluGrad, SeluGrad, SoftplusGrad, LeakySlope>;

// Those that can also reduce a run of elements to one.
using Reducers = List<Add, Mul, Maximum, Minimum, LogicalAnd, LogicalOr>;

// What reducing no elements gives.
template <class Reducer, class T>
GM_HOST_DEVICE T Identity() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::same_as<Reducer, Maximum>) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  } else if constexpr (std::same_as<Reducer, Minimum>) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else {
    return static_cast<T>(std::same_as<Reducer, Mul> || std::same_as<Reducer, LogicalAnd> ? 1 : 0);
  }
}

}  // namespace graphmill::kernels::formula
