#pragma once

// What commands are made of. A command is a plain struct with no padding, so that equal ones have equal bytes. Its
// `Item<T>(i)` does one item of its work in the precision T, and items may run in any order or all at once.
//
// These headers are compiled for the device too, so they include no Abseil.

#include <cstddef>
#include <cstdint>

#include "kernels/math/binary_formulas.h"
#include "kernels/math/cast_formula.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace graphmill::kernels::command {

// Calls `visit.operator()<F>()` for the formula at `index` of the list.
template <class... Formulas, class Visitor>
GM_HOST_DEVICE void Dispatch(formula::List<Formulas...> /*list*/, int64_t index, const Visitor& visit) {
  int64_t place = 0;
  static_cast<void>(((index == place++ && (visit.template operator()<Formulas>(), true)) || ...));
}

// Elements of a real dtype or bool, in a device's memory. They convert as they are read and written.
struct Array {
  GM_HOST_DEVICE DType dtype() const { return static_cast<DType>(dtype_number); }

  template <class T>
  GM_HOST_DEVICE T Load(int64_t i) const {
    return dtype() == kDTypeOf<T> ? reinterpret_cast<const T*>(data)[i] : LoadOther<T>(*this, i);
  }

  template <class T>
  GM_HOST_DEVICE void Store(int64_t i, T value) const {
    if (dtype() == kDTypeOf<T>) {
      reinterpret_cast<T*>(data)[i] = value;
    } else {
      StoreOther(*this, i, value);
    }
  }

  std::byte* data = nullptr;
  int64_t dtype_number = 0;

 private:
#ifdef __CUDA_ARCH__
  using Stored = formula::List<float, double, __half, __nv_bfloat16>;
#else
  using Stored = formula::List<float, double, Half, BFloat16>;
#endif

  template <class Visitor>
  GM_HOST_DEVICE void Visit(const Visitor& visit) const {
    const auto visit_one_of = [&]<class... Ts>(Types<Ts...> /*types*/) {
      return ((dtype() == kDTypeOf<Ts> && (visit.template operator()<Ts>(), true)) || ...);
    };
    if (visit_one_of(Union<Types<bool>, IntegerTypes>())) return;
    Dispatch(Stored(),
             dtype() == DType::kFloat    ? 0
             : dtype() == DType::kDouble ? 1
             : dtype() == DType::kHalf   ? 2
                                         : 3,
             visit);
  }

  template <class T>
  [[gnu::noinline]] GM_HOST_DEVICE static T LoadOther(Array array, int64_t i) {
    T value = 0;
    array.Visit([&]<class From>() {
      using Via = std::conditional_t<std::is_arithmetic_v<From>, From, float>;
      value = static_cast<T>(static_cast<Via>(reinterpret_cast<const From*>(array.data)[i]));
    });
    return value;
  }

  template <class T>
  [[gnu::noinline]] GM_HOST_DEVICE static void StoreOther(Array array, int64_t i, T value) {
    array.Visit([&]<class To>() {
      using Via = std::conditional_t<std::is_arithmetic_v<To>, To, float>;
      reinterpret_cast<To*>(array.data)[i] = static_cast<To>(formula::Cast<Via>()(value));
    });
  }
};

struct Division {
  int64_t quotient, remainder;
};

// For numbers that are not negative. A GPU divides 32 bits several times as fast as 64.
GM_HOST_DEVICE inline Division Divide(int64_t a, int64_t b) {
  const int64_t quotient = (a | b) >> 32 == 0 ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
  return {quotient, a - quotient * b};
}

// The sizes of some axes, innermost first.
struct Grid {
  static constexpr int kMostAxes = 5;
  using Strides = int64_t[kMostAxes];

  // Of the element that is `index` in order.
  GM_HOST_DEVICE int64_t Offset(int64_t index, const Strides& strides) const {
    int64_t offset = 0;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      const Division division = Divide(index, sizes[axis]);
      offset += division.remainder * strides[axis];
      index = division.quotient;
    }
    return offset + index * strides[rank - 1];
  }

  int64_t rank = 1;
  int64_t sizes[kMostAxes] = {};
};

// Rows that go to one place each. Group g has the rows members[starts[g]] up to members[starts[g + 1]], and goes to row
// targets[g]. Null stands for 0, 1, 2 and so on.
struct Groups {
  GM_HOST_DEVICE int64_t start(int64_t group) const { return starts != nullptr ? starts[group] : group; }
  GM_HOST_DEVICE int64_t member(int64_t i) const { return members != nullptr ? members[i] : i; }
  GM_HOST_DEVICE int64_t target(int64_t group) const { return targets != nullptr ? targets[group] : group; }

  const int64_t* starts = nullptr;
  const int64_t* members = nullptr;
  const int64_t* targets = nullptr;
};

}  // namespace graphmill::kernels::command
