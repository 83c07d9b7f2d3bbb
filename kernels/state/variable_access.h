#pragma once

#include "kernels/state/families.h"
#include "kernels/variable.h"

// How kernels reach the variable that is their first input, be it a reference or a resource.

namespace graphmill::kernels {

// Ends an op that changes a variable. Its form for references has an output, which is that reference.
inline Status PassReferenceOn(KernelContext& c) {
  if (c.num_outputs() > 0 && c.op().outputs[0].is_ref) c.set_output(0, c.TakeInput(0));
  return OkStatus();
}

// What came from a variable, where the node's consumers can use it. A variable never holds a list that is on a GPU.
inline Tensor ForUseBy(const KernelContext& c, Tensor value) {
  return value.device() != nullptr ? std::move(value).On(c.device()) : std::move(value);
}

// Gives what `inspect` makes of the value, under the variable's lock, as the first output.
template <class Inspect>
Status InspectVariable(KernelContext& c, DType dtype, Inspect inspect) {
  GM_ASSIGN_OR_RETURN(const Variable* variable, c.resource<Variable>(0));
  const std::lock_guard lock(variable->mutex());
  GM_ASSIGN_OR_RETURN(const Tensor* value, variable->ValueLocked(dtype));
  GM_ASSIGN_OR_RETURN(Tensor result, inspect(*value));
  return SetOutput(c, 0, ForUseBy(c, std::move(result)));
}

// Lets `change` write to the value, under the variable's lock whatever `use_locking` says.
template <class Change>
Status ChangeVariable(KernelContext& c, DType dtype, Change change) {
  GM_ASSIGN_OR_RETURN(Variable * variable, c.resource<Variable>(0));
  {
    const std::lock_guard lock(variable->mutex());
    GM_ASSIGN_OR_RETURN(Tensor * value, variable->WritableLocked(dtype));
    GM_RETURN_IF_ERROR(change(*value));
  }
  return PassReferenceOn(c);
}

}  // namespace graphmill::kernels
