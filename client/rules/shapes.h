#pragma once

#include "client/gradients.h"

// What rules share. In a loop, each forward value that a rule uses is stored for every iteration, so these use only
// the shapes of forward values, and not even those where the static ones tell enough.

namespace graphmill {

// The gradient of `x`, given that of a result for which it was broadcast against something of shape `partner`.
Value SumToShapeOf(const Value& dy, const Value& x, const Shape& partner);

// The same for an input of an op that broadcasts all its inputs against each other.
Value SumToInput(const Value& dy, const Call& f, int input);

// Gives the gradient of an operand as if it had the shape of the result.
using OperandRule = Value (*)(const Call& f, const Value& dy);
void AddBroadcasting(GradientRules& rules, const char* op, OperandRule left, OperandRule right);

// The attributes of `f` without the notes for the runtime, which are not for another op.
Attrs KernelAttrs(const Call& f);

// `dy` has as many elements as `x`.
Value ReshapeLike(const Value& dy, const Value& x);

// Where an index is one more than in `rows`, and index 0 gathers zeros.
Value AfterRowOfZeros(const Value& rows);

// Whether the integers are known while building, and none is negative.
bool IsKnownNonNegative(const Value& integers);

// An axis, or each of several, counted from the front.
Value FromFront(const Value& axes, const Value& rank);

}  // namespace graphmill
