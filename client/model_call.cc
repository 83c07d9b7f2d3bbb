#include "client/model_call.h"

#include "common/printable.h"

namespace graphmill {
namespace {

std::string Listed(const ModelArguments& arguments) {
  std::vector<std::string> texts;
  for (const auto& [name, argument] : arguments) {
    texts.push_back(Cat(OneLine(name), ": ", argument.dtype, argument.shape));
  }
  return Cat("(", Join(texts, ", "), ")");
}

}  // namespace

std::string ToString(const ModelSignature& signature) {
  return Cat(Listed(signature.inputs), " -> ", Listed(signature.outputs));
}

namespace client {

StatusOr<const ModelSignature*> FindSignature(const ModelSignatures& signatures, const std::string& name) {
  if (name.empty() && signatures.size() == 1) return &signatures.begin()->second;
  const std::string wanted = name.empty() ? "serving_default" : name;
  if (const auto found = signatures.find(wanted); found != signatures.end()) return &found->second;
  std::string others;
  for (const auto& [other, signature] : signatures) others += Cat("\n  ", OneLine(other), signature);
  return NotFound("The model has no signature '", wanted, "'. It has", others.empty() ? " none" : ":", others);
}

std::vector<std::string> NamesIn(const ModelArguments& arguments) {
  std::vector<std::string> names;
  for (const auto& [name, argument] : arguments) names.push_back(name);
  return names;
}

StatusOr<std::string> TensorNamed(const std::string& name, const ModelArguments& arguments, std::string_view role) {
  if (const auto found = arguments.find(name); found != arguments.end()) return found->second.tensor;
  if (name.find(':') != std::string::npos) return name;
  return InvalidArgument("The signature has no ", role, " '", name, "'. Its ", role, "s are ", Listed(arguments));
}

StatusOr<FedStep> CallOf(const ModelSignature& signature, const std::vector<std::pair<std::string, Tensor>>& inputs,
                         const std::vector<std::string>& outputs) {
  FedStep step;
  bool within_signature = true;  // Otherwise only the graph can tell which inputs are needed.
  for (const std::string& name : outputs) {
    GM_ASSIGN_OR_RETURN(step.names.fetches.emplace_back(), TensorNamed(name, signature.outputs, "output"));
    within_signature = within_signature && signature.outputs.contains(name);
  }
  for (const auto& [name, value] : inputs) {
    GM_ASSIGN_OR_RETURN(std::string tensor, TensorNamed(name, signature.inputs, "input"));
    step.Feed(std::move(tensor), value);
    const auto input = signature.inputs.find(name);
    if (input == signature.inputs.end()) {
      within_signature = false;
    } else if (value.dtype() != input->second.dtype || !value.shape().CompatibleWith(input->second.shape)) {
      return InvalidArgument("The input '", name, "' takes a ", input->second.dtype, input->second.shape,
                             ", but is given a ", value.dtype(), value.shape());
    }
  }
  for (const auto& [name, input] : signature.inputs) {
    if (std::ranges::find(step.names.feeds, input.tensor) != step.names.feeds.end()) continue;
    if (input.default_value.defined()) {
      step.Feed(input.tensor, input.default_value);
    } else if (within_signature) {
      return InvalidArgument("The input '", name, "' is missing. The signature's inputs are ",
                             Listed(signature.inputs));
    }
  }
  return step;
}

}  // namespace client
}  // namespace graphmill
