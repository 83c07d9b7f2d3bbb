#pragma once

#include "client/control_flow.h"
#include "client/op.h"

// Calls the program's own bodies of loops, branches and functions, and checks what they give.

namespace graphmill::internal {

Operands CallBack(const Body& body, const Values& arguments);

Values AsValues(const Operands& operands);

// The results of a body, which must have the dtypes of `like`. `what` says in an error what those are.
Values AsValuesLike(const Operands& results, const Values& like, std::string_view what, const CalledAt& caller);

// The body was built on the word that variable `index` keeps its shape. Where inference cannot tell, the loop checks.
Value KeepingShape(const Value& next, const Shape& shape, size_t index, const CalledAt& caller);

}  // namespace graphmill::internal
