#include <condition_variable>

#include "client/error.h"
#include "client/internal/connection.h"
#include "client/master_stub.h"
#include "common/turn.h"
#include "master/master.h"
#include "master/server.h"

namespace graphmill::internal {
namespace {

namespace tf = tensorflow;

// A task of its own, whose steps run on the threads that ask for them.
class EmbeddedConnection final : public Connection {
 public:
  explicit EmbeddedConnection(const tf::ConfigProto& config) : server_(ValueOrThrow(master::Server::StartEmbedded())) {
    tf::CreateSessionRequest request;
    *request.mutable_config() = config;
    const tf::CreateSessionResponse response = ValueOrThrow(server_->master().CreateSession(request));
    session_ = ValueOrThrow(server_->master().Find(response.session_handle()));
    version_ = response.graph_version();
  }

  void Extend(tf::GraphDef& extension) override {
    version_ = ValueOrThrow(session_->Extend(std::move(extension), version_));
  }

  StatusOr<Step> Prepare(compiler::StepSignature signature) override {
    GM_ASSIGN_OR_RETURN(auto plan, session_->Plan(signature));
    return [this, plan](std::vector<Tensor> feeds, const Options& options, tf::StepStats* trace) {
      return Run(plan, std::move(feeds), options, trace);
    };
  }

  tf::ListDevicesResponse ListDevices() override {
    return ValueOrThrow(client::MasterStub(server_->InProcessChannel()).ListDevices({}));
  }

  void Close() override { session_->Close(Cancelled("The session has been closed")); }

 private:
  StatusOr<std::vector<Tensor>> Run(const std::shared_ptr<master::StepPlan>& plan, std::vector<Tensor> feeds,
                                    const Options& options, tf::StepStats* trace) const {
    // The step may keep what it is fed, and give what it keeps. As over a wire, the caller's tensors stay its own.
    for (Tensor& feed : feeds) feed = std::move(feed).Writable();
    kernels::Cancellation abandoned;
    const std::stop_callback on_stop(options.stop, [&] { abandoned.Cancel(Cancelled("The step was cancelled")); });
    std::mutex mutex;
    std::condition_variable ended;
    std::optional<StatusOr<master::Step::Results>> outcome;
    Turn::Take([&] {
      session_->Run(plan, std::move(feeds), {trace != nullptr, options.timeout}, abandoned,
                    [&](StatusOr<master::Step::Results> results) {
                      const std::lock_guard lock(mutex);
                      outcome = std::move(results);
                      ended.notify_one();
                    });
    });
    std::unique_lock lock(mutex);
    ended.wait(lock, [&] { return outcome.has_value(); });
    GM_ASSIGN_OR_RETURN(master::Step::Results results, *std::move(outcome));
    if (trace != nullptr) *trace = results.trace.ToProto();
    for (Tensor& fetched : results.fetched) fetched = std::move(fetched).Writable();
    return std::move(results.fetched);
  }

  const std::unique_ptr<master::Server> server_;
  std::shared_ptr<master::Session> session_;
  int64_t version_;
};

}  // namespace

std::unique_ptr<Connection> Connection::ToEmbedded(const tf::ConfigProto& config) {
  return std::make_unique<EmbeddedConnection>(config);
}

}  // namespace graphmill::internal
