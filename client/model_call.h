#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/model_signature.h"
#include "compiler/extract.h"

// From a SavedModel's names for things to a step of its graph. Errors list what the model has.

namespace graphmill::client {

struct FedStep {
  void Feed(std::string tensor, Tensor value) {
    names.feeds.push_back(std::move(tensor));
    feeds.push_back(std::move(value));
  }

  compiler::StepSignature names;
  std::vector<Tensor> feeds;
};

// An empty name stands for the only signature, or else "serving_default".
StatusOr<const ModelSignature*> FindSignature(const ModelSignatures& signatures, const std::string& name);

std::vector<std::string> NamesIn(const ModelArguments& arguments);

// The tensor that an input or output (the `role`) stands for. Any other name of the form "node:0" is the graph's own.
StatusOr<std::string> TensorNamed(const std::string& name, const ModelArguments& arguments, std::string_view role);

// Checks the inputs against the signature, and adds its defaults.
StatusOr<FedStep> CallOf(const ModelSignature& signature, const std::vector<std::pair<std::string, Tensor>>& inputs,
                         const std::vector<std::string>& outputs);

}  // namespace graphmill::client
