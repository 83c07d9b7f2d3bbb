#pragma once

#include <mutex>

#include "common/parallel.h"
#include "common/status.h"

namespace graphmill::kernels {

// ParallelFor() with a `body(begin, end)` that may fail. Gives the error of the earliest range that does, so the
// outcome does not depend on the threads.
template <class Body>
Status ParallelTry(int64_t count, double nanos_each, Body&& body) {
  std::mutex mutex;
  int64_t earliest = count;
  Status error;
  ParallelFor(count, nanos_each, [&](int64_t begin, int64_t end) {
    Status status = body(begin, end);
    if (status.ok()) return;
    const std::lock_guard lock(mutex);
    if (begin > earliest) return;
    earliest = begin;
    error = std::move(status);
  });
  return error;
}

}  // namespace graphmill::kernels
