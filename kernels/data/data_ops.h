#pragma once

namespace graphmill::kernels {

class OpRegistry;

// tf.data: datasets, and the iterators through which steps read them.
void AddDataOps(OpRegistry& ops);

}  // namespace graphmill::kernels
