#pragma once

#include <limits>

#include "kernels/math/unary_formulas.h"

namespace graphmill::kernels::formula {

// The inputs are broadcast against each other, unless the formula is a Gradient.
struct Gradient : Formula {};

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
    return static_cast<T>(Wrapping(x) * Wrapping(y));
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

// The remainder has the sign of the divisor, as in Python.
struct FloorMod : Division {
  static constexpr char kSignature[] = "FloorMod<T>(x: T, y: T) -> (z: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    T rest;
    if constexpr (std::integral<T>) {
      rest = Sub()(x, Mul()(Div()(x, y), y));
    } else {
      rest = std::fmod(x, y);
    }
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

struct Pow : Formula {
  static constexpr char kSignature[] = "Pow<T>(x: T, y: T) -> (z: T)";
  using Types = Union<InexactTypes, SignedTypes>;
  static constexpr double kNanos = 5;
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
      return std::pow(x, y);
    }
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

struct Equal : Formula {
  static constexpr char kSignature[] = "Equal<T, incompatible_shape_error: bool = true>(x: T, y: T) -> (z: bool)";
  using Types = Union<PlainTypes, graphmill::Types<std::string>>;
  static constexpr bool kIfShapesClash = false;
  template <class T>
  GM_HOST_DEVICE bool operator()(const T& x, const T& y) const {
    return x == y;
  }
};

struct NotEqual : Formula {
  static constexpr char kSignature[] = "NotEqual<T, incompatible_shape_error: bool = true>(x: T, y: T) -> (z: bool)";
  using Types = Union<PlainTypes, graphmill::Types<std::string>>;
  static constexpr bool kIfShapesClash = true;
  template <class T>
  GM_HOST_DEVICE bool operator()(const T& x, const T& y) const {
    return x != y;
  }
};

struct Less : Formula {
  static constexpr char kSignature[] = "Less<T>(x: T, y: T) -> (z: bool)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x, T y) const {
    return x < y;
  }
};

struct LessEqual : Formula {
  static constexpr char kSignature[] = "LessEqual<T>(x: T, y: T) -> (z: bool)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x, T y) const {
    return x <= y;
  }
};

struct Greater : Formula {
  static constexpr char kSignature[] = "Greater<T>(x: T, y: T) -> (z: bool)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x, T y) const {
    return x > y;
  }
};

struct GreaterEqual : Formula {
  static constexpr char kSignature[] = "GreaterEqual<T>(x: T, y: T) -> (z: bool)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE bool operator()(T x, T y) const {
    return x >= y;
  }
};

struct LogicalAnd : Formula {
  static constexpr char kSignature[] = "LogicalAnd(x: bool, y: bool) -> (z: bool)";
  using Types = BoolType;
  GM_HOST_DEVICE bool operator()(bool x, bool y) const { return x && y; }
};

struct LogicalOr : Formula {
  static constexpr char kSignature[] = "LogicalOr(x: bool, y: bool) -> (z: bool)";
  using Types = BoolType;
  GM_HOST_DEVICE bool operator()(bool x, bool y) const { return x || y; }
};

struct BitwiseAnd : Formula {
  static constexpr char kSignature[] = "BitwiseAnd<T>(x: T, y: T) -> (z: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return x & y;
  }
};

struct BitwiseOr : Formula {
  static constexpr char kSignature[] = "BitwiseOr<T>(x: T, y: T) -> (z: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return x | y;
  }
};

struct BitwiseXor : Formula {
  static constexpr char kSignature[] = "BitwiseXor<T>(x: T, y: T) -> (z: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return x ^ y;
  }
};

struct SigmoidGrad : Gradient {
  static constexpr char kSignature[] = "SigmoidGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy * Conjugate(y * (T{1} - y));
  }
};

struct TanhGrad : Gradient {
  static constexpr char kSignature[] = "TanhGrad<T>(y: T, dy: T) -> (z: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T y, T dy) const {
    return dy * Conjugate(T{1} - y * y);
  }
};

// A product rather than a choice, so that a gradient of NaN stays NaN.
struct ReluGrad : Gradient {
  static constexpr char kSignature[] = "ReluGrad<T>(gradients: T, features: T) -> (backprops: T)";
  using Types = RealTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T dy, T x) const {
    return Mul()(dy, x > T{0} ? T{1} : T{0});
  }
};

// Each of these becomes an op, with a loop for each of its types.
using Binary =
    List<Add, Sub, Mul, Div, FloorMod, FloorDiv, Pow, Maximum, Minimum, Equal, NotEqual, Less, LessEqual, Greater,
         GreaterEqual, LogicalAnd, LogicalOr, BitwiseAnd, BitwiseOr, BitwiseXor, SigmoidGrad, TanhGrad, ReluGrad>;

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
