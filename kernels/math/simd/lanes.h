#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <Eigen/Core>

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

  friend Lanes operator-(Lanes x) { return {Eigen::internal::pnegate(x.packet_), {}}; }
  friend Lanes operator+(Lanes x, Lanes y) { return {Eigen::internal::padd(x.packet_, y.packet_), {}}; }
  friend Lanes operator/(Lanes x, Lanes y) { return {Eigen::internal::pdiv(x.packet_, y.packet_), {}}; }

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

 private:
  // Where there are no vector registers, a Packet is a T.
  struct FromPacket {};
  Lanes(Packet packet, FromPacket /*tag*/) : packet_(packet) {}

  // Eigen's vector form of a function if it has one, and otherwise its scalar form on each lane.
  template <class Function>
  Lanes Apply() const {
    if constexpr (Eigen::internal::functor_traits<Function>::PacketAccess) {
      return {Function().packetOp(packet_), {}};
    } else {
      T values[kCount];
      Store(values);
      for (T& value : values) value = Function()(value);
      return Load(values);
    }
  }

  Packet packet_;
};

}  // namespace graphmill::kernels
