// The loops that the compiler cannot vectorise by itself. The last few elements go through a register too, so that a
// result never depends on the element's position.

#include "kernels/math/simd/install.h"
#include "kernels/math/simd/lanes.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

template <class F, class T>
[[gnu::flatten]] void MapLanes(const void* input, void* output, int64_t count) {
  const T* x = static_cast<const T*>(input);
  T* y = static_cast<T*>(output);
  for (int64_t i = 0; i < count; i += Lanes<T>::kCount) F()(Lanes<T>::Load(x + i, count - i)).Store(y + i, count - i);
}

template <class F, class T>
[[gnu::flatten]] bool CombineLanes(const void* left, int64_t x_step, const void* right, int64_t y_step, void* result,
                                   int64_t count) {
  const T* x = static_cast<const T*>(left);
  const T* y = static_cast<const T*>(right);
  T* z = static_cast<T*>(result);
  for (int64_t i = 0; i < count; i += Lanes<T>::kCount) {
    const auto load = [&](const T* from, int64_t step) {
      return step == 0 ? Lanes<T>(*from) : Lanes<T>::Load(from + i, count - i);
    };
    F()(load(x, x_step), load(y, y_step)).Store(z + i, count - i);
  }
  return true;
}

// Takes the parts apart a tile at a time. Elements that may overflow, or are not finite, go to the standard library.
void ComplexExp(const void* input, void* output, int64_t count) {
  constexpr int64_t kTile = 256;
  const auto* x = static_cast<const Complex64*>(input);
  auto* y = static_cast<Complex64*>(output);
  float moduli[kTile];
  float cosines[kTile];
  float sines[kTile];
  for (; count > 0; count -= kTile, x += kTile, y += kTile) {
    const int64_t size = std::min(kTile, count);
    for (int64_t i = 0; i < size; ++i) {
      moduli[i] = x[i].real();
      sines[i] = x[i].imag();
    }
    MapLanes<formula::Exp, float>(moduli, moduli, size);
    MapLanes<formula::Cos, float>(sines, cosines, size);
    MapLanes<formula::Sin, float>(sines, sines, size);
    for (int64_t i = 0; i < size; ++i) {
      const bool ordinary = std::abs(x[i].real()) < 87 && std::isfinite(x[i].imag());
      y[i] = ordinary ? Complex64(moduli[i] * cosines[i], moduli[i] * sines[i]) : std::exp(x[i]);
    }
  }
}

// Converts between float and one of Eigen's 16-bit types, which have the same bits as ours.
template <class From, class To>
[[gnu::flatten]] void Convert(const void* input, void* output, int64_t count) {
  const auto* x = static_cast<const From*>(input);
  auto* y = static_cast<To*>(output);
  int64_t i = 0;
#ifdef EIGEN_VECTORIZE_AVX
  using FromPacket = typename Eigen::internal::packet_traits<From>::type;
  using ToPacket = typename Eigen::internal::packet_traits<To>::type;
  for (; i + Lanes<float>::kCount <= count; i += Lanes<float>::kCount) {
    const FromPacket packet = Eigen::internal::ploadu<FromPacket>(x + i);
    Eigen::internal::pstoreu(y + i, Eigen::internal::pcast<FromPacket, ToPacket>(packet));
  }
#endif
  for (; i < count; ++i) y[i] = static_cast<To>(x[i]);
}

}  // namespace

template <>
void Installer<kSet>::WholeRegisters(LoopTable& table) {
  ForEachType(Types<float, double>(), [&]<class T>() {
    formula::Unary::ForEach([&]<class F>() {
      if constexpr (RunsOnLanes<F, T>) table.unary.of<F>()[kDTypeOf<T>] = MapLanes<F, T>;
    });
    formula::Binary::ForEach([&]<class F>() {
      if constexpr (RunsOnLanes<F, T>) table.binary.of<F>()[kDTypeOf<T>] = CombineLanes<F, T>;
    });
  });
  table.unary.of<formula::Exp>()[DType::kComplex64] = ComplexExp;
  table.cast[DType::kHalf][DType::kFloat] = Convert<Eigen::half, float>;
  table.cast[DType::kFloat][DType::kHalf] = Convert<float, Eigen::half>;
  table.cast[DType::kBFloat16][DType::kFloat] = Convert<Eigen::bfloat16, float>;
  table.cast[DType::kFloat][DType::kBFloat16] = Convert<float, Eigen::bfloat16>;
}

}  // namespace graphmill::kernels
