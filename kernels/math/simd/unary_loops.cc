#include <algorithm>

#include "kernels/math/cast_formula.h"
#include "kernels/math/simd/install.h"
#include "kernels/math/simd/lanes.h"

namespace graphmill::kernels {
namespace {

constexpr InstructionSet kSet = InstructionSet::GM_INSTRUCTION_SET;

template <class F, class T>
void MapElements(const void* input, void* output, int64_t count) {
  const auto* x = static_cast<const Stored<T>*>(input);
  auto* y = static_cast<Stored<std::invoke_result_t<F, T>>*>(output);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) y[i] = F()(x[i]);
}

// The last few elements go through a register too, so that a result never depends on the element's position.
template <class F, class T>
[[gnu::flatten]] void MapLanes(const void* input, void* output, int64_t count) {
  constexpr int64_t kLanes = Lanes<T>::kCount;
  const T* x = static_cast<const T*>(input);
  T* y = static_cast<T*>(output);
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes) F()(Lanes<T>::Load(x)).Store(y);
  if (count == 0) return;
  T rest[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) rest[i] = i < count ? x[i] : T{0};
  F()(Lanes<T>::Load(rest)).Store(rest);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) y[i] = rest[i];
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
void Installer<kSet>::Unary(LoopTable& table) {
  formula::Unary::ForEach([&]<class F>() {
    ForEachType(typename F::Types(), [&]<class T>() {
      if constexpr (std::derived_from<F, formula::Transcendental> && std::floating_point<T>) {
        table.unary.of<F>()[kDTypeOf<T>] = MapLanes<F, T>;
      } else if constexpr (kIsBuilt<kSet, T, Types<float, double>>) {
        table.unary.of<F>()[kDTypeOf<T>] = MapElements<F, T>;
      }
    });
  });

  using Gaining = Types<float, double, int32_t, int64_t, uint8_t, bool>;
  ForEachType(PlainTypes(), [&]<class From>() {
    ForEachType(PlainTypes(), [&]<class To>() {
      if constexpr (!std::same_as<From, To> && kIsBuilt<kSet, From, Gaining> && kIsBuilt<kSet, To, Gaining>) {
        table.cast[kDTypeOf<From>][kDTypeOf<To>] = MapElements<formula::Cast<To>, Stored<From>>;
      }
    });
  });
  table.cast[DType::kHalf][DType::kFloat] = Convert<Eigen::half, float>;
  table.cast[DType::kFloat][DType::kHalf] = Convert<float, Eigen::half>;
  table.cast[DType::kBFloat16][DType::kFloat] = Convert<Eigen::bfloat16, float>;
  table.cast[DType::kFloat][DType::kBFloat16] = Convert<float, Eigen::bfloat16>;
}

}  // namespace graphmill::kernels
