#include "client/master_stub.h"

#include <unistd.h>

#include <mutex>
#include <string>

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/channel_arguments.h>

#include "common/cluster_spec.h"
#include "common/spin.h"
#include "worker/dialler.h"

namespace graphmill::client {
namespace {

constexpr std::string_view kScheme = "grpc://";
constexpr std::string_view kService = "tensorflow.MasterService";

// A channel, and how long its master may keep a call waiting without a sign of life.
struct Line {
  std::chrono::milliseconds probe_interval() const { return heartbeat_timeout / 3; }
  std::chrono::milliseconds probe_timeout() const { return heartbeat_timeout - probe_interval(); }

  std::shared_ptr<grpc::Channel> channel;
  std::chrono::milliseconds heartbeat_timeout = Access().heartbeat_timeout;
};

constexpr char kFrozen[] = "it has stopped answering";

StatusOr<worker::Dialler> DiallerFor(const Access& access) {
  if (access.insecure && !access.tls.empty()) return InvalidArgument("A client cannot have both --tls and --insecure");
  const char* variable = access.insecure ? nullptr : std::getenv(Access::kTlsVariable);
  const std::string folder = access.tls.empty() && variable != nullptr ? variable : access.tls;
  // Every user's tasks let root in.
  if (folder.empty())
    return worker::Dialler{.insecure = access.insecure, .any_owner = access.insecure || geteuid() == 0};
  GM_ASSIGN_OR_RETURN(worker::Certificates tls, worker::Certificates::Read(folder));
  return worker::Dialler{.tls = std::move(tls)};
}

grpc::Status CallAndWait(const Line& line, const std::string& path, const grpc::ByteBuffer& request,
                         grpc::ByteBuffer& response, const Patience& patience);

// Any answer will do, even a refusal. gRPC's own keepalive would make TensorFlow's server hang up on a long step.
bool Answers(const Line& line, const std::stop_token& stop) {
  grpc::ByteBuffer response;
  const grpc::Status status =
      CallAndWait(line, "/tensorflow.MasterService/CloseSession", *master::ToBytes(tensorflow::CloseSessionRequest()),
                  response, {line.probe_timeout(), stop});
  return status.error_code() != grpc::StatusCode::DEADLINE_EXCEEDED;
}

grpc::Status CallAndWait(const Line& line, const std::string& path, const grpc::ByteBuffer& request,
                         grpc::ByteBuffer& response, const Patience& patience) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (patience.timeout) context.set_deadline(std::chrono::system_clock::now() + *patience.timeout);
  const auto call = grpc::GenericStub(line.channel).PrepareUnaryCall(&context, path, request, &queue);
  call->StartCall();
  grpc::Status status;
  call->Finish(&response, &status, &status);
  const std::stop_callback on_stop(patience.stop, [&] { context.TryCancel(); });
  const bool may_last = !patience.timeout || *patience.timeout > line.probe_timeout();
  bool is_frozen = false;
  void* tag = nullptr;
  bool ok = false;
  const auto ends_by = [&](auto deadline) {
    return queue.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::TIMEOUT;
  };
  // A small step is answered sooner than a thread can sleep and wake.
  if (SpinBriefly([&] { return ends_by(gpr_inf_past(GPR_CLOCK_MONOTONIC)); })) return status;
  while (!ends_by(std::chrono::system_clock::now() + line.probe_interval())) {
    is_frozen = is_frozen || (may_last && !Answers(line, patience.stop));
    if (is_frozen) context.TryCancel();
  }
  return is_frozen && !status.ok() ? grpc::Status(grpc::StatusCode::UNAVAILABLE, kFrozen) : status;
}

}  // namespace

class MasterStub::Connection {
 public:
  Connection(std::string address, worker::Dialler dialler, std::chrono::milliseconds heartbeat_timeout)
      : address_(std::move(address)), dialler_(std::move(dialler)), line_{nullptr, heartbeat_timeout} {}
  explicit Connection(std::shared_ptr<grpc::Channel> channel) : line_{std::move(channel)} {}

  Status Call(std::string_view service, std::string_view method, const grpc::ByteBuffer& request,
              grpc::ByteBuffer& response, const Patience& patience) {
    const StatusOr<Line> used = LiveLine();
    if (!used.ok()) return Unreachable(used.status());
    const grpc::Status result = CallAndWait(*used, Cat("/", service, "/", method), request, response, patience);
    Status status(static_cast<absl::StatusCode>(result.error_code()), result.error_message());
    if (absl::IsUnimplemented(status) && status.message().empty()) {
      return Unimplemented("The target does not serve ", service, "/", method);
    }
    if (!absl::IsUnavailable(status) || address_.empty()) return status;
    if (status.message() == kFrozen) {
      const std::lock_guard lock(mutex_);
      if (line_.channel == used->channel) line_.channel = nullptr;
      return Unreachable(status);
    }
    const bool is_masters_word = used->channel->GetState(false) == GRPC_CHANNEL_READY;
    return is_masters_word ? status : Unreachable(dialler_.Explain(result.error_message()));
  }

 private:
  // A channel that has lost its connection would make the next one unchecked, or only after a back-off.
  StatusOr<Line> LiveLine() {
    const std::lock_guard lock(mutex_);
    if (address_.empty()) return line_;
    const auto state = line_.channel != nullptr ? line_.channel->GetState(false) : GRPC_CHANNEL_SHUTDOWN;
    if (state == GRPC_CHANNEL_READY || state == GRPC_CHANNEL_CONNECTING) return line_;
    grpc::ChannelArguments arguments;
    // What gRPC really uses it for is the time that connecting may take.
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, std::min<int64_t>(line_.probe_timeout().count(), INT_MAX));
    arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, INT_MAX);  // The connection shows the master that we live.
    GM_ASSIGN_OR_RETURN(line_.channel, dialler_.Open(address_, arguments));
    line_.channel->GetState(/*try_to_connect=*/true);
    return line_;
  }

  Status Unreachable(const Status& why) const {
    return {absl::IsNotFound(why) ? absl::StatusCode::kUnavailable : why.code(),
            Cat("The master at ", kScheme, address_, " is unreachable: ", why.message())};
  }

  const std::string address_;  // Empty if the channel is the caller's.
  const worker::Dialler dialler_;
  std::mutex mutex_;
  Line line_;
};

Status MasterStub::CheckTarget(std::string_view target) {
  if (!target.starts_with(kScheme)) return InvalidArgument("Target '", target, "' is not of the form grpc://host:port");
  const Status valid = CheckAddress(target.substr(kScheme.size()));
  return valid.ok() ? valid : Prefixed(Cat("Target '", target, "'"), valid);
}

StatusOr<MasterStub> MasterStub::Connect(std::string_view target, const Access& access) {
  GM_RETURN_IF_ERROR(CheckTarget(target));
  if (access.heartbeat_timeout.count() <= 0) return InvalidArgument("The heartbeat timeout must be positive");
  GM_ASSIGN_OR_RETURN(worker::Dialler dialler, DiallerFor(access));
  return MasterStub(std::make_shared<Connection>(std::string(target.substr(kScheme.size())), std::move(dialler),
                                                 access.heartbeat_timeout));
}

MasterStub::MasterStub(std::shared_ptr<grpc::Channel> channel)
    : connection_(std::make_shared<Connection>(std::move(channel))) {}

MasterStub MasterStub::WithTimeout(std::chrono::milliseconds timeout) const {
  MasterStub copy = *this;
  copy.patience_.timeout = timeout;
  return copy;
}

MasterStub MasterStub::WithStopToken(std::stop_token stop) const {
  MasterStub copy = *this;
  copy.patience_.stop = std::move(stop);
  return copy;
}

template <class Response>
StatusOr<Response> MasterStub::Call(std::string_view service, std::string_view method,
                                    const StatusOr<grpc::ByteBuffer>& request) const {
  GM_RETURN_IF_ERROR(request.status());
  grpc::ByteBuffer bytes;
  GM_RETURN_IF_ERROR(connection_->Call(service, method, *request, bytes, patience_));
  Response response;
  GM_RETURN_IF_ERROR(CatchOutOfMemory([&] { return master::FromBytes(bytes, response); }));
  return response;
}

#define GM_DEFINE_CALL(Method)                                                                                  \
  StatusOr<tensorflow::Method##Response> MasterStub::Method(const tensorflow::Method##Request& request) const { \
    return Call<tensorflow::Method##Response>(kService, #Method, master::ToBytes(request));                     \
  }
GM_DEFINE_CALL(CreateSession)
GM_DEFINE_CALL(ExtendSession)
GM_DEFINE_CALL(CloseSession)
GM_DEFINE_CALL(PartialRunSetup)
GM_DEFINE_CALL(MakeCallable)
GM_DEFINE_CALL(RunCallable)
GM_DEFINE_CALL(ReleaseCallable)
GM_DEFINE_CALL(ListDevices)
GM_DEFINE_CALL(Reset)
#undef GM_DEFINE_CALL

StatusOr<master::StepResponse> MasterStub::RunStep(master::StepRequest request) const {
  GM_ASSIGN_OR_RETURN(auto response,
                      Call<master::StepResponse>(kService, "RunStep", master::ToBytes(std::move(request))));
  const tensorflow::RunStepResponse& body = response.message;
  GM_RETURN_IF_ERROR(Status(static_cast<absl::StatusCode>(body.status_code()), body.status_error_message()));
  return response;
}

StatusOr<report::Task> MasterStub::GetStatus() const {
  return Call<report::Task>("graphmill.Status", "Get", master::ToBytes(report::Request()));
}

}  // namespace graphmill::client
