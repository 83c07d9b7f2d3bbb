#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops on variables, arrays, lists and queues, and those that check or print.
void AddStateOps(OpRegistry& ops);

}  // namespace graphmill::kernels
