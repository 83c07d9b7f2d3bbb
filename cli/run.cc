#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_set.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/graph_file.h"
#include "cli/npy.h"
#include "cli/placement_text.h"
#include "client/master_stub.h"
#include "common/tensor_proto.h"
#include "common/tensor_text.h"

namespace graphmill::cli {
namespace {

using client::MasterStub;
using tensorflow::RunStepRequest;
using tensorflow::RunStepResponse;

Status AddFeeds(const std::vector<Feed>& feeds, RunStepRequest& step) {
  for (const Feed& feed : feeds) {
    GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(feed.file));
    GM_ASSIGN_OR_RETURN(const Tensor tensor, From(feed.file, ParseNpy(bytes)));
    tensorflow::NamedTensorProto& named = *step.add_feed();
    named.set_name(feed.tensor);
    ToProto(tensor, *named.mutable_tensor());
  }
  return OkStatus();
}

StatusOr<RunStepResponse> RunSession(const MasterStub& master, const tensorflow::CreateSessionRequest& create,
                                     RunStepRequest step, const RunOptions& options) {
  GM_ASSIGN_OR_RETURN(const auto session, master.CreateSession(create));
  const absl::Cleanup close_session = [&] {
    tensorflow::CloseSessionRequest close;
    close.set_session_handle(session.session_handle());
    master.CloseSession(close).IgnoreError();
  };
  step.set_session_handle(session.session_handle());
  step.set_store_errors_in_response_body(true);  // gRPC's own status has no room for a long message.

  for (const std::string& node : options.init_nodes) {
    step.add_target(node);
    GM_RETURN_IF_ERROR(From(Cat("--init ", node), master.RunStep(step)).status());
    step.clear_target();
  }
  for (const std::string& fetch : options.fetches) step.add_fetch(fetch);
  if (options.trace_file) step.mutable_options()->set_trace_level(tensorflow::RunOptions::FULL_TRACE);
  return master.RunStep(step);
}

Status PrintFetch(const tensorflow::NamedTensorProto& fetch) {
  GM_ASSIGN_OR_RETURN(const Tensor tensor, From(fetch.name(), FromProto(fetch.tensor())));
  const char* gap = tensor.rank() > 1 ? "\n" : " ";
  return Print(Cat(fetch.name(), ": ", tensor.dtype(), tensor.shape(), " =", gap, TensorText(tensor), "\n"));
}

// Nodes that the master added, such as the insides of functions, are only counted.
Status PrintPlacement(const Trace& trace, const tensorflow::GraphDef& graph) {
  absl::flat_hash_set<std::string_view> names;
  for (const tensorflow::NodeDef& node : graph.node()) names.insert(node.name());
  return Print(PlacementText(trace, Summarize(trace), [&](std::string_view node) { return names.contains(node); }));
}

}  // namespace

Status Run(const RunOptions& options) {
  tensorflow::CreateSessionRequest create;
  GM_ASSIGN_OR_RETURN(*create.mutable_graph_def(), ReadGraph(options.graph));
  create.mutable_config()->set_allow_soft_placement(options.soft_placement);
  RunStepRequest step;
  GM_RETURN_IF_ERROR(AddFeeds(options.feeds, step));

  std::unique_ptr<master::Server> embedded;
  if (options.target.empty()) {
    GM_ASSIGN_OR_RETURN(embedded, master::Server::StartEmbedded());
  }
  GM_ASSIGN_OR_RETURN(const MasterStub master,
                      embedded ? MasterStub(embedded->InProcessChannel()) : MasterStub::Connect(options.target));
  GM_ASSIGN_OR_RETURN(const RunStepResponse response, RunSession(master, create, std::move(step), options));

  for (const tensorflow::NamedTensorProto& fetch : response.tensor()) GM_RETURN_IF_ERROR(PrintFetch(fetch));
  if (!options.trace_file) return OkStatus();
  GM_RETURN_IF_ERROR(WriteFile(*options.trace_file, response.metadata().SerializeAsString()));
  return PrintPlacement(Trace(response.metadata()), create.graph_def());
}

}  // namespace graphmill::cli
