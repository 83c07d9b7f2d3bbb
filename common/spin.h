#pragma once

#include <chrono>

#include <absl/functional/function_ref.h>

namespace graphmill {

// Waits for `ready()`, by default about as long as it would take to sleep and be woken, and says whether it came. Any
// other thread that wants the core gets it meanwhile, since it may be the one that we wait for. On a busy machine it
// gives up at once: a sleeper that is woken goes ahead of other work, where a spinner waits out their time slices.
bool SpinBriefly(absl::FunctionRef<bool()> ready, std::chrono::microseconds patience = std::chrono::microseconds(50));

}  // namespace graphmill
