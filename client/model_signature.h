#pragma once

#include <map>
#include <string>

#include "common/tensor.h"

namespace graphmill {

// An input or output of a SavedModel.
struct ModelArgument {
  std::string tensor;             // Its name in the graph.
  DType dtype = DType::kInvalid;  // Invalid for one that graphmill lacks.
  Shape shape;
  Tensor default_value;  // Undefined unless it is an input that may be left out.
};

// By name. A sparse `x` is `x/indices`, `x/values` and `x/dense_shape`, and a ragged one `x/0`, `x/1` and so on.
using ModelArguments = std::map<std::string, ModelArgument>;

// One way to call a SavedModel.
struct ModelSignature {
  ModelArguments inputs;
  ModelArguments outputs;
};

using ModelSignatures = std::map<std::string, ModelSignature>;

// "(images: float[?,28,28]) -> (scores: float[?,10])"
std::string ToString(const ModelSignature& signature);

}  // namespace graphmill
