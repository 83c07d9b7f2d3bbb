#include "master/master.h"

#include "common/allocator.h"
#include "common/attrs_proto.h"
#include "common/turn.h"
#include "kernels/gpu/plugin.h"
#include "master/inspection.h"
#include "master/task_report.h"

namespace graphmill::master {
namespace {

namespace tf = tensorflow;
using compiler::StepSignature;
using Names = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> ToVector(const Names& names) { return {names.begin(), names.end()}; }

template <class Request>
StepSignature SignatureOf(const Request& request) {
  return {ToVector(request.feed()), ToVector(request.fetch()), ToVector(request.target())};
}

std::vector<std::string> FeedNames(const tf::RunStepRequest& request) {
  std::vector<std::string> names;
  for (const tf::NamedTensorProto& feed : request.feed()) names.push_back(feed.name());
  return names;
}

template <class Request>
StatusOr<std::vector<Tensor>> TakeFeeds(Request& request, std::span<const std::string> names) {
  std::vector<Tensor> feeds;
  for (int i = 0; i < request.message.feed_size(); ++i) {
    StatusOr<Tensor> feed = request.TakeTensor(i);
    if (!feed.ok()) return Prefixed(Cat("The feed '", i < names.size() ? names[i] : Cat(i), "'"), feed.status());
    feeds.push_back(*std::move(feed));
  }
  return feeds;
}

Status CheckSupported(const tf::RunOptions& options) {
  if (options.debug_options().debug_tensor_watch_opts_size() == 0) return OkStatus();
  return Unimplemented("RunOptions.debug_options is not supported");
}

std::chrono::milliseconds TimeoutOf(const Session& session, const tf::RunOptions& options) {
  return options.timeout_in_ms() > 0 ? std::chrono::milliseconds(options.timeout_in_ms()) : session.default_timeout();
}

void AddFetch(tf::RunCallableResponse& response, const std::string& /*name*/) { response.add_fetch(); }
void AddFetch(tf::RunStepResponse& response, const std::string& name) { response.add_tensor()->set_name(name); }

// As an unknown field, the trace goes out as the bytes that it is.
void Attach(const StepTrace& trace, tf::RunMetadata& metadata) {
  google::protobuf::UnknownFieldSet& fields = *tf::RunMetadata::GetReflection()->MutableUnknownFields(&metadata);
  *fields.AddLengthDelimited(tf::RunMetadata::kStepStatsFieldNumber) = trace.Serialize();
}

template <class Response>
StatusOr<Response> Respond(StatusOr<Step::Results> results, const std::vector<std::string>& fetches,
                           const StepPlan* to_describe) {
  GM_RETURN_IF_ERROR(results.status());
  return CatchOutOfMemory([&]() -> StatusOr<Response> {
    Response response;
    for (int i = 0; i < fetches.size(); ++i) {
      if (results->fetched[i].bytes() >= kSlowBytes) BeforeSlowWork();
      AddFetch(response.message, fetches[i]);
      response.SetTensor(i, std::exchange(results->fetched[i], {}));
    }
    if (!results->trace.empty()) Attach(results->trace, *response.message.mutable_metadata());
    if (to_describe != nullptr) to_describe->DescribePartitions(*response.message.mutable_metadata());
    return response;
  });
}

// Runs a whole step, and answers with all its fetches.
template <class Response>
Status Run(const Session& session, const std::shared_ptr<StepPlan>& plan, std::vector<Tensor>&& feeds,
           const tf::RunOptions& options, Master::Later<Response>& later) {
  const StepPlan* to_describe = options.output_partition_graphs() ? plan.get() : nullptr;
  session.Run(plan, std::move(feeds), {options.trace_level() != tf::RunOptions::NO_TRACE, TimeoutOf(session, options)},
              later.abandoned,
              [plan, to_describe, answer = std::move(later.answer)](StatusOr<Step::Results> results) mutable {
                std::move(answer)(Respond<Response>(std::move(results), plan->signature().fetches, to_describe));
              });
  return OkStatus();
}

// Runs one op on each of `tasks`, in a session of its own, and then answers with what `respond` gives.
template <class Response, class MakeResponse>
Status RunOnEach(Home& home, const std::vector<TaskId>& tasks, const std::string& op, const Attrs& attrs,
                 Master::Later<Response>& later, MakeResponse respond) {
  tf::GraphDef graph;
  StepSignature signature;
  for (const TaskId& task : tasks) {
    tf::NodeDef& node = *graph.add_node();
    node.set_name(signature.targets.emplace_back(Cat(task.job, "/", task.index)));
    node.set_op(op);
    node.set_device(ToString(task));
    ToProto(attrs, *node.mutable_attr());
  }
  GM_ASSIGN_OR_RETURN(const auto session, Session::Open(home, {}, /*allow_internal_ops=*/true));
  GM_RETURN_IF_ERROR(session->Extend(std::move(graph), Session::kNoVersion).status());
  GM_ASSIGN_OR_RETURN(auto plan, session->Plan(signature));
  session->Run(std::move(plan), {}, {}, later.abandoned,
               [respond, answer = std::move(later.answer)](const StatusOr<Step::Results>& results) mutable {
                 std::move(answer)(results.ok() ? StatusOr<Response>(respond()) : results.status());
               });
  return OkStatus();
}

// The CPU comes first.
void Describe(const TaskId& task, const worker::Contact& contact,
              google::protobuf::RepeatedPtrField<tf::DeviceAttributes>& devices) {
  for (int gpu = compiler::kNoGpu; gpu < contact.gpus; ++gpu) {
    tf::DeviceAttributes& device = *devices.Add();
    device.set_name(ToString(task.device(gpu)));
    device.set_device_type(*task.device(gpu).type);
    if (gpu == compiler::kNoGpu) device.set_memory_limit(contact.memory_limit);
    device.set_incarnation(contact.incarnation);
  }
}

}  // namespace

StatusOr<tf::CreateSessionResponse> Master::CreateSession(tf::CreateSessionRequest& request) {
  GM_ASSIGN_OR_RETURN(auto session, Session::Open(home_, request.config()));
  GM_ASSIGN_OR_RETURN(const int64_t version,
                      session->Extend(std::move(*request.mutable_graph_def()), Session::kNoVersion));
  tf::CreateSessionResponse response;
  response.set_graph_version(version);
  GM_ASSIGN_OR_RETURN(*response.mutable_session_handle(), sessions_.Add(std::move(session)));
  return response;
}

StatusOr<tf::ExtendSessionResponse> Master::ExtendSession(tf::ExtendSessionRequest& request) {
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle()));
  GM_ASSIGN_OR_RETURN(const int64_t version,
                      session->Extend(std::move(*request.mutable_graph_def()), request.current_graph_version()));
  tf::ExtendSessionResponse response;
  response.set_new_graph_version(version);
  return response;
}

StatusOr<tf::CloseSessionResponse> Master::CloseSession(tf::CloseSessionRequest& request) {
  GM_RETURN_IF_ERROR(sessions_.Close(request.session_handle(), Cancelled("The session has been closed")));
  return tf::CloseSessionResponse();
}

StatusOr<tf::PartialRunSetupResponse> Master::PartialRunSetup(tf::PartialRunSetupRequest& request) {
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle(), request.request_id()));
  tf::PartialRunSetupResponse response;
  GM_ASSIGN_OR_RETURN(*response.mutable_partial_run_handle(), session->AddPartialRun(SignatureOf(request)));
  return response;
}

StatusOr<tf::MakeCallableResponse> Master::MakeCallable(tf::MakeCallableRequest& request) {
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle(), request.request_id()));
  const tf::CallableOptions& options = request.options();
  GM_RETURN_IF_ERROR(CheckSupported(options.run_options()));
  if (!options.feed_devices().empty() || !options.fetch_devices().empty()) {
    return Unimplemented(
        "CallableOptions.feed_devices and fetch_devices are not supported: tensors travel in the call");
  }
  StepSignature signature = SignatureOf(options);
  for (const tf::TensorConnection& connection : options.tensor_connection()) {
    signature.connections.push_back({connection.from_tensor(), connection.to_tensor()});
  }
  GM_ASSIGN_OR_RETURN(const int64_t handle, session->AddCallable(signature, options.run_options()));
  tf::MakeCallableResponse response;
  response.set_handle(handle);
  return response;
}

StatusOr<tf::ReleaseCallableResponse> Master::ReleaseCallable(tf::ReleaseCallableRequest& request) {
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle()));
  GM_RETURN_IF_ERROR(session->RemoveCallable(request.handle()));
  return tf::ReleaseCallableResponse();
}

Status Master::RunStep(StepRequest& laden, Later<StepResponse>& later) {
  const tf::RunStepRequest& request = laden.message;
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle(), request.request_id()));
  GM_RETURN_IF_ERROR(CheckSupported(request.options()));
  std::vector<std::string> names = FeedNames(request);
  GM_ASSIGN_OR_RETURN(std::vector<Tensor> feeds, TakeFeeds(laden, names));
  if (!request.partial_run_handle().empty()) return ContinuePartialRun(session, request, std::move(feeds), later);
  GM_ASSIGN_OR_RETURN(const auto plan,
                      session->Plan({std::move(names), ToVector(request.fetch()), ToVector(request.target())}));
  return Run(*session, plan, std::move(feeds), request.options(), later);
}

Status Master::ContinuePartialRun(const std::shared_ptr<Session>& session, const tf::RunStepRequest& request,
                                  std::vector<Tensor> feeds, Later<StepResponse>& later) {
  GM_ASSIGN_OR_RETURN(const auto run, session->FindPartialRun(request.partial_run_handle()));
  std::vector<std::string> fetches = ToVector(request.fetch());
  GM_ASSIGN_OR_RETURN(PartialRun::Portion portion, run->Claim(FeedNames(request), fetches));
  for (size_t i = 0; i < feeds.size(); ++i) run->step().Feed(portion.feeds[i], std::move(feeds[i]));
  run->step().Await(
      std::move(portion.fetches), portion.is_last, TimeoutOf(*session, request.options()), later.abandoned,
      [session, handle = request.partial_run_handle(), is_last = portion.is_last, fetches = std::move(fetches),
       answer = std::move(later.answer)](StatusOr<Step::Results> results) mutable {
        if (is_last || !results.ok()) session->RemovePartialRun(handle);
        std::move(answer)(Respond<StepResponse>(std::move(results), fetches, nullptr));
      });
  return OkStatus();
}

Status Master::RunCallable(CallableRequest& laden, Later<CallableResponse>& later) {
  const tf::RunCallableRequest& request = laden.message;
  GM_ASSIGN_OR_RETURN(const auto session, Find(request.session_handle(), request.request_id()));
  GM_ASSIGN_OR_RETURN(const auto callable, session->FindCallable(request.handle()));
  GM_ASSIGN_OR_RETURN(std::vector<Tensor> feeds, TakeFeeds(laden, callable->plan->signature().feeds));
  return Run(*session, callable->plan, std::move(feeds), callable->options, later);
}

// A step on every task shows that they are all there, as programs that call this to wait for their cluster expect.
Status Master::ListDevices(tf::ListDevicesRequest& request, Later<tf::ListDevicesResponse>& later) {
  GM_ASSIGN_OR_RETURN(const auto session, request.session_handle().empty()
                                              ? Session::Open(home_, {}, /*allow_internal_ops=*/true)
                                              : Find(request.session_handle()));
  return RunOnEach(home_, session->tasks(), "NoOp", {}, later, [&home = home_, tasks = session->tasks()] {
    tf::ListDevicesResponse response;
    const worker::Contact own{.incarnation = home.incarnation,
                              .memory_limit = static_cast<int64_t>(MemoryLimit()),
                              .gpus = kernels::CountGpus()};
    Describe(home.task, own, *response.mutable_local_device());
    for (const TaskId& task : std::span(tasks).subspan(1))
      Describe(task, home.links[task].contact(), *response.mutable_remote_device());
    return response;
  });
}

Status Master::Reset(tf::ResetRequest& request, Later<tf::ResetResponse>& later) {
  GM_ASSIGN_OR_RETURN(const std::vector<TaskId> tasks, FilterTasks(home_.cluster, request.device_filters()));
  sessions_.CloseAll(Cancelled("The session was closed by a Reset"));
  std::vector<std::string> containers = ToVector(request.container());
  if (containers.empty()) containers.emplace_back();  // The default one.
  return RunOnEach(home_, tasks, "_ClearContainers", {{"containers", containers}}, later,
                   [] { return tf::ResetResponse(); });
}

Status Master::GetStatus(report::Request& /*request*/, Later<report::Task>& later) {
  BeforeSlowWork();
  report::Task task = Overview();
  std::vector<std::shared_ptr<kernels::SessionScope>> scopes = home_.worker.RegisteredSessions();
  for (const auto& session : sessions_.All()) scopes.push_back(session->local_scope());
  DescribeVariables(home_.worker.shared_resources(), scopes, task);
  Inspection::Start(home_, [task = std::move(task),
                            answer = std::move(later.answer)](std::vector<Inspection::Finding> findings) mutable {
    for (Inspection::Finding& finding : findings) *task.add_steps() = std::move(finding.step);
    std::move(answer)(std::move(task));
  });
  return OkStatus();
}

report::Task Master::Overview() {
  report::Task task = DescribeTask(home_);
  for (const auto& session : sessions_.All()) task.add_sessions(HandleOf(session->id()));
  return task;
}

void Master::Drain() {
  home_.draining = true;
  stopping_.Cancel(Unavailable(home_.task, " is stopping"));
}

void Master::Stop() {
  Drain();
  const Status why = Unavailable(home_.task, " is stopping");
  sessions_.Stop(why);
  for (const auto& step : home_.steps.All()) step->Fail(why);
}

void Master::OnMessage(worker::Peer& peer, link::Message& message, StatusOr<Tensor> value) {
  if (message.has_done()) {
    link::Done& done = *message.mutable_done();
    Status status(static_cast<absl::StatusCode>(done.code()), done.error());
    if (done.has_trace()) status.Update(StepTrace::Check(done.trace()));
    if (const auto step = home_.steps.Find(done.step()))
      step->OnDone(&peer, status, done.has_trace() ? done.mutable_trace() : nullptr);
  } else if (message.has_report()) {
    if (const auto inspection = home_.inspections.Find(message.report().to().inspection()))
      inspection->OnReport(std::move(*message.mutable_report()));
  } else if (message.has_link_lost()) {
    const TaskId lost = worker::FromProto(message.link_lost().task());
    const Status why = Unavailable(message.link_lost().reason(), " (as seen from ", peer.task(), ")");
    for (const auto& step : home_.steps.All())
      step->OnLinkLost(peer, lost == home_.task ? nullptr : &home_.links[lost], why);
  } else if (message.has_leaving()) {
    const std::shared_ptr<worker::Peer> farewell(&peer, [](worker::Peer* leaver) {
      link::Message answer;
      answer.mutable_farewell();
      leaver->Send(answer);
    });
    for (const auto& step : home_.steps.All()) step->KeepWhileNeeding(peer, farewell);
  } else {
    home_.worker.OnMessage(peer, message, std::move(value));
  }
}

void Master::OnLost(worker::Peer& peer, const Status& why) {
  for (const auto& step : home_.steps.All()) step->OnLinkLost(peer, nullptr, why);
  home_.worker.OnLost(peer, why);
}

StatusOr<std::shared_ptr<Session>> Master::Find(const std::string& handle, int64_t request_id) {
  GM_ASSIGN_OR_RETURN(std::shared_ptr<Session> session, sessions_.Find(handle));
  GM_RETURN_IF_ERROR(session->AdmitOnce(request_id));
  return session;
}

}  // namespace graphmill::master
