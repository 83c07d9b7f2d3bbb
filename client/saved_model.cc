#include "client/saved_model.h"

#include "client/model_file.h"

namespace graphmill {

SavedModel::SavedModel(const std::string& folder, const SavedModelOptions& options) {
  client::ModelFile file = ValueOrThrow(client::ModelFile::ReadSavedModel(folder, options.tags));
  signatures_ = file.signatures;
  tensorflow::ConfigProto config = internal::ToConfig(options.session);
  config.set_isolate_session_state(true);
  session_ = std::move(file).Load(options.target, internal::ToAccess(options.session), config);
}

std::map<std::string, Tensor> SavedModel::Run(const std::map<std::string, Operand>& inputs,
                                              const ModelRunOptions& options) const {
  const ModelSignature& signature = *ValueOrThrow(client::FindSignature(signatures_, options.signature));
  std::vector<std::pair<std::string, Tensor>> values;
  for (const auto& [name, value] : inputs) {
    const auto input = signature.inputs.find(name);
    values.emplace_back(name, value.AsTensor(input != signature.inputs.end() ? input->second.dtype : DType::kInvalid));
  }
  const std::vector<std::string> outputs =
      options.outputs.empty() ? client::NamesIn(signature.outputs) : options.outputs;
  client::FedStep step = ValueOrThrow(client::CallOf(signature, values, outputs));
  const internal::Connection::Step run = ValueOrThrow(session_->Prepare(std::move(step.names)));
  std::vector<Tensor> fetched = ValueOrThrow(run(std::move(step.feeds), {options.timeout, options.stop}, nullptr));
  std::map<std::string, Tensor> results;
  for (size_t i = 0; i < outputs.size(); ++i) results[outputs[i]] = std::move(fetched[i]);
  return results;
}

}  // namespace graphmill
