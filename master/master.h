#pragma once

#include <memory>
#include <string>

#include "master/call_bytes.h"
#include "master/session_table.h"

namespace graphmill::master {

// The ten calls of tensorflow.MasterService, apart from how they travel. Thread-safe.
class Master final : public worker::PeerListener {
 public:
  // For a call that takes a while: how to answer it, exactly once and from any thread, and how to learn that its
  // client has given up. `abandoned` lasts until the answer.
  template <class Response>
  struct Later {
    absl::AnyInvocable<void(StatusOr<Response>) &&> answer;
    kernels::Cancellation& abandoned;
  };

  Master(Home& home, SessionTable& sessions) : home_(home), sessions_(sessions) {}

  SessionTable& sessions() const { return sessions_; }

  StatusOr<tensorflow::CreateSessionResponse> CreateSession(tensorflow::CreateSessionRequest& request);
  StatusOr<tensorflow::ExtendSessionResponse> ExtendSession(tensorflow::ExtendSessionRequest& request);
  StatusOr<tensorflow::CloseSessionResponse> CloseSession(tensorflow::CloseSessionRequest& request);
  StatusOr<tensorflow::PartialRunSetupResponse> PartialRunSetup(tensorflow::PartialRunSetupRequest& request);
  StatusOr<tensorflow::MakeCallableResponse> MakeCallable(tensorflow::MakeCallableRequest& request);
  StatusOr<tensorflow::ReleaseCallableResponse> ReleaseCallable(tensorflow::ReleaseCallableRequest& request);

  // These either return an error, or take `later.answer` and return OK.
  Status RunStep(StepRequest& laden, Later<StepResponse>& later);
  Status RunCallable(CallableRequest& laden, Later<CallableResponse>& later);
  Status ListDevices(tensorflow::ListDevicesRequest& request, Later<tensorflow::ListDevicesResponse>& later);
  Status Reset(tensorflow::ResetRequest& request, Later<tensorflow::ResetResponse>& later);

  // Answers /graphmill.Status/Get in the same way.
  Status GetStatus(report::Request& request, Later<report::Task>& later);
  // The part of that answer that takes no time: all but the variables and the steps.
  report::Task Overview();
  size_t steps_in_flight() const { return home_.steps.size(); }

  // The session with that handle. A request id that is not 0 is admitted only once.
  StatusOr<std::shared_ptr<Session>> Find(const std::string& handle, int64_t request_id = 0);

  // Starts no more steps.
  void Drain();
  // Also fails those in flight, and closes every session.
  void Stop();
  // Cancelled by either.
  kernels::Cancellation& stopping() { return stopping_; }
  bool is_stopping() const { return home_.draining; }

  // What concerns the worker is passed on to it.
  void OnMessage(worker::Peer& peer, link::Message& message, StatusOr<Tensor> value) override;
  void OnLost(worker::Peer& peer, const Status& why) override;

 private:
  Status ContinuePartialRun(const std::shared_ptr<Session>& session, const tensorflow::RunStepRequest& request,
                            std::vector<Tensor> feeds, Later<StepResponse>& later);

  Home& home_;
  SessionTable& sessions_;
  kernels::Cancellation stopping_;
};

}  // namespace graphmill::master
