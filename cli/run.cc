#include <chrono>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/npy.h"
#include "cli/placement_text.h"
#include "client/error.h"
#include "client/model_file.h"
#include "common/printable.h"
#include "common/tensor_text.h"

namespace graphmill::cli {
namespace {

using client::FedStep;
using client::ModelFile;
using internal::Connection;

struct Fetches {
  std::vector<std::string> names;
  std::vector<std::string> files;  // Empty for one that is printed.
};

StatusOr<Fetches> ChooseFetches(const RunOptions& options, const ModelSignature* signature) {
  Fetches fetches;
  for (const std::string& text : options.fetches) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
    fetches.names.push_back(parts.first);
    fetches.files.push_back(parts.second);
  }
  if (fetches.names.empty() && signature != nullptr) fetches.names = client::NamesIn(signature->outputs);
  if (fetches.names.empty()) return InvalidArgument(options.model.path, " lists no outputs: name some with --fetch");
  fetches.files.resize(fetches.names.size());
  return fetches;
}

StatusOr<FedStep> ChooseStep(const RunOptions& options, const ModelSignature* signature, const Fetches& fetches) {
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (const Feed& feed : options.feeds) {
    GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(feed.file));
    GM_ASSIGN_OR_RETURN(Tensor tensor, From(feed.file, ParseNpy(bytes)));
    inputs.emplace_back(feed.tensor, std::move(tensor));
  }
  if (signature != nullptr) return client::CallOf(*signature, inputs, fetches.names);
  FedStep step{{.fetches = fetches.names}};
  for (const auto& [tensor, value] : inputs) step.Feed(tensor, value);
  return step;
}

Status Deliver(const std::string& name, const std::string& file, const Tensor& tensor) {
  const std::string heading = Cat(OneLine(name), ": ", tensor.dtype(), tensor.shape());
  if (file.empty()) return Print(Cat(heading, " =", tensor.rank() > 1 ? "\n" : " ", TensorText(tensor), "\n"));
  GM_ASSIGN_OR_RETURN(const std::string bytes, From(name, FormatNpy(tensor)));
  GM_RETURN_IF_ERROR(WriteFile(file, bytes));
  return Print(Cat(heading, " is in ", file, "\n"));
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

std::string TimesText(std::vector<double> milliseconds) {
  if (milliseconds.empty()) return "";
  std::ranges::sort(milliseconds);
  return absl::StrFormat("%d more steps: median %.3f ms, fastest %.3f ms, slowest %.3f ms\n", milliseconds.size(),
                         milliseconds[milliseconds.size() / 2], milliseconds.front(), milliseconds.back());
}

}  // namespace

Status Run(const RunOptions& options) {
  GM_ASSIGN_OR_RETURN(ModelFile model, ReadModel(options.model));
  GM_ASSIGN_OR_RETURN(const ModelSignature* signature, ChooseSignature(model, options.model));
  GM_ASSIGN_OR_RETURN(const Fetches fetches, ChooseFetches(options, signature));
  GM_ASSIGN_OR_RETURN(const FedStep step, ChooseStep(options, signature, fetches));
  absl::flat_hash_set<std::string> own_nodes;
  for (const tensorflow::NodeDef& node : model.graph.node()) own_nodes.insert(node.name());

  GM_ASSIGN_OR_RETURN(const Outcome outcome, RunSteps(std::move(model), step, options));
  for (size_t i = 0; i < fetches.names.size(); ++i) {
    GM_RETURN_IF_ERROR(Deliver(fetches.names[i], fetches.files[i], outcome.fetched[i]));
  }
  GM_RETURN_IF_ERROR(Print(TimesText(outcome.milliseconds)));
  if (!options.trace_file) return OkStatus();
  GM_RETURN_IF_ERROR(WriteFile(*options.trace_file, outcome.metadata.SerializeAsString()));
  // Nodes that the master added, such as the insides of functions, are only counted.
  const Trace trace(outcome.metadata);
  const auto is_own = [&](std::string_view node) { return own_nodes.contains(ToAbsl(node)); };
  return Print(PlacementText(trace, Summarize(trace), is_own));
}

}  // namespace graphmill::cli
