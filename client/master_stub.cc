#include "client/master_stub.h"

#include <mutex>
#include <string>

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "common/cluster_spec.h"
#include "common/spin.h"

namespace graphmill::client {
namespace {

using google::protobuf::MessageLite;

constexpr std::string_view kScheme = "grpc://";
constexpr int kConnectTimeoutMs = 10'000;
constexpr auto kProbeInterval = std::chrono::seconds(5);
constexpr auto kProbeTimeout = std::chrono::seconds(10);

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);  // What gRPC really uses it for.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);                 // Inherit no other channel's back-off.
  return grpc::CreateCustomChannel(Cat("dns:///", address), grpc::InsecureChannelCredentials(), arguments);
}

grpc::Status CallAndWait(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
                         const MessageLite& request, MessageLite& response, const Patience& patience);

// Any answer will do, even a refusal. gRPC's own keepalive would make TensorFlow's server hang up on a long step.
bool Answers(const std::shared_ptr<grpc::Channel>& channel, const std::stop_token& stop) {
  tensorflow::CloseSessionResponse response;
  const grpc::Status status = CallAndWait(channel, "/tensorflow.MasterService/CloseSession",
                                          tensorflow::CloseSessionRequest(), response, {kProbeTimeout, stop});
  return status.error_code() != grpc::StatusCode::DEADLINE_EXCEEDED;
}

grpc::Status CallAndWait(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
                         const MessageLite& request, MessageLite& response, const Patience& patience) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (patience.timeout) context.set_deadline(std::chrono::system_clock::now() + *patience.timeout);
  const auto call =
      grpc::TemplatedGenericStub<MessageLite, MessageLite>(channel).PrepareUnaryCall(&context, path, request, &queue);
  call->StartCall();
  grpc::Status status;
  call->Finish(&response, &status, &status);
  const std::stop_callback on_stop(patience.stop, [&] { context.TryCancel(); });
  const bool may_last = !patience.timeout || *patience.timeout > kProbeTimeout;
  bool is_frozen = false;
  void* tag = nullptr;
  bool ok = false;
  const auto ends_by = [&](auto deadline) {
    return queue.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::TIMEOUT;
  };
  // A small step is answered sooner than a thread can sleep and wake.
  if (SpinBriefly([&] { return ends_by(gpr_inf_past(GPR_CLOCK_MONOTONIC)); })) return status;
  while (!ends_by(std::chrono::system_clock::now() + kProbeInterval)) {
    is_frozen = is_frozen || (may_last && !Answers(channel, patience.stop));
    if (is_frozen) context.TryCancel();
  }
  return is_frozen && !status.ok() ? grpc::Status(grpc::StatusCode::UNAVAILABLE, "The master has stopped answering")
                                   : status;
}

}  // namespace

class MasterStub::Connection {
 public:
  explicit Connection(std::string address) : address_(std::move(address)), channel_(OpenChannel(address_)) {}
  explicit Connection(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {}

  Status Call(std::string_view service, std::string_view method, const MessageLite& request, MessageLite& response,
              const Patience& patience) {
    const std::shared_ptr<grpc::Channel> used = channel();
    const grpc::Status result = CallAndWait(used, Cat("/", service, "/", method), request, response, patience);
    Status status(static_cast<absl::StatusCode>(result.error_code()), result.error_message());
    if (absl::IsUnimplemented(status) && status.message().empty()) {
      return Unimplemented("The target does not serve ", service, "/", method);
    }
    if (!absl::IsUnavailable(status) || address_.empty()) return status;

    // A channel that has failed refuses calls until its back-off ends, even if the target is back.
    const std::lock_guard lock(mutex_);
    if (channel_ == used) channel_ = OpenChannel(address_);
    return Prefixed(Cat(method, " on ", kScheme, address_), status);
  }

 private:
  std::shared_ptr<grpc::Channel> channel() {
    const std::lock_guard lock(mutex_);
    return channel_;
  }

  const std::string address_;  // Empty if the channel is the caller's.
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

Status MasterStub::CheckTarget(std::string_view target) {
  if (!target.starts_with(kScheme)) return InvalidArgument("Target '", target, "' is not of the form grpc://host:port");
  const Status valid = CheckAddress(target.substr(kScheme.size()));
  return valid.ok() ? valid : Prefixed(Cat("Target '", target, "'"), valid);
}

StatusOr<MasterStub> MasterStub::Connect(std::string_view target) {
  GM_RETURN_IF_ERROR(CheckTarget(target));
  return MasterStub(std::make_shared<Connection>(std::string(target.substr(kScheme.size()))));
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
StatusOr<Response> MasterStub::Call(std::string_view method, const MessageLite& request) const {
  Response response;
  GM_RETURN_IF_ERROR(connection_->Call("tensorflow.MasterService", method, request, response, patience_));
  return response;
}

#define GM_DEFINE_CALL(Method)                                                                                  \
  StatusOr<tensorflow::Method##Response> MasterStub::Method(const tensorflow::Method##Request& request) const { \
    return Call<tensorflow::Method##Response>(#Method, request);                                                \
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

StatusOr<tensorflow::RunStepResponse> MasterStub::RunStep(const tensorflow::RunStepRequest& request) const {
  auto response = Call<tensorflow::RunStepResponse>("RunStep", request);
  if (response.ok() && response->status_code() != 0) {
    return Status(static_cast<absl::StatusCode>(response->status_code()), response->status_error_message());
  }
  return response;
}

StatusOr<report::Task> MasterStub::GetStatus() const {
  report::Task task;
  GM_RETURN_IF_ERROR(connection_->Call("graphmill.Status", "Get", report::Request(), task, patience_));
  return task;
}

}  // namespace graphmill::client
