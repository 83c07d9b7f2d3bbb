#pragma once

// glibc 2.35 has vector forms of these functions, but its headers tell the compiler so only under -ffast-math. With
// these declarations, a loop marked `omp simd` calls them.

#include <cmath>

#ifdef __x86_64__
#define GM_VECTOR_FORM _Pragma("omp declare simd notinbranch")
#define GM_UNARY(name)                          \
  GM_VECTOR_FORM float name##f(float) noexcept; \
  GM_VECTOR_FORM double name(double) noexcept
#define GM_BINARY(name)                                \
  GM_VECTOR_FORM float name##f(float, float) noexcept; \
  GM_VECTOR_FORM double name(double, double) noexcept

extern "C" {
GM_UNARY(acos);
GM_UNARY(acosh);
GM_UNARY(asin);
GM_UNARY(asinh);
GM_UNARY(atan);
GM_UNARY(atanh);
GM_UNARY(cos);
GM_UNARY(cosh);
GM_UNARY(erf);
GM_UNARY(erfc);
GM_UNARY(expm1);
GM_UNARY(log1p);
GM_UNARY(sin);
GM_UNARY(sinh);
GM_UNARY(tan);
GM_UNARY(tanh);
GM_BINARY(atan2);
GM_BINARY(pow);
}

#undef GM_BINARY
#undef GM_UNARY
#undef GM_VECTOR_FORM
#endif
