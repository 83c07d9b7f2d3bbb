#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <Eigen/Core>

#include "kernels/math/simd/vector_libm.h"

namespace graphmill::kernels {

// A vector register full of floats or doubles, on which a transcendental formula runs as it does on one number.
template <class T>
class Lanes {
 public:
  using Packet = typename Eigen::internal::packet_traits<T>::type;
  static constexpr int64_t kCount = Eigen::internal::packet_traits<T>::size;

  explicit Lanes(T value) : packet_(Eigen::internal::pset1<Packet>(value)) {}
  static Lanes Load(const T* from) { return {Eigen::internal::ploadu<Packet>(from), {}}; }
  void Store(T* to) const { Eigen::internal::pstoreu(to, packet_); }

  // The same for at most `count` elements. Spare lanes repeat the first, lest they send a function down a slow path.
  static Lanes Load(const T* from, int64_t count) {
    if (count >= kCount) [[likely]]
      return Load(from);
    T values[kCount];
    Lanes(*from).Store(values);
    CopyFew(from, count, values);
    return Load(values);
  }
  void Store(T* to, int64_t count) const {
    if (count >= kCount) [[likely]]
      return Store(to);
    T values[kCount];
    Store(values);
    CopyFew(values, count, to);
  }

  friend Lanes operator-(Lanes x) { return {Eigen::internal::pnegate(x.packet_), {}}; }
  friend Lanes operator+(Lanes x, Lanes y) { return {Eigen::internal::padd(x.packet_, y.packet_), {}}; }
  friend Lanes operator-(Lanes x, Lanes y) { return {Eigen::internal::psub(x.packet_, y.packet_), {}}; }
  friend Lanes operator*(Lanes x, Lanes y) { return {Eigen::internal::pmul(x.packet_, y.packet_), {}}; }
  friend Lanes operator/(Lanes x, Lanes y) { return {Eigen::internal::pdiv(x.packet_, y.packet_), {}}; }
  friend Lanes abs(Lanes x) { return {Eigen::internal::pabs(x.packet_), {}}; }

  // A comparison gives a mask for Where().
  friend Lanes operator<(Lanes x, Lanes y) { return {Eigen::internal::pcmp_lt(x.packet_, y.packet_), {}}; }
  friend Lanes operator==(Lanes x, Lanes y) { return {Eigen::internal::pcmp_eq(x.packet_, y.packet_), {}}; }
  friend Lanes Where(Lanes mask, Lanes then, Lanes otherwise) {
    return {Eigen::internal::pselect(mask.packet_, then.packet_, otherwise.packet_), {}};
  }

  // Eigen clamps the argument, so by itself it never gives 0.
  friend Lanes exp(Lanes x) {
    const Lanes least(std::is_same_v<T, float> ? T{-88.72} : T{-709.43});
    const Packet underflows = Eigen::internal::pcmp_lt(x.packet_, least.packet_);
    return {Eigen::internal::pandnot(x.Apply<Eigen::internal::scalar_exp_op<T>>().packet_, underflows), {}};
  }
  friend Lanes log(Lanes x) { return x.Apply<Eigen::internal::scalar_log_op<T>>(); }
  friend Lanes sin(Lanes x) { return x.Apply<Eigen::internal::scalar_sin_op<T>>(); }
  friend Lanes cos(Lanes x) { return x.Apply<Eigen::internal::scalar_cos_op<T>>(); }
  friend Lanes tanh(Lanes x) { return x.Apply<Eigen::internal::scalar_tanh_op<T>>(); }
  friend Lanes acos(Lanes x) {
    return x.Each([](T v) { return std::acos(v); });
  }
  friend Lanes acosh(Lanes x) {
    return x.Each([](T v) { return std::acosh(v); });
  }
  friend Lanes asin(Lanes x) {
    return x.Each([](T v) { return std::asin(v); });
  }
  friend Lanes asinh(Lanes x) {
    return x.Each([](T v) { return std::asinh(v); });
  }
  friend Lanes atan(Lanes x) {
    return x.Each([](T v) { return std::atan(v); });
  }
  friend Lanes atanh(Lanes x) {
    return x.Each([](T v) { return std::atanh(v); });
  }
  friend Lanes cosh(Lanes x) {
    return x.Each([](T v) { return std::cosh(v); });
  }
  friend Lanes erf(Lanes x) {
    return x.Each([](T v) { return std::erf(v); });
  }
  friend Lanes erfc(Lanes x) {
    if constexpr (std::is_same_v<T, float>) return x.FloatErfc();
    return x.Each([](T v) { return std::erfc(v); });
  }
  friend Lanes expm1(Lanes x) {
    return x.Each([](T v) { return std::expm1(v); });
  }
  friend Lanes log1p(Lanes x) {
    return x.Each([](T v) { return std::log1p(v); });
  }
  friend Lanes sinh(Lanes x) {
    return x.Each([](T v) { return std::sinh(v); });
  }
  friend Lanes tan(Lanes x) {
    return x.Each([](T v) { return std::tan(v); });
  }
  friend Lanes atan2(Lanes y, Lanes x) {
    return y.Each(x, [](T v, T w) { return std::atan2(v, w); });
  }

  // glibc takes negative bases one at a time, and (-x)^2 is common.
  friend Lanes pow(Lanes x, Lanes y) {
    const Lanes half = y * Lanes(0.5);
    const Lanes even = half == half.Floor();
    const Lanes whole = y == y.Floor();
    const Lanes base = Where(whole, abs(x), x);
    const Lanes power = base.Each(y, [](T v, T w) { return std::pow(v, w); });
    const Packet sign = Eigen::internal::pxor(x.packet_, base.packet_);
    return {Eigen::internal::pxor(power.packet_, Eigen::internal::pandnot(sign, even.packet_)), {}};
  }

 private:
  // Where there are no vector registers, a Packet is a T.
  struct FromPacket {};
  Lanes(Packet packet, FromPacket /*tag*/) : packet_(packet) {}

  // Eigen's vector form of a function if it has one, and otherwise glibc's.
  template <class Function>
  Lanes Apply() const {
    if constexpr (Eigen::internal::functor_traits<Function>::PacketAccess) {
      return {Function().packetOp(packet_), {}};
    } else {
      return Each(Function());
    }
  }

  template <class Function>
  Lanes Each(Function function) const {
    return Each(*this, [function](T v, T /*unused*/) { return function(v); });
  }

  template <class Function>
  Lanes Each(Lanes other, Function function) const {
    T values[kCount];
    T others[kCount];
    Store(values);
    other.Store(others);
#pragma omp simd simdlen(kCount)
    for (int64_t i = 0; i < kCount; ++i) values[i] = function(values[i], others[i]);
    return Load(values);
  }

  static Lanes MultiplyAdd(Lanes x, Lanes y, Lanes z) {
    return {Eigen::internal::pmadd(x.packet_, y.packet_, z.packet_), {}};
  }

  // Twice as fast as glibc's, which gathers from a table. With t = 3 / (3 + x), erfc(x) is exp(-x^2) * t * P(t) from
  // 0 until it underflows, and this least-squares fit of P is exact at 0 and within 1.8e-7 elsewhere.
  Lanes FloatErfc() const {
    constexpr int kTerms = 8;
    constexpr float kHighestFirst[kTerms] = {-0.125634223F, 0.40557611F,  -0.270953774F, 0.344130367F,
                                             0.0779200718F, 0.194796234F, 0.185996786F,  0.188168421F};
    const Lanes x(Eigen::internal::pmin(abs(*this).packet_, Lanes(11).packet_), {});
    const Lanes t = Lanes(3) / (Lanes(3) + x);
    Lanes fit(kHighestFirst[0]);
#pragma GCC unroll 8
    for (int i = 1; i < kTerms; ++i) fit = MultiplyAdd(fit, t, Lanes(kHighestFirst[i]));
    // exp() magnifies what rounding takes from x^2. The leading bits of x have an exact square, and so reveal that.
    const Lanes exponent = -x * x;
    const Lanes leading = x + Lanes(1 << 15) - Lanes(1 << 15);
    const Lanes lost = MultiplyAdd(x - leading, x + leading, MultiplyAdd(leading, leading, exponent));
    const Lanes tail = exp(exponent) * ((Lanes(1) - lost) * t * fit);
    return Where(*this < Lanes(0), Lanes(2) - tail, tail);
  }

  Lanes Floor() const { return {Eigen::internal::pfloor(packet_), {}}; }

  // In this form it is one masked move where the processor has those, and never a call.
  static void CopyFew(const T* from, int64_t count, T* to) {
#pragma omp simd
    for (int i = 0; i < kCount; ++i) {
      if (i < static_cast<int>(count)) to[i] = from[i];
    }
  }

  Packet packet_;
};

}  // namespace graphmill::kernels
