#include "master/server.h"

#include <absl/random/random.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/turn.h"
#include "master/listener.h"
#include "master/service.h"
#include "master/watchdog.h"

namespace graphmill::master {
namespace {

constexpr int kTimeoutsForAClient = 3;
constexpr int kHandshakeTimeoutMs = 30'000;
constexpr auto kPatienceWithAnswers = std::chrono::milliseconds(200);

StatusOr<worker::Dialler> DiallerFor(const ServerOptions& options, const std::string& address) {
  if (options.tls.empty()) return worker::Dialler{.insecure = options.insecure};
  if (options.insecure) return InvalidArgument("A task cannot have both --tls and --insecure");
  GM_ASSIGN_OR_RETURN(worker::Certificates tls, worker::Certificates::Read(options.tls, worker::HostOf(address)));
  return worker::Dialler{.tls = std::move(tls)};
}

// Whatever its own address, a task that may dial the network can be sent graphs from there.
StatusOr<kernels::FileAccess> FilesFor(const ServerOptions& options) {
  if (options.data_dir.empty()) {
    return options.tls.empty() && !options.insecure ? kernels::FileAccess() : kernels::FileAccess::None();
  }
  StatusOr<kernels::FileAccess> files = kernels::FileAccess::Within(options.data_dir);
  return files.ok() ? files : Prefixed("--data-dir", files.status());
}

void Configure(grpc::ServerBuilder& builder) {
  // gRPC's probing for a window stays on. Without it, a connection has only 64 KiB in flight beyond one message.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);  // A client may check on us as often as it likes.
}

}  // namespace

// The parts refer to each other, so none may go before the loop has drained.
struct Server::Parts {
  struct Ports {
    std::unique_ptr<Listener> listener;
    std::unique_ptr<grpc::AsyncGenericService> service = std::make_unique<grpc::AsyncGenericService>();
    std::unique_ptr<grpc::Server> server;
  };

  Parts(ServerOptions options, worker::Dialler dialler, kernels::FileAccess files, Ports opened,
        std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : ports(std::move(opened)),
        loop(std::move(queue)),
        home{options.task, options.cluster, absl::Uniform<uint64_t>(absl::BitGen()), loop, links,
             worker,       watchdog,        std::move(options.on_step_end)},
        watchdog(home, options.stuck_after),
        sessions(home, options.reclaim_after, std::bind_front(&Listener::IsConnected, ports.listener.get())),
        master(home, sessions),
        links({options.task, home.incarnation, loop, master, std::move(dialler), options.heartbeat_timeout,
               options.shares_memory},
              std::move(options.cluster)),
        worker(options.task, loop, links, std::move(files), options.reclaim_after) {}

  void AwaitCall() {
    auto call = std::make_shared<worker::IncomingCall>();
    void* ended = loop.Tag([call](bool /*ok*/) {
      if (call->context.IsCancelled()) call->abandoned.Cancel(Cancelled("The client has given up on the call"));
    });
    call->context.AsyncNotifyWhenDone(ended);
    ports.service->RequestCall(&call->context, &call->stream, loop.queue(), loop.queue(),
                               loop.Tag([this, call, ended](bool ok) {
                                 if (!ok) return worker::EventLoop::Discard(ended);  // The server is shutting down.
                                 AwaitCall();
                                 if (call->context.method() == worker::Stream::kMethod) return links.Accept(call);
                                 call->token = client_calls;
                                 Serve(master, loop, call);
                               }));
  }

  bool HasAnsweredAll() const { return client_calls.use_count() == 1; }

  Ports ports;
  worker::EventLoop loop;
  Home home;
  Watchdog watchdog;
  SessionTable sessions;
  Master master;
  worker::Links links;
  worker::Worker worker;
  const std::shared_ptr<void> client_calls = std::make_shared<char>();
};

StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  const auto own = options.cluster.find(options.task);
  if (own == options.cluster.end()) return InvalidArgument(options.task, " is not in the cluster spec");
  GM_ASSIGN_OR_RETURN(worker::Dialler dialler, DiallerFor(options, own->second));
  GM_ASSIGN_OR_RETURN(kernels::FileAccess files, FilesFor(options));

  grpc::ServerBuilder builder;
  Configure(builder);
  Parts::Ports ports{std::make_unique<Listener>(options.heartbeat_timeout * kTimeoutsForAClient)};
  if (options.listen) GM_RETURN_IF_ERROR(ports.listener->Bind(own->second, dialler.tls, options.insecure, builder));
  if (options.loopback_port) {
    GM_RETURN_IF_ERROR(
        ports.listener->Bind(Cat("127.0.0.1:", *options.loopback_port), std::nullopt, /*insecure=*/false, builder));
  }
  builder.RegisterAsyncGenericService(ports.service.get());
  std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  ports.server = builder.BuildAndStart();
  if (ports.server == nullptr) return Internal("gRPC would not start, and has logged why");

  auto parts = std::make_unique<Parts>(std::move(options), std::move(dialler), std::move(files), std::move(ports),
                                       std::move(queue));
  parts->AwaitCall();
  parts->ports.listener->Start();
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  parts_->ports.listener->Stop();
  Turn::Take([this] {
    parts_->watchdog.Stop();
    parts_->master.Stop();
    parts_->links.Close();
    parts_->worker.Stop();
  });
  for (const auto deadline = Clock::now() + kPatienceWithAnswers;
       !parts_->HasAnsweredAll() && Clock::now() < deadline;) {
    std::this_thread::sleep_for(kPatienceWithAnswers / 200);
  }
  // gRPC would end a call that comes now with CANCELLED, from which no client recovers.
  parts_->ports.listener->HangUp();
  parts_->ports.server->Shutdown(std::chrono::system_clock::now());
  parts_->loop.Drain();
  parts_->ports.server = nullptr;
}

void Server::Drain() {
  Turn::Take([this] {
    parts_->master.Drain();
    parts_->links.Leave();
  });
}

bool Server::IsDrained() const {
  return parts_->master.steps_in_flight() == 0 && parts_->HasAnsweredAll() && parts_->links.MayLeave();
}

Clock::duration Server::TimeWithoutClients() const { return parts_->worker.TimeWithoutClients(); }

Master& Server::master() const { return parts_->master; }

std::shared_ptr<grpc::Channel> Server::InProcessChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return parts_->ports.server->InProcessChannel(arguments);
}

}  // namespace graphmill::master
