#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace graphmill {

// What streaming one byte through memory costs, for estimates.
inline constexpr double kNanosPerByte = 0.05;

// Work shorter than this does not repay sharing it with another core.
inline constexpr double kParallelFromNanos = 24'000;

namespace internal {
void ParallelFor(int64_t count, double nanos_each, absl::FunctionRef<void(int64_t, int64_t)> body);
}  // namespace internal

// Calls `body(begin, end)` on ranges that together cover [0, count), using idle cores if the work is worth it.
// `nanos_each` is a rough cost of one index. The ranges depend on the machine, so a result that must be
// reproducible cannot depend on them. The caller takes part, so calls may nest. Rethrows what `body` throws.
template <class Body>
void ParallelFor(int64_t count, double nanos_each, Body&& body) {
  if (static_cast<double>(count) * nanos_each >= kParallelFromNanos) {
    internal::ParallelFor(count, nanos_each, body);
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

}  // namespace graphmill
