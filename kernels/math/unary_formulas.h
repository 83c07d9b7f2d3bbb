#pragma once

#include "kernels/math/formula.h"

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

struct Sigmoid : Transcendental {
  static constexpr char kSignature[] = "Sigmoid<T>(x: T) -> (y: T)";
  using Types = InexactTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return T{1} / (T{1} + exp(-x));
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

struct Floor : Formula {
  static constexpr char kSignature[] = "Floor<T>(x: T) -> (y: T)";
  using Types = FloatingTypes;
  template <class T>
  GM_HOST_DEVICE T operator()(T x) const {
    return std::floor(x);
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

// Each of these becomes an op, with a loop for each of its types.
using Unary = List<Neg, Abs, Sign, Square, Sqrt, Rsqrt, Reciprocal, Exp, Log, Sin, Cos, Tanh, Sigmoid, Relu, Floor,
                   LogicalNot, Invert, Conj>;

}  // namespace graphmill::kernels::formula
