#include "client/session.h"

#include <re2/re2.h>

#include <mutex>

#include "client/internal/connection.h"
#include "client/internal/exporter.h"
#include "client/master_stub.h"
#include "common/thread_pool.h"

namespace graphmill {
namespace internal {

class SessionState {
 public:
  SessionState(const Graph& graph, std::unique_ptr<Connection> connection)
      : connection_(std::move(connection)), exporter_(graph.data()) {}

  Connection& connection() const { return *connection_; }

  // Brings the master's graph up to date first.
  Connection::Step Prepare(const Values& wanted, const Values& feeds) {
    for (const Value& value : wanted) {
      if (!Own(value).node->fetchable) throw Error(InvalidArgument(value, " has been marked as not fetchable"));
    }
    for (const Value& feed : feeds) {
      if (Own(feed).feedable && feed.port() != kDonePort) continue;
      throw Error(InvalidArgument(
          feed, " may not be fed: it is marked so, or shapes in the graph rest on its value. Use a Placeholder"));
    }
    std::unique_lock lock(mutex_);
    if (closed_) throw Error(FailedPrecondition("The session has been closed"));
    if (!exporter_.is_current())
      exporter_.Update([&](tensorflow::GraphDef& extension) { connection_->Extend(extension); });
    compiler::StepSignature signature;
    for (const Value& feed : feeds) signature.feeds.push_back(exporter_.NameOf(feed.data()));
    for (const Value& value : wanted)
      (value.port() == kDonePort ? signature.targets : signature.fetches).push_back(exporter_.NameOf(value.data()));
    lock.unlock();
    StatusOr<Connection::Step> step = connection_->Prepare(std::move(signature));
    if (!step.ok()) Fail(step.status());
    return *std::move(step);
  }

  // Throws an error of the master's, with the line that made each node that it names.
  [[noreturn]] void Fail(const Status& error) const {
    static const auto* const tag = new RE2(R"(\{\{node ([^}]+)\}\})");
    std::string message = Exporter::WithOwnNames(std::string(error.message()));
    std::string notes;
    std::string node;
    for (re2::StringPiece rest = message; RE2::FindAndConsume(&rest, *tag, &node);) {
      const std::optional<Location> where = exporter_.Locate(node);
      if (const std::string note = where ? Cat("\n  ", node, " was made at ", *where) : "";
          notes.find(note) == std::string::npos)
        notes += note;
    }
    RE2::GlobalReplace(&message, *tag, R"(\1)");
    throw Error(Status(error.code(), message + notes));
  }

  void Close() {
    closed_ = true;
    connection_->Close();
  }

 private:
  const ValueData& Own(const Value& value) const {
    if (!value.is_eager() && value.data().node->block == &exporter_.graph().top) return value.data();
    throw Error(InvalidArgument(
        value, " is not a value of the session's graph, or was made inside a loop, branch or function"));
  }

  const std::unique_ptr<Connection> connection_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;
  Exporter exporter_;
};

struct StepDescription {
  std::shared_ptr<SessionState> session;
  Values wanted;
  Values feeds;
  Connection::Step run;
};

tensorflow::ConfigProto ToConfig(const SessionOptions& options) {
  tensorflow::ConfigProto config;
  config.set_allow_soft_placement(options.soft_placement);
  config.set_log_device_placement(options.log_placement);
  config.set_isolate_session_state(options.isolate);
  config.set_operation_timeout_in_ms(options.timeout.count());
  for (const std::string& filter : options.device_filters) config.add_device_filters(filter);
  return config;
}

client::Access ToAccess(const SessionOptions& options) {
  return {options.tls, options.insecure, options.heartbeat_timeout};
}

}  // namespace internal

namespace {

using internal::Connection;
using internal::Exporter;
using internal::ToAccess;
using internal::ToConfig;

Tensor TensorFor(const Value& feed, const Operand& value) {
  Tensor tensor = value.AsTensor(feed.dtype());
  if (tensor.dtype() == feed.dtype() && tensor.shape().CompatibleWith(feed.shape())) return tensor;
  throw Error(
      InvalidArgument("Cannot feed a ", tensor.dtype(), tensor.shape(), " to ", feed, " (at ", value.where(), ")"));
}

Trace WithOwnNames(tensorflow::RunMetadata& metadata) {
  for (tensorflow::DeviceStepStats& device : *metadata.mutable_step_stats()->mutable_dev_stats()) {
    for (tensorflow::NodeExecStats& run : *device.mutable_node_stats()) {
      for (std::string* text : {run.mutable_node_name(), run.mutable_timeline_label()})
        *text = Exporter::WithOwnNames(std::move(*text));
    }
  }
  return Trace(metadata);
}

Results RunStep(const internal::StepDescription& step, const Operands& values, const RunOptions& options) {
  if (values.size() != step.feeds.size())
    throw Error(InvalidArgument("The step has ", step.feeds.size(), " feeds, but is given ", values.size(), " values"));
  std::vector<Tensor> feeds;
  feeds.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) feeds.push_back(TensorFor(step.feeds[i], values[i]));
  std::optional<tensorflow::RunMetadata> metadata;
  StatusOr<std::vector<Tensor>> fetched = step.run(std::move(feeds), {options.timeout, options.stop},
                                                   options.trace ? metadata.emplace().mutable_step_stats() : nullptr);
  if (!fetched.ok()) step.session->Fail(fetched.status());

  std::vector<Tensor> tensors(step.wanted.size());
  auto next = fetched->begin();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (step.wanted[i].port() != internal::kDonePort) tensors[i] = std::move(*next++);
  }
  const bool has_trace = metadata && metadata->step_stats().dev_stats_size() > 0;
  return {std::move(tensors), has_trace ? std::optional(WithOwnNames(*metadata)) : std::nullopt};
}

// What `run` holds goes before its result comes, so that a program may end as soon as it has that.
template <class Run>
std::future<Results> InBackground(Run run) {
  std::packaged_task<Results()> task([run = std::move(run)]() mutable { return Run(std::move(run))(); });
  std::future<Results> results = task.get_future();
  RunOnThread(std::move(task));
  return results;
}

}  // namespace

Trace Results::trace() const {
  if (!trace_)
    throw Error(FailedPrecondition("The step has no trace: it ran no node, or RunOptions::trace was not set"));
  return *trace_;
}

Results PreparedStep::Run(const Operands& values, const RunOptions& options) const {
  if (!options.feeds.empty())
    throw Error(InvalidArgument("A prepared step takes values for the feeds that it was prepared with, and no others"));
  return RunStep(*step_, values, options);
}

std::future<Results> PreparedStep::RunAsync(Operands values, RunOptions options) const {
  return InBackground(
      [step = *this, values = std::move(values), options = std::move(options)] { return step.Run(values, options); });
}

Session::Session(const Graph& graph, const SessionOptions& options)
    : state_(std::make_shared<internal::SessionState>(graph, Connection::ToEmbedded(ToConfig(options)))) {}

Session::Session(std::string_view target, const Graph& graph, const SessionOptions& options)
    : state_(std::make_shared<internal::SessionState>(
          graph, Connection::ToRemote(target, ToAccess(options), ToConfig(options)))) {}

Results Session::Run(const Values& wanted, const RunOptions& options) const {
  Values feeds;
  Operands values;
  for (const Feed& feed : options.feeds) {
    feeds.push_back(feed.target);
    values.push_back(feed.value);
  }
  return RunStep(*Prepare(wanted, feeds).step_, values, options);
}

std::future<Results> Session::RunAsync(const Values& wanted, RunOptions options) const {
  return InBackground([session = *this, wanted, options = std::move(options)] { return session.Run(wanted, options); });
}

PreparedStep Session::Prepare(const Values& wanted, const Values& feeds) const {
  return PreparedStep(std::make_shared<internal::StepDescription>(
      internal::StepDescription{state_, wanted, feeds, state_->Prepare(wanted, feeds)}));
}

std::vector<DeviceInfo> Session::ListDevices() const {
  const tensorflow::ListDevicesResponse response = state_->connection().ListDevices();
  std::vector<DeviceInfo> devices;
  for (const auto* list : {&response.local_device(), &response.remote_device()}) {
    for (const tensorflow::DeviceAttributes& device : *list)
      devices.push_back({device.name(), device.device_type(), device.memory_limit()});
  }
  return devices;
}

void Session::Close() const { state_->Close(); }

void Session::Reset(std::string_view target, const std::vector<std::string>& containers,
                    const std::vector<std::string>& device_filters, const SessionOptions& options) {
  tensorflow::ResetRequest request;
  request.mutable_container()->Add(containers.begin(), containers.end());
  request.mutable_device_filters()->Add(device_filters.begin(), device_filters.end());
  ThrowIfError(ValueOrThrow(client::MasterStub::Connect(target, ToAccess(options))).Reset(request).status());
}

}  // namespace graphmill
