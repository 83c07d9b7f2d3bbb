#pragma once

// The binary formulas that compare, and those that work on truth values and bits.

#include "kernels/math/formula.h"

namespace graphmill::kernels::formula {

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

// A shift by less than nothing, or by the whole width or more, goes only as far as it can.
template <class T>
GM_HOST_DEVICE T ShiftDistance(T y) {
  constexpr T kMost = 8 * sizeof(T) - 1;
  return y > kMost ? kMost : y > 0 ? y : T{0};
}

struct LeftShift : Formula {
  static constexpr char kSignature[] = "LeftShift<T>(x: T, y: T) -> (z: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) << ShiftDistance(y));
  }
};

struct RightShift : Formula {
  static constexpr char kSignature[] = "RightShift<T>(x: T, y: T) -> (z: T)";
  using Types = IntegerTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(x >> ShiftDistance(y));
  }
};

}  // namespace graphmill::kernels::formula
