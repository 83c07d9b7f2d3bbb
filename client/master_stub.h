#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/status.h"
#include "master/call_bytes.h"
#include "protos/report.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace graphmill::client {

// When to give up on a call.
struct Patience {
  std::optional<std::chrono::milliseconds> timeout;
  std::stop_token stop;
};

// How to reach a master. SECURITY.md explains the first two.
struct Access {
  static constexpr char kTlsVariable[] = "GRAPHMILL_TLS";

  std::string tls;  // The folder of the client's certificates. If empty, and not `insecure`, that variable names it.
  bool insecure = false;
  std::chrono::milliseconds heartbeat_timeout = std::chrono::seconds(15);
};

// The calls of tensorflow.MasterService, on our server or TensorFlow's. Each blocks until it has the answer, and is
// sent once: a target that is down gives UNAVAILABLE at once, and the next call connects afresh. So does one that
// has stopped answering, after the heartbeat timeout.
// Thread-safe. Copies share one connection.
class MasterStub {
 public:
  // Refuses all but "grpc://host:port".
  static Status CheckTarget(std::string_view target);

  // Nothing is contacted before the first call.
  static StatusOr<MasterStub> Connect(std::string_view target, const Access& access = {});
  explicit MasterStub(std::shared_ptr<grpc::Channel> channel);

  // A copy whose calls each give up with DEADLINE_EXCEEDED after `timeout`.
  MasterStub WithTimeout(std::chrono::milliseconds timeout) const;
  // A copy whose calls end with CANCELLED when a stop is requested.
  MasterStub WithStopToken(std::stop_token stop) const;

  StatusOr<tensorflow::CreateSessionResponse> CreateSession(const tensorflow::CreateSessionRequest& request) const;
  StatusOr<tensorflow::ExtendSessionResponse> ExtendSession(const tensorflow::ExtendSessionRequest& request) const;
  StatusOr<tensorflow::CloseSessionResponse> CloseSession(const tensorflow::CloseSessionRequest& request) const;

  // An error in the body of the response is returned like any other.
  StatusOr<master::StepResponse> RunStep(master::StepRequest request) const;
  StatusOr<tensorflow::PartialRunSetupResponse> PartialRunSetup(
      const tensorflow::PartialRunSetupRequest& request) const;

  StatusOr<tensorflow::MakeCallableResponse> MakeCallable(const tensorflow::MakeCallableRequest& request) const;
  StatusOr<tensorflow::RunCallableResponse> RunCallable(const tensorflow::RunCallableRequest& request) const;
  StatusOr<tensorflow::ReleaseCallableResponse> ReleaseCallable(
      const tensorflow::ReleaseCallableRequest& request) const;

  StatusOr<tensorflow::ListDevicesResponse> ListDevices(const tensorflow::ListDevicesRequest& request) const;
  StatusOr<tensorflow::ResetResponse> Reset(const tensorflow::ResetRequest& request) const;

  // What the task is doing. Only graphmill's answer this.
  StatusOr<report::Task> GetStatus() const;

 private:
  class Connection;
  explicit MasterStub(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  template <class Response>
  StatusOr<Response> Call(std::string_view service, std::string_view method,
                          const StatusOr<grpc::ByteBuffer>& request) const;

  std::shared_ptr<Connection> connection_;
  Patience patience_;
};

}  // namespace graphmill::client
