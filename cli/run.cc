#include <chrono>

#include <absl/container/flat_hash_set.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/npy.h"
#include "cli/placement_text.h"
#include "cli/run_output.h"
#include "client/error.h"
#include "client/model_file.h"

namespace graphmill::cli {
namespace {

using client::FedStep;
using client::ModelFile;
using internal::Connection;

// With no tensors yet.
StatusOr<std::vector<Fetched>> ChooseFetches(const RunOptions& options, const ModelSignature* signature) {
  std::vector<Fetched> fetches;
  for (const auto& [tensor, file] : options.fetches) fetches.push_back({tensor, file});
  if (!fetches.empty() || !options.run_nodes.empty()) return fetches;
  if (signature != nullptr) {
    for (const auto& [name, output] : signature->outputs) fetches.push_back({name});
  }
  if (fetches.empty()) return InvalidArgument(options.model.path, " lists no outputs: name some with --fetch");
  return fetches;
}

StatusOr<FedStep> ChooseStep(const RunOptions& options, const ModelSignature* signature,
                             const std::vector<Fetched>& fetches) {
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (const TensorAndFile& feed : options.feeds) {
    GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(feed.file));
    GM_ASSIGN_OR_RETURN(Tensor tensor, From(feed.file, ParseNpy(bytes)));
    inputs.emplace_back(feed.tensor, std::move(tensor));
  }
  FedStep step;
  for (const Fetched& fetch : fetches) step.names.fetches.push_back(fetch.name);
  if (signature != nullptr) {
    GM_ASSIGN_OR_RETURN(step, client::CallOf(*signature, inputs, step.names.fetches));
  } else {
    for (const auto& [tensor, value] : inputs) step.Feed(tensor, value);
  }
  step.names.targets = options.run_nodes;
  return step;
}

Status Save(const Fetched& fetched) {
  GM_ASSIGN_OR_RETURN(const std::string bytes, From(fetched.name, FormatNpy(fetched.tensor)));
  return WriteFile(fetched.file, bytes);
}

struct Outcome {
  std::vector<Tensor> fetched;
  tensorflow::RunMetadata metadata;
  std::vector<double> milliseconds;  // Of each run but the first.
};

// What is fetched and traced is the last run.
StatusOr<Outcome> RunSteps(ModelFile model, const FedStep& step, const RunOptions& options) try {
  tensorflow::ConfigProto config;
  config.set_allow_soft_placement(options.soft_placement);
  config.set_isolate_session_state(IsSavedModel(options.model));  // Models use the same names for their variables.
  const std::unique_ptr<Connection> session = std::move(model).Load(options.target, options.access, config);
  for (const std::string& node : options.init_nodes) {
    client::RunOnce(*session, {{.feeds = step.names.feeds, .targets = {node}}, step.feeds}, Cat("--init ", node));
  }
  GM_ASSIGN_OR_RETURN(const Connection::Step run, session->Prepare(step.names));
  Outcome outcome;
  for (int i = 0; i <= options.repeats; ++i) {
    auto* trace = options.trace_file && i == options.repeats ? outcome.metadata.mutable_step_stats() : nullptr;
    const auto start = std::chrono::steady_clock::now();
    GM_ASSIGN_OR_RETURN(outcome.fetched, run(step.feeds, {{}, std::stop_token()}, trace));
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (i > 0) outcome.milliseconds.push_back(took.count());
  }
  return outcome;
} catch (const Error& error) {
  return error.status();
}

}  // namespace

Status Run(const RunOptions& options) {
  GM_ASSIGN_OR_RETURN(ModelFile model, ReadModel(options.model));
  GM_ASSIGN_OR_RETURN(const ModelSignature* signature, ChooseSignature(model, options.model));
  GM_ASSIGN_OR_RETURN(std::vector<Fetched> fetches, ChooseFetches(options, signature));
  GM_ASSIGN_OR_RETURN(const FedStep step, ChooseStep(options, signature, fetches));
  absl::flat_hash_set<std::string> own_nodes;
  for (const tensorflow::NodeDef& node : model.graph.node()) own_nodes.insert(node.name());

  GM_ASSIGN_OR_RETURN(const Outcome outcome, RunSteps(std::move(model), step, options));
  for (size_t i = 0; i < fetches.size(); ++i) {
    fetches[i].tensor = outcome.fetched[i];
    if (!fetches[i].file.empty()) GM_RETURN_IF_ERROR(Save(fetches[i]));
  }
  const RunOutput output{std::move(fetches), outcome.milliseconds};
  GM_RETURN_IF_ERROR(options.json ? PrintJson([&](JsonWriter& json) { WriteJson(output, json); })
                                  : Print(RunText(output)));
  if (!options.trace_file) return OkStatus();
  GM_RETURN_IF_ERROR(WriteFile(*options.trace_file, outcome.metadata.SerializeAsString()));
  if (options.json) return OkStatus();
  // Nodes that the master added, such as the insides of functions, are only counted.
  const Trace trace(outcome.metadata);
  const auto is_own = [&](std::string_view node) { return own_nodes.contains(ToAbsl(node)); };
  return Print(PlacementText(trace, Summarize(trace), is_own));
}

}  // namespace graphmill::cli
