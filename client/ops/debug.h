#pragma once

#include "client/op.h"

// Checks and messages. In a graph they happen only in steps that need their results, on the task that runs them.

namespace graphmill {

// Fails, showing `details`, unless the scalar `condition` holds.
Value Assert(const Operand& condition, const Operands& details = {});

// These give x, or fail if it has another shape, or holds a NaN or an infinity.
Value EnsureShape(const Operand& x, const Shape& shape);
Value CheckNumerics(const Operand& x, std::string_view message);

// A string with each "{}" replaced by the next of `items`. A long axis shows only its ends.
Value Format(std::string_view pattern, const Operands& items, Location where = Location());

// Writes such a string to the standard error, as one line.
Value Print(std::string_view pattern, const Operands& items = {}, Location where = Location());

}  // namespace graphmill
