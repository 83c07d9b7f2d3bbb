#pragma once

#include <span>

#include "kernels/signature.h"

namespace graphmill::kernels {

struct InputType {
  DType dtype;
  // A literal, such as the 1 of `x + 1`, takes the type that the op and its other inputs ask for.
  bool is_literal = false;
};

// Adds the type and count attributes that follow from an op's inputs, unless they are given, and settles the types of
// the literals. Lists whose length no attribute gives share the spare inputs evenly.
Status InferAttrs(const Signature& signature, std::span<InputType> inputs, Attrs& attrs);

}  // namespace graphmill::kernels
