#include "cli/metrics.h"

#include <CivetServer.h>
#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "master/master.h"
#include "worker/sockets.h"

namespace graphmill::cli {
namespace {

constexpr char kHost[] = "127.0.0.1";
constexpr int kThreads = 2;

// What is read off the task when it is asked for, and so costs its steps nothing.
class Readings final : public prometheus::Collectable {
 public:
  explicit Readings(master::Master& master) : master_(master) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    prometheus::Registry registry;
    const auto gauge = [&](const char* name, const char* help, double value) {
      prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add({}).Set(value);
    };
    const report::Task task = master_.Overview();
    gauge("graphmill_steps_in_flight", "Steps of this master that have not ended.",
          static_cast<double>(master_.steps_in_flight()));
    gauge("graphmill_sessions", "Open sessions of this master.", task.sessions_size());
    gauge("graphmill_tensor_bytes", "Memory in tensors of 64 KiB and more.", task.memory().tensor_bytes());
    gauge("process_resident_memory_bytes", "Resident memory.", task.memory().resident_bytes());

    const auto by_peer = [&](const char* name, const char* help, double (report::Peer::*bytes)() const) {
      auto& family = prometheus::BuildCounter().Name(name).Help(help).Register(registry);
      for (const report::Peer& peer : task.peers()) family.Add({{"peer", peer.task()}}).Increment((peer.*bytes)());
    };
    by_peer("graphmill_sent_bytes_total", "Bytes of messages to another task.", &report::Peer::sent_bytes);
    by_peer("graphmill_received_bytes_total", "Bytes of messages from another task.", &report::Peer::received_bytes);
    return registry.Collect();
  }

 private:
  master::Master& master_;
};

StatusOr<uid_t> UserBehind(const mg_request_info& request) {
  GM_ASSIGN_OR_RETURN(const auto from, worker::Resolve(Cat(request.remote_addr, ":", request.remote_port)));
  GM_ASSIGN_OR_RETURN(const auto to, worker::Resolve(Cat(kHost, ":", request.server_port)));
  return worker::OwnerOfCaller(from.front(), to.front());
}

// Gives the status that it has answered with, or 0 to let the request through.
int RefuseStrangers(mg_connection* connection) {
  constexpr int kForbidden = 403;
  const StatusOr<uid_t> user = UserBehind(*mg_get_request_info(connection));
  if (user.ok() && worker::IsTrusted(*user)) return 0;
  mg_send_http_error(connection, kForbidden, "Without --public-metrics, only the task's user and root may read these.");
  return kForbidden;
}

}  // namespace

struct Metrics::Parts {
  std::shared_ptr<prometheus::Registry> steps = std::make_shared<prometheus::Registry>();
  std::shared_ptr<Readings> readings;
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics() : parts_(std::make_unique<Parts>()) {}

Metrics::~Metrics() = default;

master::StepObserver Metrics::StepObserver() const {
  auto& outcomes = prometheus::BuildCounter()
                       .Name("graphmill_steps_total")
                       .Help("Steps of this master that have ended, by status code.")
                       .Register(*parts_->steps);
  const prometheus::Histogram::BucketBoundaries buckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1,
                                                           0.3,  1,    3,    10,   30,   100};
  auto& latency = prometheus::BuildHistogram()
                      .Name("graphmill_step_seconds")
                      .Help("How long steps of this master took, once compiled.")
                      .Register(*parts_->steps)
                      .Add({}, buckets);
  auto& successes = outcomes.Add({{"outcome", "OK"}});
  return [registry = parts_->steps, &outcomes, &successes, &latency](absl::StatusCode code, double seconds) {
    (code == absl::StatusCode::kOk ? successes : outcomes.Add({{"outcome", absl::StatusCodeToString(code)}}))
        .Increment();
    latency.Observe(seconds);
  };
}

Status Metrics::Listen(int port, bool for_all_users, const master::Server& server) {
  const std::string address = Cat(kHost, ":", port);
  CivetCallbacks callbacks;
  if (!for_all_users) callbacks.begin_request = RefuseStrangers;
  try {
    parts_->exposer = std::make_unique<prometheus::Exposer>(address, kThreads, &callbacks);
  } catch (const std::runtime_error&) {
    return Unavailable("Cannot serve metrics on ", address, ". Is another process using that port?");
  }
  parts_->readings = std::make_shared<Readings>(server.master());
  parts_->exposer->RegisterCollectable(parts_->steps);
  parts_->exposer->RegisterCollectable(parts_->readings);
  return OkStatus();
}

}  // namespace graphmill::cli
