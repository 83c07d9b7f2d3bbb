#pragma once

// What the formulas of elementwise ops are made of. A formula is a struct with
//
//   kSignature   the op's signature, unless the formula is only a part of other ops
//   Types        both the constraint on T and the list of loops to build
//   operator()   the result for one element. Loops widen half and bfloat16 to float, so it never sees those.
//
// These headers include no Abseil, protobuf or Eigen, so that any compiler for any device reads them cheaply.

#include <cmath>
#include <complex>
#include <concepts>
#include <type_traits>

#include "common/dtype.h"

#ifdef __CUDACC__
#define GM_HOST_DEVICE __host__ __device__
#else
#define GM_HOST_DEVICE
#endif

namespace graphmill::kernels::formula {

// The defaults of every formula.
struct Formula {
  // Rough time for one element, beyond that of loading and storing it.
  static constexpr double kNanos = 0;
  // Whether two inputs may differ in shape.
  static constexpr bool kBroadcasts = true;
};

// Needs functions that the compiler cannot vectorise, so the CPU passes it whole registers (see simd/lanes.h). It
// must not branch, but may choose with Where().
struct Transcendental : Formula {
  static constexpr double kNanos = 0.4;
};

template <class... Formulas>
struct List {
  static constexpr int kSize = sizeof...(Formulas);

  template <class F>
  requires(std::same_as<F, Formulas> || ...) static constexpr int kIndexOf = [] {
    int index = 0;
    static_cast<void>(((std::same_as<F, Formulas> || (++index, false)) || ...));
    return index;
  }();

  // Calls `visit.operator()<F>()` for each formula.
  template <class Visitor>
  static void ForEach(const Visitor& visit) {
    (visit.template operator()<Formulas>(), ...);
  }
};

using InexactTypes = Union<FloatingTypes, ComplexTypes>;
using BoolType = Types<bool>;

template <class T>
concept Complex = ComplexTypes::kSet.contains(kDTypeOf<T>);

template <class T>
concept HalfPrecision = std::same_as<T, Half> || std::same_as<T, BFloat16>;

// The type in which arithmetic on T is done.
template <class T>
using Computed = std::conditional_t<HalfPrecision<T>, float, T>;

// An integer as an unsigned one, on which overflow is defined; anything else as it is.
template <class T>
GM_HOST_DEVICE decltype(auto) Wrapping(const T& x) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<decltype(+x)>>(x);
  } else {
    return (x);
  }
}

template <class T>
GM_HOST_DEVICE T Conjugate(T x) {
  if constexpr (Complex<T>) {
    return conj(x);
  } else {
    return x;
  }
}

// Formulas call the rest unqualified, so that a register's own overloads are found too.
using std::abs;
using std::acos;
using std::acosh;
using std::asin;
using std::asinh;
using std::atan;
using std::atan2;
using std::atanh;
using std::cos;
using std::cosh;
using std::erf;
using std::erfc;
using std::exp;
using std::expm1;
using std::log;
using std::log1p;
using std::pow;
using std::sin;
using std::sinh;
using std::tan;
using std::tanh;

template <class T>
GM_HOST_DEVICE T Where(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

// The standard library lacks these two. Both stay precise near 0.
template <class T>
GM_HOST_DEVICE std::complex<T> expm1(std::complex<T> z) {
  if (!(abs(z) < 1)) return exp(z) - T{1};
  const T half_sine = sin(z.imag() / 2);
  return {expm1(z.real()) * cos(z.imag()) - 2 * half_sine * half_sine, exp(z.real()) * sin(z.imag())};
}

template <class T>
GM_HOST_DEVICE std::complex<T> log1p(std::complex<T> z) {
  if (!(abs(z) < T{0.5})) return log(T{1} + z);
  return {log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, atan2(z.imag(), 1 + z.real())};
}

}  // namespace graphmill::kernels::formula
