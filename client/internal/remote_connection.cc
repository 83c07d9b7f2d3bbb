#include <atomic>

#include <absl/container/flat_hash_map.h>

#include "client/error.h"
#include "client/internal/connection.h"
#include "client/master_stub.h"

namespace graphmill::internal {
namespace {

namespace tf = tensorflow;

// The master ends a step at its timeout, and says more than our own deadline could.
constexpr auto kGraceAfterTimeout = std::chrono::seconds(2);
constexpr auto kPatienceInClosing = std::chrono::seconds(2);

class RemoteConnection final : public Connection {
 public:
  RemoteConnection(client::MasterStub master, const tf::ConfigProto& config) : stub_(std::move(master)) {
    tf::CreateSessionRequest request;
    *request.mutable_config() = config;
    const tf::CreateSessionResponse response = ValueOrThrow(stub_.CreateSession(request));
    handle_ = response.session_handle();
    version_ = response.graph_version();
  }

  ~RemoteConnection() override { Close(); }

  void Extend(tf::GraphDef& extension) override {
    auto request = New<tf::ExtendSessionRequest>();
    request.set_current_graph_version(version_);
    request.mutable_graph_def()->Swap(&extension);
    version_ = ValueOrThrow(stub_.ExtendSession(request)).new_graph_version();
  }

  StatusOr<Step> Prepare(compiler::StepSignature signature) override {
    auto blank = New<tf::RunStepRequest>();
    blank.set_store_errors_in_response_body(true);
    for (std::string& feed : signature.feeds) blank.add_feed()->set_name(std::move(feed));
    for (std::string& fetch : signature.fetches) blank.add_fetch(std::move(fetch));
    for (std::string& target : signature.targets) blank.add_target(std::move(target));
    return [this, blank](const std::vector<Tensor>& feeds, const Options& options, tf::StepStats* trace) {
      return Run(blank, feeds, options, trace);
    };
  }

  tf::ListDevicesResponse ListDevices() override {
    return ValueOrThrow(stub_.ListDevices(New<tf::ListDevicesRequest>()));
  }

  void Close() override {
    if (!closed_.exchange(true))
      stub_.WithTimeout(kPatienceInClosing).CloseSession(New<tf::CloseSessionRequest>()).IgnoreError();
  }

 private:
  template <class Request>
  Request New() const {
    Request request;
    request.set_session_handle(handle_);
    return request;
  }

  StatusOr<std::vector<Tensor>> Run(const tf::RunStepRequest& blank, const std::vector<Tensor>& feeds,
                                    const Options& options, tf::StepStats* trace) const {
    master::StepRequest request{blank};
    for (int i = 0; i < feeds.size(); ++i) request.SetTensor(i, feeds[i]);
    if (trace != nullptr) request.message.mutable_options()->set_trace_level(tf::RunOptions::FULL_TRACE);
    client::MasterStub stub = stub_.WithStopToken(options.stop);
    if (options.timeout.count() > 0) {
      request.message.mutable_options()->set_timeout_in_ms(options.timeout.count());
      stub = stub.WithTimeout(options.timeout + kGraceAfterTimeout);
    }
    GM_ASSIGN_OR_RETURN(master::StepResponse response, stub.RunStep(std::move(request)));
    if (trace != nullptr) trace->Swap(response.message.mutable_metadata()->mutable_step_stats());

    // TensorFlow answers in an order of its own.
    absl::flat_hash_map<std::string_view, Tensor> by_name;
    for (int i = 0; i < response.message.tensor_size(); ++i) {
      GM_ASSIGN_OR_RETURN(by_name[response.message.tensor(i).name()], response.TakeTensor(i));
    }
    std::vector<Tensor> fetched;
    for (const std::string& name : blank.fetch()) {
      if (!by_name.contains(name)) return Internal("The master's answer lacks ", name);
      fetched.push_back(by_name[name]);
    }
    by_name.clear();
    for (Tensor& each : fetched) each = std::move(each).Writable();  // A name may be asked for twice.
    return fetched;
  }

  const client::MasterStub stub_;
  std::string handle_;
  int64_t version_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::unique_ptr<Connection> Connection::ToRemote(std::string_view target, const client::Access& access,
                                                 const tf::ConfigProto& config) {
  return std::make_unique<RemoteConnection>(ValueOrThrow(client::MasterStub::Connect(target, access)), config);
}

}  // namespace graphmill::internal
