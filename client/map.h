#pragma once

#include <optional>

#include "client/control_flow.h"

// Loops over the rows of `xs`, which is a value or a std::tuple of equally long ones. Time and memory, for their
// gradients too, are in proportion to the number of rows. With no rows, a size that is not known ahead comes out as 0.

namespace graphmill {

namespace internal {

// Stacks what `step` gives for each row. It takes the state and then the row; if there is a state, it gives the next.
Values Sweep(const Operands& xs, const Operands& initial, const Body& step, Location where);

}  // namespace internal

// Stacks what `function` gives for each row, be that a value or a tuple. A tuple of rows is spread over its parameters.
// With no rows, eager mode calls it once on zeros, to learn the result's type and shape.
//
//   Value dots = Map([](Value a, Value b) { return Sum(a * b); }, std::tuple{as, bs});
template <class Callable, class Xs>
auto Map(Callable function, const Xs& xs, Location where = Location()) {
  std::optional<std::decay_t<decltype(internal::Spread(function, internal::Rebuild(xs, {})))>> like;
  const auto step = [&](const Values& row) {
    return internal::Flatten(like.emplace(internal::Spread(function, internal::Rebuild(xs, row))), where);
  };
  const Values stacked = internal::Sweep(internal::Flatten(xs, where), {}, step, where);
  return internal::Rebuild(*like, stacked);
}

// Applies `function(state, row)` to each row in turn, and stacks the states that it gives. The state is a value or a
// tuple, and keeps the types and shapes of `initial`.
//
//   Value totals = Scan([](Value total, Value x) { return total + x; }, xs, 0.0f);
template <class Callable, class Xs, class State>
auto Scan(Callable function, const Xs& xs, const State& initial, Location where = Location()) {
  const Operands first = internal::Flatten(initial, where);
  const auto step = [&](std::span<const Value> values) {
    return internal::Flatten(
        function(internal::Rebuild(initial, values), internal::Rebuild(xs, values.subspan(first.size()))), where);
  };
  return internal::Rebuild(initial, internal::Sweep(internal::Flatten(xs, where), first, step, where));
}

}  // namespace graphmill
